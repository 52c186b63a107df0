/* The input of a work function that is about one path of the tree. */
#pragma once

#include "fs/tree/entry.h"
#include "fs/worker/message.h"

/* For the loop. Holds the "path", and the refusals that the worker needs to show it. */
Message *input_for_path(const char *path);

/* For the worker. Fails with ENOENT if the path does not exist. */
TreeEntry *input_find_entry(Workspace *ws, Message *input, GError **error);
