/* The paths that the kernel knows. A node is only a name: whether it exists is asked afresh each
 * time, so the kernel may keep names for long.
 *
 * The kernel locks an inode for the whole of a write, and so would make every writer wait, past any
 * signal, for the slowest. So a trigger gets a new node at each lookup. A setting, whose inode can
 * have watchers, gets one only while it is being written. */
#pragma once

#include "fs/tree/pattern.h"
#include "fs/worker/message.h"

#include <fuse_lowlevel.h>

typedef struct Node {
    char *path;
    const Pattern *pattern;
    struct Node *parent;
    uint64_t lookups; /* and one for each child, since a watch on that keeps no directory alive */
    bool seen;        /* by a user, who may therefore be watching */
    GQueue handles;

    /* As last answered. Times are in nanoseconds. */
    bool just_read; /* at an open, with which the fstat() that follows must agree */
    off_t size;
    int64_t time;
    guint content;   /* its hash, or 0 before the first look */
    int64_t changed; /* when that was seen to change */

    int64_t access_time; /* of a trigger: its lookup, which tells its descriptors from others' */
} Node;

Node *node_of(fuse_ino_t id);

typedef struct {
    Node *parent;
    const char *path;
    const Pattern *pattern;
    bool seen;                           /* a user asks, and it is known to exist */
    const struct fuse_file_info *opened; /* makes it the reply to CREATE */
} NodeReply;

/* Answers a lookup or a notifier's creation. */
void node_reply_entry(fuse_req_t request, const NodeReply *entry);
void node_forget(fuse_req_t request, fuse_ino_t id, uint64_t lookups);

/* The kernel has marked these inodes as deleted, so the path and all below it need new ones. */
void node_retire(const char *path);

/* Takes in what work_stat() gives. */
void node_note(Node *node, Message *output);
struct stat node_attributes(const Node *node);
ino_t node_inode_number(const char *path);
