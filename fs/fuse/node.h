/* The paths that the kernel knows. A node is only a name: whether it exists is asked afresh each
 * time, so the kernel may keep names for long. For the mount's main thread. */
#pragma once

#include "core/store/hash.h"
#include "fs/tree/spot.h"

#include <fuse_lowlevel.h>

typedef struct Node {
    char *path;
    struct Node *parent;
    uint64_t lookups; /* and one for each child, since a watch on that keeps no directory alive */
    bool seen;        /* by a user, who may therefore be watching */
    bool just_read;   /* `size` is that of the content that was last opened */
    off_t size;
    guint content;   /* its hash, or 0 before the first look */
    int64_t changed; /* when that was seen to change */
} Node;

Node *node_of(fuse_ino_t id);
Spot *node_spot(fuse_req_t request, fuse_ino_t id); /* replies ENOENT if that is NULL */

/* Answers a lookup or a poker's creation. `opened` makes it the reply to CREATE. */
void node_reply_entry(fuse_req_t request, fuse_ino_t parent, const char *path, const Shape *shape,
                      const struct fuse_file_info *opened);
void node_forget(fuse_req_t request, fuse_ino_t id, uint64_t lookups);

/* The kernel has marked these inodes as deleted, so the path and all below it need new ones. */
void node_retire(const char *path);

void node_note_content(Node *node, size_t size, guint hash);
ino_t node_inode_number(const char *path);
struct stat node_basic_attributes(const char *path, const Shape *shape);
