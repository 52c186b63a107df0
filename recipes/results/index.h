/* The digests of all the results of a workspace, read quickly.
 *
 * The files are the only truth. STATE/results.index remembers their digests, each under its file's
 * stamp, so that a file is parsed once. It is a cache: any process may append to it, and
 * what is lost, torn or out of date is made again by the next reader. */
#pragma once

#include "core/op/workspace.h"
#include "recipes/results/digest.h"

#define RESULT_SUFFIX ".json"

typedef struct {
    GPtrArray *results; /* of Digest, oldest first */
    List *problems;     /* a line for each file that is no result */
    GString *file_text; /* the index file's; it and `texts` own the digests' cells */
    GStringChunk *texts;
} ResultIndex;

char *results_path(const Workspace *ws, const char *name); /* the directory, for NULL */

/* Where different models have one name, each result's CELL_MODEL is NAME@DIRECTORY. */
ResultIndex *result_index_load(const Workspace *ws);
void result_index_free(ResultIndex *index);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ResultIndex, result_index_free)

/* Adds the digest of a new result to the index file, so that no reader has to make it. */
void result_index_add(const Workspace *ws, const char *path);
