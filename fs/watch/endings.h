/* Tells the readers of `wait` that jobs have ended, but where possible only after the watchers. A
 * script may unmount as soon as it has waited, and that can fail while the notifier is at work. */
#pragma once

#include "core/job/store.h"

/* In the position of a job, says that any may have ended. */
#define UNKNOWN_JOB 0

void endings_start(void (*on_ended)(JobId job));

/* Reports the end at the next endings_flush(), or after a short time at the latest. */
void endings_add(JobId job);
void endings_flush(void);

void endings_report_now(JobId job);
