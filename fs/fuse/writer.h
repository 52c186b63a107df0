/* What writing to triggers and to settings has in common.
 *
 * Each change is a call in a worker, after which the handle and the `error` files are updated.
 *
 * A last line with no newline, or a setting that was only emptied, takes effect at the last close,
 * which fails if that is refused. The kernel sends FLUSH for each close of a shared descriptor
 * alike, and RELEASE for the last when nobody waits any more. So at each FLUSH a worker finds out
 * whether it is the last (fs/worker/opening.h), and whatever is left over is done at RELEASE. */
#pragma once

#include "fs/fuse/handle.h"

void writer_open(fuse_req_t request, Handle *handle);

/* Call it as a request to change something comes, to note who writes and from which directory. */
void writer_begin_request(fuse_req_t request, Handle *handle);

void writer_close(fuse_req_t request, Handle *handle);
void writer_release(Handle *handle); /* takes any handle, and frees it once its work is done */
bool writers_are_busy(void);

typedef void (*ChangedFunc)(fuse_req_t request, Handle *handle, const GError *error, void *data);

typedef struct {
    fuse_req_t request; /* NULL for a release */
    Handle *handle;
    WorkFunc function;
    ChangedFunc changed; /* is called after the handle and the `error` files have been updated */
    void *data;
    bool is_close;
} Change;

void writer_change(const Change *change, Message *input); /* takes `input` */

/* Updates the `error` files. A success clears them, unless an earlier line of this open failed. */
void writer_report(Handle *handle, const GError *error);
