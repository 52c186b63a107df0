/* Gets a generated file's content without holding up the mount. */
#pragma once

#include "fs/fuse/node.h"

typedef struct Rendering Rendering;
struct Rendering {
    fuse_req_t request;
    Node *node;
    Spot *spot;
    struct fuse_file_info file;
    void (*reply)(Rendering *rendering); /* on the main thread; may take `spot` and `content` */
    GString *content;
    guint hash; /* of that; never 0 */
};

/* Takes the spot. Replies before it returns, unless the view is slow. */
void render(const Rendering *asked);
