/* The work functions that carry out writes to the tree. Each takes an input_for_path(), and the
 * writer's "directory", at which relative paths start. */
#pragma once

#include "fs/tree/input.h"
#include "fs/worker/opening.h"

/* For a call that a close has caused. If that close was not the last one, the function changes
 * nothing and gives "still open". */
void input_set_close(Message *input, const Opening *opening, pid_t closer);

/* Takes a "line" for a trigger, and gives the "ids" of the new jobs. If the line is refused, gives
 * the "last" job of the trigger's directory. While the trigger is still open, "check" makes it fail
 * if the line would be refused. */
bool work_take_line(Workspace *ws, Message *input, Message *output, GError **error);

/* Each takes and gives a draft. The first also takes "bytes" and "offset", the second "size". */
bool work_write_draft(Workspace *ws, Message *input, Message *output, GError **error);
bool work_truncate_draft(Workspace *ws, Message *input, Message *output, GError **error);
bool work_finish_draft(Workspace *ws, Message *input, Message *output, GError **error);
