/* The paths that the kernel knows. A node is only a name: whether it exists is asked afresh each
 * time, so the kernel may keep names for long.
 *
 * The kernel locks an inode for the whole of a write, so with one inode every writer would wait for
 * the slowest, and no signal would end that. So a trigger gets a new node at each lookup. A
 * setting, whose inode can have watchers, gets a new one only while it is being written. */
#pragma once

#include "fs/tree/pattern.h"
#include "fs/worker/message.h"

#include <fuse_lowlevel.h>

typedef struct Node {
    char *path;
    const Pattern *pattern;
    struct Node *parent;
    GQueue handles;

    /* The kernel's count, and one for each child: a watch on a child keeps no directory alive. */
    uint64_t lookups;
    bool seen; /* by a user, who may therefore be watching */

    /* What a worker last said of it. Times are in nanoseconds. */
    off_t size;
    int64_t time;
    guint content_hash; /* 0 at first */
    int64_t changed;    /* when that hash was seen to change */
    bool is_fresh;      /* it has just been opened, and the fstat() that follows must agree */

    /* A trigger's nodes share an inode number, so each has its own access time, by which
     * fs/worker/opening.h tells its descriptors from those of the others. */
    int64_t access_time;
} Node;

/* Call it as the mount is made. That is the time of whatever has no other. */
void nodes_start(void);

Node *node_of(fuse_ino_t id);

typedef struct {
    Node *parent;
    const char *path;
    const Pattern *pattern;
    bool seen;                           /* a user asks, and it is known to exist */
    const struct fuse_file_info *opened; /* makes it the reply to CREATE */
} NodeReply;

/* Replies to a lookup, or to a creation by the notifier. */
void node_reply_entry(fuse_req_t request, const NodeReply *entry);
void node_forget(fuse_req_t request, fuse_ino_t id, uint64_t lookups);

/* The kernel has marked these inodes as deleted, so the path and all below it need new ones. */
void node_retire(const char *path);

/* Takes the output of work_stat(). */
void node_update(Node *node, Message *output);
struct stat node_attributes(const Node *node);
ino_t node_inode_number(const char *path);
