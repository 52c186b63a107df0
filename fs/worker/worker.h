/* A worker is a fork of the mount that answers one input at a time.
 *
 * It is a process and not a thread so that it can be killed when its caller gives up, and so that
 * it does not hold the FUSE device: a thread that waits on a filesystem keeps a dead mount hanging.
 */
#pragma once

#include "core/op/workspace.h"
#include "fs/worker/message.h"

/* Runs in a worker. What it has put into `output` arrives even if it fails. A input
 * that is asked for a program has its thread as "caller". */
typedef bool (*WorkFunc)(Workspace *ws, Message *input, Message *output, GError **error);

typedef struct Worker Worker;

/* Gets each output, whose "error" is the failure; or NULL if the worker has died. */
typedef void (*HeardFunc)(Worker *worker, Message *output);

/* Workers that start from now on keep this descriptor. They close all others. */
void worker_share(int fd);

Worker *worker_start(Workspace *ws, HeardFunc heard, GError **error);
void worker_send(Worker *worker, WorkFunc function, GBytes *input); /* takes that */

/* Makes sure that its present input stores no job. False if it is too late for that. */
bool worker_forbid_job(Worker *worker);

void worker_kill(Worker *worker); /* and frees it */

/* Whether it waits for something other than a CPU. */
bool worker_is_blocked(const Worker *worker);

/* Whether that thread is a worker, or belongs to a program that one runs. */
bool worker_owns_thread(pid_t thread);
