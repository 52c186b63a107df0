/* Putting the store right after a restart of the machine. */
#pragma once

#include "core/job/store.h"

/* Makes the journal, `active/` and the next id agree with the jobs from `first` on, after a power
 * cut or the loss of those files. A job that ended after `synced` stays done only if its outputs
 * are whole. */
bool recover_jobs(Workspace *ws, JobId first, int64_t synced, GError **error);
