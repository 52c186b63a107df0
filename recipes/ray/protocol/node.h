/* What a sender knows of its nodes: how they are set up, and where a batch leaves its report.
 *
 * Ray serves only the files of a node's log directory, and only whole. So a batch leaves its events
 * there in numbered *parts*, which are JSON arrays that appear by rename. A large output is a file
 * beside them. Each file is sealed for the sender (core/ray/cipher.h). */
#pragma once

#include "core/hash/hash.h"

/* On a node, this names its merlinfs, if that is not the one on PATH. */
#define NODE_PROGRAM_VARIABLE "MERLINFS_RAY_PROGRAM"

/* The resource of a node that stands in for all others, as the one that start-local starts does. */
#define NODE_ANY_RESOURCE "merlinfs-all"

/* The id of each batch begins with this, and the name of each file of its report with the id. */
#define BATCH_PREFIX "merlinfs-"

char *report_part_name(const char *batch, int number);
char *report_part_glob(const char *batch, int number); /* matches that part and its neighbours */

/* Equal on two machines if `host` means the same to a compiler on both. */
Hash this_cpu_identity(void);
