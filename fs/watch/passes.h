/* Decides when watchers are brought up to date. A pass reads the deferred inotify events, has the
 * marked directories scanned, and has the queued events raised. There is one pass at a time:
 *
 *     state       on a request   on its timer   when the events have been raised
 *     IDLE        SCHEDULED      -              -
 *     SCHEDULED   SCHEDULED      UNDER_WAY      -
 *     UNDER_WAY   OUTDATED       -              IDLE, or SCHEDULED if more events are queued
 *     OUTDATED    OUTDATED       -              SCHEDULED
 *
 * The timer is set to 0 until a burst of passes has taken 20 ms. After that, passes get a tenth of
 * the time, but none is delayed by more than half a second. */
#pragma once

void passes_start(void);

/* Call it after marking a directory or queuing an event. */
void passes_request(void);

/* For a change whose reach is unknown: soon, a pass scans every directory but those of jobs. */
void passes_request_rescan(void);
