#include "core/plan/device_file.h"

#include "core/base/text.h"

#include <pwd.h>

#define CONTENT_LIMIT 8192
#define SYSTEM_LOCKS "/run/lock"
#define OWN_LOCKS SYSTEM_LOCKS "/merlinfs"
#define OTHERS_WRITE (S_IWGRP | S_IWOTH)

/* A directory's owner can remove any file in it, so ours is used only if root has made it. */
char *device_directory(const Workspace *ws)
{
    g_autofree char *named = workspace_getenv(ws, "MERLINFS_LOCKS");
    if (named)
        return g_canonicalize_filename(named, ws->root);
    struct stat info;
    bool is_roots = lstat(OWN_LOCKS, &info) == 0 && S_ISDIR(info.st_mode) && info.st_uid == 0;
    return g_strdup(is_roots ? OWN_LOCKS : SYSTEM_LOCKS);
}

bool device_directory_prepare(const Workspace *ws, GError **error)
{
    g_autofree char *directory = device_directory(ws);
    if (!file_exists(directory) && directory_make(directory, NULL))
        chmod(directory, S_ISVTX | ACCESSPERMS);
    struct stat info;
    if (stat(directory, &info) != 0)
        return fail_errno(error, "cannot use %s (MERLINFS_LOCKS names another directory)",
                          directory);
    bool is_ours = info.st_uid == geteuid();
    bool is_protected = info.st_mode & S_ISVTX || !(info.st_mode & OTHERS_WRITE);
    if (is_ours && !is_protected)
        is_protected = chmod(directory, (info.st_mode & ALLPERMS) | S_ISVTX) == 0;
    if (is_protected && (is_ours || info.st_uid == 0))
        return true;
    return fail(error, EPERM,
                "another user could remove locks and leases from %s; have root own it with mode "
                "1777, or set MERLINFS_LOCKS to such a directory",
                directory);
}

static char *name_prefix(const char *device, const char *kind)
{
    g_autofree char *escaped = g_uri_escape_string(device, ":@", FALSE);
    return g_strdup_printf("merlinfs,%s,%s,", escaped, kind);
}

void device_file_free(DeviceFile *file)
{
    fd_close(&file->lock);
    json_decref(file->content);
    g_free(file->path);
    g_free(file);
}

/* The file is locked before others can open it, and before it has the content that makes it count.
 * That content repeats the file's name, so that a link to it does not count. */
DeviceFile *device_file_add(const Workspace *ws, const char *device, const char *kind,
                            Json *content, GError **error)
{
    g_autofree char *directory = device_directory(ws);
    g_autofree char *prefix = name_prefix(device, kind);
    g_autofree char *random = g_uuid_string_random();
    g_autofree char *name = g_strconcat(prefix, random, NULL);
    g_autoptr(DeviceFile) file = g_new(DeviceFile, 1);
    *file = (DeviceFile){.path = path_join(directory, name),
                         .content = content,
                         .user = geteuid(),
                         .is_alive = true,
                         .lock = -1};
    if (!device_directory_prepare(ws, error))
        return NULL;
    json_set_text(content, "file", name);
    g_autoptr(GString) text = g_string_new(NULL);
    json_append(text, content, JSON_COMPACT);
    file->lock = open(file->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file->lock >= 0 && fd_lock(file->lock, F_WRLCK, 0, 1, false) &&
        fd_write(file->lock, text->str, text->len) && fchmod(file->lock, 0644) == 0)
        return g_steal_pointer(&file);
    fail_errno(error, "cannot write in %s (MERLINFS_LOCKS names another directory)", directory);
    if (file->lock >= 0)
        unlink(file->path);
    return NULL;
}

DeviceFile *device_file_read(const char *path)
{
    g_auto(Fd) fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (fd < 0) {
        fd_exit_if_exhausted();
        return NULL;
    }
    struct stat info;
    if (fstat(fd, &info) != 0 || !S_ISREG(info.st_mode) || info.st_mode & OTHERS_WRITE)
        return NULL;
    char text[CONTENT_LIMIT];
    ssize_t size = read(fd, text, sizeof text);
    g_autoptr(Json) content = size > 0 ? json_loadb(text, (size_t)size, 0, NULL) : NULL;
    g_autofree char *name = g_path_get_basename(path);
    if (!streq(json_get_text(content, "file"), name))
        return NULL;
    DeviceFile *file = g_new(DeviceFile, 1);
    *file = (DeviceFile){.path = g_strdup(path),
                         .content = g_steal_pointer(&content),
                         .user = info.st_uid,
                         .made = file_nanoseconds(info.st_ctim),
                         .is_alive = fd_is_locked(fd, 0, 1),
                         .lock = -1};
    return file;
}

static int compare_ages(const void *a, const void *b)
{
    const DeviceFile *one = *(DeviceFile *const *)a, *other = *(DeviceFile *const *)b;
    if (one->made != other->made)
        return one->made < other->made ? -1 : 1;
    return strcmp(one->path, other->path);
}

GPtrArray *device_files(const Workspace *ws, const char *device, const char *kind)
{
    g_autofree char *directory = device_directory(ws);
    g_autofree char *prefix = name_prefix(device, kind);
    g_autoptr(List) names = directory_list(directory, "");
    GPtrArray *files = g_ptr_array_new_with_free_func((GDestroyNotify)device_file_free);
    FOR_EACH (const char, name, names) {
        if (!g_str_has_prefix(name, prefix))
            continue;
        g_autofree char *path = path_join(directory, name);
        DeviceFile *file = device_file_read(path);
        if (file)
            g_ptr_array_add(files, file);
    }
    g_ptr_array_sort(files, compare_ages);
    return files;
}

bool device_file_remove(const DeviceFile *file)
{
    return unlink(file->path) == 0 || errno == ENOENT;
}

void device_file_withdraw(DeviceFile **file)
{
    if (*file)
        device_file_remove(*file);
    g_clear_pointer(file, device_file_free);
}

char *device_file_text(const DeviceFile *file, const char *key)
{
    const char *text = file ? json_get_text(file->content, key) : NULL;
    return text_one_line(text ? text : "", 300);
}

char *device_file_user(const DeviceFile *file)
{
    struct passwd entry, *found = NULL;
    char strings[4096];
    getpwuid_r(file->user, &entry, strings, sizeof strings, &found);
    return found ? g_strdup(found->pw_name) : g_strdup_printf("user %u", file->user);
}
