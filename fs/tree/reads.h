/* The work functions that read the tree. Each takes an input_for_path(). The comments list the
 * further values that each takes, and those that it gives. */
#pragma once

#include "fs/tree/input.h"

/* Gives a link's "target". In a job's directory, gives the "job" and whether it has "ended", and
 * for its `wait` also when it was "submitted". */
bool work_lookup(Workspace *ws, Message *input, Message *output, GError **error);

/* Gives the "size", and the "time" in nanoseconds, which is 0 if nothing on the disk says. For a
 * generated file, gives the "hash" of its content, which is never 0. For a real file, gives its
 * "identity", which changes when the file is replaced. */
bool work_stat(Workspace *ws, Message *input, Message *output, GError **error);

/* Likewise, and gives a generated file's "content". */
bool work_read_generated(Workspace *ws, Message *input, Message *output, GError **error);

/* Takes "offset" and "size". Gives that "content" of a real file, its whole "size", its "real path"
 * and its "identity". If it takes the last two as well, it reads on in that same file, or fails. */
bool work_read_real(Workspace *ws, Message *input, Message *output, GError **error);
