/* What a worker answers about a path of the tree. Each takes "path", and fails with ENOENT if that
 * does not exist. Each comment lists the further values taken, then those given. */
#pragma once

#include "fs/tree/entry.h"
#include "fs/worker/worker.h"

/* A input about that path, and in the worker the path again. */
Message *input_for_path(const char *path);
TreeEntry *input_find_entry(Workspace *ws, Message *input, GError **error);

/* Gives a link's "target". In a job's directory gives "job", "submitted" and "ended". */
bool work_lookup(Workspace *ws, Message *input, Message *output, GError **error);

/* Gives "size" and "time", in nanoseconds, or 0 if nothing on the disk says. For a generated file
 * gives the "hash" of its content, and for a real one its "identity". */
bool work_stat(Workspace *ws, Message *input, Message *output, GError **error);

/* Likewise, and gives a generated file's "content". */
bool work_read_generated(Workspace *ws, Message *input, Message *output, GError **error);

/* Takes "offset" and "size". Gives that "content" of a real file, its "size", "real path" and
 * "identity". If it takes the last two as well, it goes on in that same file. */
bool work_read_real(Workspace *ws, Message *input, Message *output, GError **error);

/* Takes "job" and "submitted", and no path. Gives "looked". Gives "unfinished", or else fails
 * unless the job is done. */
bool work_check_job(Workspace *ws, Message *input, Message *output, GError **error);
