/* A FUSE request that waits for a call in a worker. The program that made it can interrupt it. */
#pragma once

#include "fs/fuse/node.h"
#include "fs/tree/input.h"
#include "fs/worker/worker.h"

typedef struct PendingCall PendingCall; /* a Pending whose call is under way */

typedef struct Pending Pending;
struct Pending {
    fuse_req_t request; /* NULL if nobody waits */
    WorkFunc function;

    /* Exactly one of the next three is called, perhaps before pending_start() returns. */
    void (*reply)(const Pending *pending, Message *output);

    /* By default, replies with the errno. That is EINTR if the program has given up. */
    void (*refuse)(const Pending *pending, Message *output, const GError *error);

    /* If set, replies without the output when the call has stalled. The kernel holds a directory's
     * lock during some requests, and other programs would queue behind that. */
    void (*guess)(const Pending *pending);

    bool is_close;         /* which a process also makes as it exits, when no signal can reach it */
    PendingCall **started; /* if set, points to the call until one of the three is called */

    /* For the use of the three. */
    Node *node;
    struct fuse_file_info file;
    size_t size;
    off_t offset;
    void *data;
};

void pending_start(const Pending *pending, Message *input); /* takes `input` */

/* Ends the work and refuses with ECANCELED, unless a job is being stored. */
void pending_cancel(PendingCall *call);
