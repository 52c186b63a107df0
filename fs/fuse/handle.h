/* An open file or directory. It holds no descriptor, so any number can be open. The notifier's
 * opens have no handle. */
#pragma once

#include "fs/fuse/pending.h"
#include "fs/tree/draft.h"
#include "fs/tree/lines.h"
#include "fs/worker/process.h"

typedef struct {
    char *path;
    const Pattern *pattern;
    Node *node; /* NULL after the release */
    GList link; /* in its handles */

    GBytes *content; /* of a generated file or a directory, fixed at the open */
    int lock;        /* LOCK_SH or LOCK_EX while it has one */
    bool was_read;   /* a directory */

    /* A real file: which one it has read some of, and who did. */
    char *real_path;
    char *identity;
    off_t real_size;
    pid_t follower;

    /* A job's `wait`. Ids begin again in a new state directory, so the time goes with it. */
    JobId job;
    char *submitted;
    struct Waiter *poller; /* of its last poll */

    /* A writer. */
    Opening opening;
    pid_t writer;        /* the last */
    char *directory;     /* of that one, for relative paths */
    PendingCall *change; /* that a worker has */
    bool has_failed;
    Lines lines;  /* of a trigger */
    GString *ids; /* of its jobs, until they are read */
    Draft *draft; /* of a setting */
} Handle;

Handle *handle_new(Node *node);
Handle *handle_of(const struct fuse_file_info *file);
void handle_leave_node(Handle *handle);
void handle_free(Handle *handle);

/* Frees the handle if the open was interrupted. */
void handle_reply_open(fuse_req_t request, struct fuse_file_info file, Handle *handle);

/* Replies with the part of `bytes` that a read asks for. */
void reply_part(fuse_req_t request, const char *bytes, size_t length, size_t size, off_t offset);
void handle_reply_content(fuse_req_t request, const Handle *handle, size_t size, off_t offset);

bool handle_is_changing(const Node *node); /* any of its handles */

/* Whether that process is reading an earlier file under this name. True only once. */
bool handle_was_replaced_for(const Node *node, pid_t reader, const char *identity);
