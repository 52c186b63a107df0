/* The index of jobs: each one's latest state, read from the journal and kept up to date from its
 * tail, so that listing them opens few records. */
#pragma once

#include "core/job/job.h"

typedef struct {
    JobId id;
    JobState state; /* as last journalled; job_index_each() corrects `running` to `lost` */
    char time[25];  /* of its last change */
    char command[];
} JobIndexEntry;

/* Visits every job, oldest first. `visit` must not call it again. */
void job_index_each(Workspace *ws, void (*visit)(const JobIndexEntry *, void *), void *data);
