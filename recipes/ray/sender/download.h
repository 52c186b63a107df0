/* Fetching the files of a batch's report from its node, and opening them; see protocol/node.h. */
#pragma once

#include "core/job/job.h"
#include "core/ray/client.h"
#include "recipes/ray/protocol/event.h"

/* In a job's directory: the large outputs that have come back for it, by hash. */
#define RECEIVED "received"

typedef struct {
    Ray *ray;
    const char *secret;
    const char *node;
    const char *directory; /* the batch's own, on this machine; made on first use */
} ReportSource;

/* Gives the part's array of events. This and the next fail with EBADMSG for a damaged file. */
Json *download_part(const ReportSource *source, const char *name, GError **error);

/* Gives a job the large outputs of its task. One that its node no longer has is left out, and the
 * job will say that it is missing. */
bool download_outputs(const ReportSource *source, const TaskEnd *end, const Workspace *ws,
                      JobId job, GError **error);
