/* A file's stamp: what stat() says of it that an edit changes. */
#pragma once

#include "core/base/files.h"

/* It has no padding, so its bytes can be stored and hashed. */
typedef struct {
    uint64_t device, inode;
    int64_t size;
    int64_t modified, changed; /* its mtime and ctime, in nanoseconds */
} FileStamp;

FileStamp stamp_of_stat(const struct stat *info);

/* Follows links. On NFS this asks the server, where stat() may give what it heard a minute ago. */
bool stamp_read(const char *path, FileStamp *stamp);

bool stamps_are_equal(const FileStamp *a, const FileStamp *b);

/* Files are stamped with this clock, or a finer one that is never behind it. */
int64_t stamp_clock(void);

/* Whether the file's last change was surely before that time of the clock. */
bool stamp_is_older(const FileStamp *stamp, int64_t time);

/* Moves the file's mtime out of the present tick of the clock, and gives its new stamp. True if any
 * later write must change that, which takes a filesystem that keeps fractions of a second. */
bool stamp_backdate(const char *path, FileStamp *stamp);
