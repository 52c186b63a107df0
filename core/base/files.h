/* The file operations that GLib lacks, with errors that keep their errno. */
#pragma once

#include "core/base/list.h"

#include <fcntl.h>
#include <sys/stat.h>

#define path_join(...) g_build_filename(__VA_ARGS__, NULL)

/* In any letter case. `extension` begins with its dot. */
bool path_has_extension(const char *path, const char *extension);

/* What follows `directory/` in `path`: "" for the directory itself, NULL if `path` is elsewhere. */
const char *path_below(const char *path, const char *directory);

/* A whole regular file of at most `limit` bytes. A missing one fails with ENOENT. */
GString *file_read(const char *path, size_t limit, GError **error);

/* The lines of a file that people edit, cleaned by text_clean_line(). Line N is item N - 1. */
List *file_read_lines(const char *path, size_t limit, GError **error);

/* The stripped content of a small file; NULL if it cannot be read. */
char *file_read_value(const char *path);

/* Up to `size` bytes from the start of a regular file. */
GString *file_read_start(const char *path, size_t size, GError **error);

/* The whole lines in its last `size` bytes; empty if it cannot be read. */
GString *file_read_end(const char *path, size_t size);

/* Makes a file that must not exist yet. */
bool file_create(const char *path, const void *data, size_t size, mode_t mode, GError **error);

/* Replaces a file whole or not at all, durably, and makes its directory if needed. */
bool file_replace(const char *path, const char *text, mode_t mode, GError **error);

/* Copies to a path that must not exist yet. On XFS and Btrfs, a large copy shares its blocks. */
bool file_copy(const char *from, const char *to, mode_t mode, GError **error);

/* Removes a file or a whole tree, following no links. A missing one is fine. */
bool file_remove_tree(const char *path, GError **error);

bool file_exists(const char *path);
bool file_or_link_exists(const char *path); /* also a link that leads nowhere */
bool file_is_program(const char *path);
int64_t file_size_or_zero(const char *path);
int64_t file_time(const char *path); /* of the last change, in microseconds; 0 if missing */

int64_t file_nanoseconds(struct timespec time);
mode_t file_umask(void);

bool directory_make(const char *path, GError **error);
bool directory_make_parent(const char *path, GError **error);

/* All the names in a directory, sorted; none if it cannot be read. For a tree, see walk.h. */
List *directory_names(const char *path);

/* The same in no order, or NULL with errno set: E2BIG if there are more than `most`. */
List *directory_read(const char *path, size_t most);

/* False also if it cannot be read. */
bool directory_holds_only(const char *path, bool (*is_expected)(const char *name));

/* The visible names in a directory that end in `suffix`, without it, sorted. */
List *directory_list(const char *path, const char *suffix);

/* Calls `visit` for each name in no order, until it gives false. */
void directory_each(const char *path, bool (*visit)(const char *name, void *data), void *data);

/* All but the directories at or below `base/name`, relative to `base`, sorted. Follows no links. */
List *directory_walk(const char *base, const char *name);

/* For after a call that has failed and whose caller takes that for "there is none". If it lacked a
 * descriptor, ends the process with an error, as a lack of memory does, since the answer would be
 * wrong. The functions here that report no error all do this. */
void fd_exit_if_exhausted(void);

/* Has that error told by this function, rather than on stderr. */
void fd_on_exhaustion(void (*report)(const char *message));

/* For a file that may be absent: -1 if it cannot be opened. Never waits. */
int file_open_to_read(const char *path);

bool fd_write(int fd, const void *data, size_t size);
bool fd_copy(int from, int to); /* up to the end of `from` */

/* Locks of byte ranges, owned by the open file and so released by death. `type` is F_RDLCK,
 * F_WRLCK or F_UNLCK. A signal ends the wait, with EINTR. */
bool fd_lock(int fd, short type, off_t start, off_t length, bool wait);
bool fd_is_locked(int fd, off_t start, off_t length);

/* Opens or creates `path` and waits for its first byte. For short critical sections. */
int file_lock(const char *path, GError **error);

/* Flushes a file, or the names in a directory, to the disk. */
bool file_flush(const char *path, GError **error);
