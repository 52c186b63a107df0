/* Doing one order on a node: choosing its tools, executing its command, and reporting its end. */
#pragma once

#include "recipes/ray/node/local_job.h"

/* A task that was stopped gets no end, since it may be sent again. `setup_failure` is shared by the
 * tasks of a batch, so that an install of IREE which fails is tried only once. */
void node_task_do(const NodeTask *task, GError **setup_failure);
