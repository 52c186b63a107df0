/* A batch's scratch workspace: the files that were sent, over links to those of the node's own. */
#pragma once

#include "core/ray/pieces.h"
#include "recipes/ray/protocol/order.h"

typedef struct {
    const Pieces *pieces;
    char *root;
    Workspace *ws;
    Workspace *own;   /* the node's, which only a command in a checkout writes to; or NULL */
    GRegex *workdirs; /* matches the private directories of tools; see core/store/workdir.h */
} ScratchWorkspace;

/* Makes it in the batch's private directory, with the files of all the orders, and enters it.
 * `scratch` has only `pieces` set. */
bool scratch_workspace_open(ScratchWorkspace *scratch, const char *directory,
                            const GPtrArray *orders, GError **error);
void scratch_workspace_clear(ScratchWorkspace *scratch);

/* Adds the order's entries to this node's cache. Where that fails, the node compiles. */
void scratch_workspace_fill_cache(const ScratchWorkspace *scratch, const Order *order);

/* Writes the order's texts, checks that the files are its own, and gives its command. */
List *scratch_workspace_prepare(const ScratchWorkspace *scratch, const Order *order,
                                GError **error);

/* The text with the sender's paths for the node's, so that it names files which the user can open.
 */
char *scratch_workspace_translate(const ScratchWorkspace *scratch, const Order *order,
                                  const char *text);
