/* The replies that several kinds of FUSE request share. */
#pragma once

#include "fs/fuse/node.h"

/* Replies with the errno, or for NULL with success. */
void reply_error(fuse_req_t request, const GError *error);

/* Replies with the attributes that were last seen. The kernel is not to cache them. */
void reply_known_attributes(fuse_req_t request, const Node *node);

/* Replies with the part of `bytes` that a read of `size` at `offset` asks for. */
void reply_part(fuse_req_t request, const char *bytes, size_t length, size_t size, off_t offset);
