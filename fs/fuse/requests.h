/* The handlers of FUSE requests. They execute on the loop, so none may touch a file or wait: see
 * session.h. */
#pragma once

#include "fs/fuse/node.h"

/* names.c */
void on_lookup(fuse_req_t request, fuse_ino_t parent, const char *name);
void on_readlink(fuse_req_t request, fuse_ino_t id);
void on_create(fuse_req_t request, fuse_ino_t parent, const char *name, mode_t mode,
               struct fuse_file_info *file);
void on_mkdir(fuse_req_t request, fuse_ino_t parent, const char *name, mode_t mode);
void on_symlink(fuse_req_t request, const char *target, fuse_ino_t parent, const char *name);
void on_remove(fuse_req_t request, fuse_ino_t parent, const char *name);
void on_rename(fuse_req_t request, fuse_ino_t parent, const char *name, fuse_ino_t new_parent,
               const char *new_name, unsigned flags);

/* directories.c */
void on_opendir(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *file);
void on_readdir(fuse_req_t request, fuse_ino_t id, size_t size, off_t offset,
                struct fuse_file_info *file);

/* attributes.c */
void on_getattr(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *file);
void on_setattr(fuse_req_t request, fuse_ino_t id, struct stat *wanted, int which,
                struct fuse_file_info *file);
void on_access(fuse_req_t request, fuse_ino_t id, int mask);
void on_statfs(fuse_req_t request, fuse_ino_t id);

/* files.c */
void on_open(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *file);
void on_read(fuse_req_t request, fuse_ino_t id, size_t size, off_t offset,
             struct fuse_file_info *file);
void on_write(fuse_req_t request, fuse_ino_t id, const char *bytes, size_t size, off_t offset,
              struct fuse_file_info *file);
void on_poll(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *file,
             struct fuse_pollhandle *poller);
void on_flush(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *file);
void on_release(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *file);
