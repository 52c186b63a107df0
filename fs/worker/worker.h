/* A worker is a fork of the mount that executes one call at a time: it reads a function's address
 * and an input message from its socket, and writes back the output.
 *
 * It is a process and not a thread so that it can be killed when its caller gives up, and so that
 * it does not hold the FUSE device: a thread that waits on a filesystem makes a dead mount hang. */
#pragma once

#include "core/op/workspace.h"
#include "fs/worker/message.h"

/* A function that executes in a worker, and so may block. Each has a name that begins with `work_`.
 * What it has put into `output` arrives even if it fails. If the call serves a FUSE request, the
 * input's "caller" is the thread that made that request. */
typedef bool (*WorkFunc)(Workspace *ws, Message *input, Message *output, GError **error);

typedef struct Worker Worker;

/* Gets each output, in which "error" is the function's failure; or NULL if the worker has died. */
typedef void (*OutputFunc)(Worker *worker, Message *output);

/* Workers that start from now on keep this descriptor. They close all others. */
void worker_share(int fd);

Worker *worker_start(Workspace *ws, OutputFunc on_output, GError **error);
void worker_send(Worker *worker, WorkFunc function, GBytes *input); /* takes `input` */

/* Makes sure that its present call stores no job. False if it is too late for that. */
bool worker_forbid_job(Worker *worker);

void worker_kill(Worker *worker); /* and frees it */

/* Whether it waits for something other than a CPU. */
bool worker_is_blocked(const Worker *worker);

/* Whether that thread is a worker, or belongs to a program that a worker has started. */
bool worker_owns_thread(pid_t thread);
