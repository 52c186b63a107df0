/* Follows the journal of jobs. A worker of its own keeps that file open and reads the new lines,
 * and for each the loop queues events, marks directories and notes the jobs that have ended. */
#pragma once

#include "core/op/workspace.h"

/* Passes over all that the journal has so far. Call it before the mount exists. */
void follow_journal_from_end(Workspace *ws);

/* Call it whenever the journal may have grown, or the state directory may be another. */
void follow_journal(void);
