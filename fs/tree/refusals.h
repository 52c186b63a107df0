/* What the mount remembers of refused writes. The loop keeps it, and tells a worker with each
 * input. `file` is the path of what was written to. */
#pragma once

#include "core/job/store.h"
#include "fs/worker/message.h"

/* Sets the `error` beside a file and at the top; NULL clears both. */
void refusals_set(const char *file, const GError *error);

/* For a line whose writer may not hear of its refusal. While `last` is that job it is absent, so
 * that `cat last/wait` does not report the job before. 0 hides none. */
void refusals_hide_last(const char *file, JobId job);
#define ANY_JOB (-1)

void refusals_pack(Message *input, const char *path);
void refusals_unpack(Message *input);

/* For views. */
const char *refusals_text(const char *directory); /* NULL if there is none */
bool refusals_hide(const char *directory, JobId last);
