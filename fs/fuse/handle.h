/* An open file or directory. It holds no descriptor, so any number can be open. Which of its parts
 * are in use depends on the kind of file. The notifier's opens have no handle. */
#pragma once

#include "fs/fuse/pending.h"
#include "fs/tree/draft.h"
#include "fs/tree/lines.h"
#include "fs/worker/opening.h"

typedef struct {
    char *path;
    const Pattern *pattern;
    Node *node; /* NULL after the release */
    GList link; /* in the node's handles */
    int lock;   /* LOCK_SH or LOCK_EX while it has one */

    /* A generated file or a directory. */
    GBytes *content; /* fixed at the open */
    bool was_read;   /* so that a further read from the start is a rewind */

    /* A real file: which one was last read from, and by which thread. */
    char *real_path;
    char *identity;
    off_t real_size;
    pid_t reader;

    /* A job's `wait`. Ids begin again in a new state directory, so the time tells jobs apart. */
    JobId job;
    char *submitted;
    struct Waiter *poll_waiter; /* of its last poll */

    /* A trigger or a setting that is open for writing. */
    Opening opening;
    pid_t writer;        /* the thread that last wrote */
    char *directory;     /* where that thread was, for relative paths */
    PendingCall *change; /* the one that is under way, or NULL */
    bool has_failed;
    Lines lines;  /* of a trigger */
    GString *ids; /* of a trigger's new jobs, until they are read */
    Draft *draft; /* of a setting */
} Handle;

Handle *handle_new(Node *node);
Handle *handle_of(const struct fuse_file_info *file);
void handle_leave_node(Handle *handle);
void handle_free(Handle *handle);

/* Frees the handle if the open was interrupted. */
void handle_reply_open(fuse_req_t request, struct fuse_file_info file, Handle *handle);

void handle_reply_content(fuse_req_t request, const Handle *handle, size_t size, off_t offset);

/* Whether any handle of the node has a change under way. */
bool handle_is_changing(const Node *node);
