#include "core/base/atomic_file.h"

#include <stdio.h>

/* `fd` is what opening the temporary has just given. */
static AtomicFile *atomic_file_new(int fd, const char *path, const char *temporary, GError **error)
{
    if (fd < 0) {
        error_set_errno(error, "cannot write %s", path);
        return NULL;
    }
    AtomicFile *file = g_new(AtomicFile, 1);
    *file = (AtomicFile){.fd = fd, .path = g_strdup(path), .temporary = g_strdup(temporary)};
    return file;
}

AtomicFile *atomic_file_open(const char *path, mode_t mode, GError **error)
{
    g_autofree char *directory = g_path_get_dirname(path);
    g_autofree char *temporary = path_join(directory, ".merlinfs-XXXXXX");
    int fd = g_mkstemp_full(temporary, O_WRONLY | O_CLOEXEC, (int)mode);
    return atomic_file_new(fd, path, temporary, error);
}

AtomicFile *atomic_file_open_via(const char *path, const char *temporary, mode_t mode,
                                 GError **error)
{
    unlink(temporary);
    int fd = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    return atomic_file_new(fd, path, temporary, error);
}

bool atomic_file_write(AtomicFile *file, const void *data, size_t size, GError **error)
{
    return fd_write(file->fd, data, size) || fail_errno(error, "cannot write %s", file->path);
}

/* Sets errno. The file is closed first, since NFS reports a failed write only then. */
static bool take_name(AtomicFile *file, unsigned flags)
{
    if (flags & ATOMIC_SYNC_CONTENT && fsync(file->fd) != 0)
        return false;
    if (close(g_steal_fd(&file->fd)) != 0)
        return false;
    if (flags & ATOMIC_KEEP_EXISTING)
        return link(file->temporary, file->path) == 0 || errno == EEXIST;
    if (rename(file->temporary, file->path) != 0)
        return false;
    g_clear_pointer(&file->temporary, g_free);
    return true;
}

bool atomic_file_commit(AtomicFile *file, unsigned flags, GError **error)
{
    if (!take_name(file, flags))
        return fail_errno(error, "cannot write %s", file->path);
    if (!(flags & ATOMIC_SYNC_NAME))
        return true;
    g_autofree char *directory = g_path_get_dirname(file->path);
    return file_flush(directory, error);
}

bool atomic_file_commit_as(AtomicFile *file, const char *path, unsigned flags, GError **error)
{
    g_free(file->path);
    file->path = g_strdup(path);
    return atomic_file_commit(file, flags, error);
}

void atomic_file_free(AtomicFile *file)
{
    fd_close(&file->fd);
    if (file->temporary)
        unlink(file->temporary);
    g_free(file->temporary);
    g_free(file->path);
    g_free(file);
}

bool atomic_file_put(const char *path, const GString *content, mode_t mode, unsigned flags,
                     GError **error)
{
    if (!directory_make_parent(path, error))
        return false;
    g_autoptr(AtomicFile) file = atomic_file_open(path, mode, error);
    return file && atomic_file_write(file, content->str, content->len, error) &&
           atomic_file_commit(file, flags, error);
}
