/* What the mount remembers of refused writes. The loop keeps it, and sends a worker what it needs
 * with each call. `file` is the path of what was written to. */
#pragma once

#include "core/job/store.h"
#include "fs/worker/message.h"

/* Sets the `error` beside a file and at the top; NULL clears both. */
void refusals_set(const char *file, const GError *error);

/* The writer of a line that is refused at the close may not hear of that, and `cat last/wait` would
 * then report the job before. So `last` is hidden while it points to `job`. 0 hides none. */
void refusals_hide_last(const char *file, JobId job);
#define ANY_JOB (-1)

void refusals_pack(Message *input, const char *path);
void refusals_unpack(Message *input);

/* For views. */
const char *refusals_text(const char *directory); /* NULL if there is none */
bool refusals_last_is_hidden(const char *directory, JobId last);
