/* Reading the files of the tree that show a real file, such as a log.
 *
 * A handle stays with the real file that it began to read, so that two files are never mixed. A
 * read from the start finds the file anew, which takes `tail -f` on to the next job's log. */
#pragma once

#include "fs/fuse/handle.h"

void real_file_read(fuse_req_t request, Handle *handle, size_t size, off_t offset);

/* Whether that thread was reading another real file under this name. True only once. */
bool real_file_was_replaced_for(const Node *node, pid_t reader, const char *identity);
