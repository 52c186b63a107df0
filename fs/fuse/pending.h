/* A request of the kernel's that waits for a worker's output. Its caller can interrupt it. */
#pragma once

#include "fs/fuse/node.h"
#include "fs/tree/reads.h"

typedef struct PendingCall PendingCall; /* one whose input is under way */

typedef struct Pending Pending;
struct Pending {
    fuse_req_t request; /* NULL if nobody waits */
    WorkFunc function;

    /* Exactly one of these three is called, perhaps before pending_start() returns. */
    void (*reply)(const Pending *pending, Message *output);
    /* By default, replies with the errno. That is EINTR if the caller has given up. */
    void (*refuse)(const Pending *pending, Message *output, const GError *error);
    /* If set, replies without an output when that has stalled. The kernel holds a directory's lock
     * during some requests, and others would queue behind it. */
    void (*guess)(const Pending *pending);

    bool is_close;        /* which a process makes also as it exits, when no signal can reach it */
    PendingCall **asking; /* if set, names it until one of those is called */

    /* For those functions. */
    Node *node;
    struct fuse_file_info file;
    size_t size;
    off_t offset;
    void *data;
};

void pending_start(const Pending *pending, Message *taken);

/* Ends the work and refuses with ECANCELED, unless a job is being stored. */
void pending_cancel(PendingCall *asking);

/* Whether the request's caller has a signal that should end it. */
bool request_is_interrupted(fuse_req_t request);
