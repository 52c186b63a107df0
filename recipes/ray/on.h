/* --on ray: a job's work is done on a node of a Ray cluster, which shares nothing with this
 * machine.
 *
 *  1. The job is planned here as usual (on.c). Its products come from the cache if they can, and
 *     else from the node (sender/remote_job.h).
 *  2. Its command becomes a *task*: an *order*, in which the paths are the node's, and the files
 *     that the command reads (sender/task.h, protocol/order.h). The parent of a sweep or a suite
 *     makes the tasks of all its children (sender/children.h).
 *  3. Tasks that need the same kind of node are dealt into *batches* (sender/dispatch.h). A batch
 *     is one Ray job, whose command is `merlinfs ray work`. Its files go in encrypted pieces.
 *  4. That *worker* puts the files into a scratch workspace, and submits each order as an ordinary
 *     job there (node/worker.h). It compiles only if it would read just what the sender would
 *     (protocol/fingerprint.h).
 *  5. It reports *events* (protocol/event.h): that a task has begun, its log, and its end with its
 *     outputs. They are left, encrypted, in the node's log directory, which Ray serves.
 *  6. The sender polls for them (sender/follow.c), checks each output against its hash, and makes
 *     it an artifact, a cache entry or a result here (sender/outputs.h). The tasks that a batch has
 *     left undone are sent again.
 *
 * sender/ and node/ share only protocol/. Both ends are one version of merlinfs, so that may change
 * freely. merlin/ has Merlin's own `ray` commands, and core/ray/ the client of Ray's REST API. */
#pragma once

#include "core/plan/plan.h"

bool ray_can_take(const Operation *op);

/* The plan of any command that was given --on ray. */
bool ray_plan(Plan *plan, const Args *args, GError **error);
