/* The state of this process when it is a supervisor, or a worker, which a supervisor forks for a
 * parallel step: why it should stop, its clock, its log and what it holds. Steps reach it through
 * step.h; only core/plan and core/runner use it directly. */
#pragma once

#include "core/plan/link_message.h"
#include "core/plan/step.h"

#define TERM_GRACE_MS 3000

typedef enum { STOP_NONE, STOP_SIGNAL, STOP_TIMEOUT } StopReason;

void self_catch_signals(void);
void self_attach(Job *job, int link); /* takes its link to the runner */
void self_become_worker(void);
bool self_open_log(GError **error);
bool self_log(const char *text, size_t size, GError **error);

StopReason self_stop_reason(void);
void self_clear_stop(void); /* so that clean-up, or another try, can run */

/* The clock runs while the job is `running` and is not waiting for anything. 0 is no limit. */
void self_set_timeout(double seconds);

/* Marks the job `running`, unless it is. */
bool self_begin(GError **error);

/* Names the device, or NULL, at which the job keeps its turn while it prepares. */
void self_set_next_device(const Device *device);

/* Comes to hold exactly `needs`, which may be NULL. */
bool self_hold(const Needs *needs, GError **error);

/* Brackets a wait for something that the runner does not manage. `what` follows "waiting". */
void self_wait_begins(const char *what);
void self_wait_ends(void);

/* link_deliver(), waiting for a runner that is behind until the job is told to stop. */
bool self_deliver(Fd *link, const LinkMessage *message, GError **error);

/* Tells those who follow the job that its log or status has changed. */
void self_announce(void);

/* Ends every process of the job. */
void self_end_processes(void);

/* Tells the runner that the job has ended, sooner than this process's exit would. */
void self_leave(void);
