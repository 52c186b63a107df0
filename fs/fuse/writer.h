/* Writing to triggers and settings.
 *
 * A last line with no newline, or a setting that was only emptied, takes effect at the last close,
 * which fails if that is refused. The kernel reports every close of a shared descriptor alike, and
 * the last again only when nobody waits, so /proc tells which one it is. */
#pragma once

#include "fs/fuse/handle.h"

/* writer.c */
void writer_begin(fuse_req_t request, Handle *handle);
void writer_note(fuse_req_t request, Handle *handle); /* before each change: who, and from where */
void writer_close(fuse_req_t request, Handle *handle);
void writer_release(Handle *handle); /* takes any handle, and frees it in time */
bool writers_are_busy(void);

typedef void (*ChangedFunc)(fuse_req_t request, Handle *handle, const GError *error, void *data);

typedef struct {
    fuse_req_t request;
    Handle *handle;
    WorkFunc function;
    ChangedFunc changed; /* after the handle and `error` have been brought up to date */
    void *data;
    bool is_close;
} Change;

/* Takes the input. */
void writer_change(const Change *change, Message *input);

/* A success clears `error`, unless an earlier line of the same open failed. */
void writer_report(Handle *handle, const GError *error);

/* triggers.c */
void trigger_write(fuse_req_t request, Handle *handle, const char *bytes, size_t size);
void trigger_touch(fuse_req_t request, Node *node);

/* settings.c */
void setting_write(fuse_req_t request, Handle *handle, const char *bytes, size_t size,
                   off_t offset);
void setting_truncate(fuse_req_t request, Handle *handle, off_t size);
