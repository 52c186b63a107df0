/* On a node: a workspace for one batch, with the batch's files over those of the node's own. */
#pragma once

#include "core/ray/package.h"

/* Puts the files of all orders in place. `own` is the node's workspace, or NULL; it is only
 * read. */
bool scratch_fill(const char *scratch, const Workspace *own, const Pieces *pieces,
                  const Json *orders, GError **error);

/* Writes an order's texts, and checks that its files are those in place. */
bool scratch_prepare(const char *scratch, const Json *order, GError **error);

/* Adds the order's entries to this node's cache. Where that fails, the node compiles. */
void scratch_fill_cache(const Workspace *ws, const Pieces *pieces, const Json *order);

char *scratch_expand(const char *scratch, const char *text);

char *scratch_parent(const Workspace *ws); /* of every batch's directory */

/* The workspace in a batch's directory. It has the name of the sender's, since a target chooses
 * flags by the name of the directory that a model is in. */
char *scratch_root(const char *batch_directory, const Json *order);
