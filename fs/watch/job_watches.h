/* Which deferred inotify watch is on which unfinished job's directory. Such a watch hears the job's
 * log grow and its progress change, of which the journal says nothing. */
#pragma once

#include "core/job/store.h"

/* Ends any other watch that the job had. A `watch` below 1 stands for none. */
void job_watch_set(JobId job, int watch);
void job_watch_remove(JobId job);

JobId job_watch_find(int watch); /* 0 if that watch is not a job's */
