/* What a step needs is a JSON object: the name of each resource, and how much of it.
 *
 * Resources have one order: devices, other names, CPU slots, memory, the quiet machine. A job that
 * holds some may only ask for later ones, so nothing deadlocks. */
#pragma once

#include "core/base/json.h"
#include "core/op/workspace.h"

enum { NEED_SHARED = 1, NEED_ALL = -1 };

#define NEED_CPU "a CPU slot"
#define NEED_MEMORY "memory"            /* in MiB */
#define NEED_MACHINE "the machine"      /* shared by short CPU work; all of it for a measurement */
#define NEED_DIRECTORY "the directory " /* followed by its path */
#define NEED_DEVICE "the device "       /* followed by its name */

char *need_of_device(const char *name);
int need_compare(const char *a, const char *b);

/* The workspace's settings, or what the machine has. */
int64_t needs_slots(const Workspace *ws);
int64_t needs_memory_mib(const Workspace *ws);
