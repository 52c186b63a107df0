/* What a worker does for a write to the tree, in the terms of answers.h. Relative paths start at
 * the writer's "directory". */
#pragma once

#include "fs/tree/reads.h"
#include "fs/worker/process.h"

/* For a change that is asked for at a close. It gives "still open" if that was not the last. */
void input_set_close(Message *input, const Opening *opening, pid_t closer);

/* Takes a "line", and gives "ids". While the trigger is still open, does nothing, or with "check"
 * only that. If it fails, gives the "last" job of its directory. */
bool work_take_line(Workspace *ws, Message *input, Message *output, GError **error);

/* Each takes and gives a draft. The first also takes "bytes" and "offset", the second "size". */
bool work_write_draft(Workspace *ws, Message *input, Message *output, GError **error);
bool work_truncate_draft(Workspace *ws, Message *input, Message *output, GError **error);
bool work_finish_draft(Workspace *ws, Message *input, Message *output, GError **error);
