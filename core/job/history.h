/* The index of jobs: each one's latest state, read from the journal and kept up to date from its
 * tail, so that listing them opens few records. */
#pragma once

#include "core/job/job.h"

typedef struct {
    JobId id;
    JobState state; /* as last journalled; history_each() corrects `running` to `lost` */
    char time[25];  /* of its last change */
    char command[];
} HistoryEntry;

/* Visits every job, oldest first. `visit` must not call it again. */
void history_each(Workspace *ws, void (*visit)(const HistoryEntry *, void *), void *data);
