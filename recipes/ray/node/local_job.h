/* An ordinary job that a worker submits on its node, and whose progress it reports to the sender.
 */
#pragma once

#include "core/job/job.h"
#include "core/op/args.h"
#include "recipes/ray/node/report.h"
#include "recipes/ray/node/scratch.h"

/* The task that a worker is doing. */
typedef struct {
    const ScratchWorkspace *scratch;
    Report *report;
    const Order *order;
    guint position; /* in its batch */
} NodeTask;

typedef enum { JOB_DOES_THE_TASK, JOB_SETS_UP_IREE } LocalJobPurpose;

/* Gives the job once it has ended. After a SIGTERM it cancels the job and fails. */
Job *local_job_execute(const NodeTask *task, const Args *args, LocalJobPurpose purpose,
                       GError **error);

/* Ray stops a batch with SIGTERM. */
void local_job_catch_sigterm(void);
bool local_job_got_sigterm(void);
