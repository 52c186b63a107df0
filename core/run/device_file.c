#include "core/run/device_file.h"

#include "core/base/text.h"

#define CONTENT_LIMIT 8192
#define LOCK_TRIES 1000

char *device_directory(const Workspace *ws)
{
    g_autofree char *named = workspace_getenv(ws, "MERLINFS_LOCKS");
    return g_canonicalize_filename(named ? named : "/run/lock/merlinfs", ws->root);
}

char *device_path(const Workspace *ws, const char *name)
{
    g_autofree char *directory = device_directory(ws);
    g_autofree char *escaped = g_uri_escape_string(name, ":@", TRUE);
    return g_strdup_printf("%s/%s.device", directory, escaped);
}

/* O_CREAT on another user's file is refused in a sticky directory, hence the two opens. */
static int open_or_create(const char *path, int flags)
{
    g_autofree char *directory = g_path_get_dirname(path);
    if (!file_exists(directory) && directory_make(directory, NULL))
        chmod(directory, 01777);
    int fd = open(path, flags | O_CREAT | O_EXCL, 0666);
    if (fd >= 0)
        fchmod(fd, 0666);
    return fd >= 0 || errno != EEXIST ? fd : open(path, flags);
}

int device_file_open(const char *path, bool create, GError **error)
{
    int flags = O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;
    g_auto(Fd) fd = create ? open_or_create(path, flags | O_RDWR) : open(path, flags | O_RDONLY);
    struct stat info;
    if (fd < 0 || fstat(fd, &info) != 0)
        fail_errno(error, "cannot open %s (MERLINFS_LOCKS names another directory)", path);
    else if (!S_ISREG(info.st_mode) || info.st_nlink != 1)
        fail(error, EPERM, "%s is not a plain file; remove it", path);
    else
        return g_steal_fd(&fd);
    return -1;
}

Json *device_file_read(int fd)
{
    char text[CONTENT_LIMIT];
    ssize_t size = pread(fd, text, sizeof text, 0);
    g_autoptr(Json) content =
        size > 0 ? json_loadb(text, (size_t)size, JSON_DISABLE_EOF_CHECK, NULL) : NULL;
    int64_t expires = text_parse_time(json_get_text(json_object_get(content, "lease"), "expires"));
    if (expires && expires <= g_get_real_time())
        json_object_del(content, "lease");
    return json_is_object(content) ? g_steal_pointer(&content) : json_object();
}

/* It is held for microseconds. Waiting without limit would let another user freeze our mount. */
Json *device_file_begin(int fd, GError **error)
{
    for (int tries = 0; tries < LOCK_TRIES; tries++) {
        if (fd_lock(fd, F_WRLCK, CONTENT_BYTE, 1, false))
            return device_file_read(fd);
        g_usleep(1000);
    }
    fail(error, EBUSY, "another process keeps the device's file locked; try again");
    return NULL;
}

bool device_file_commit(int fd, Json *content, GError **error)
{
    g_autoptr(Json) owned = content;
    g_autoptr(GString) text = g_string_new(NULL);
    if (owned)
        json_append(text, owned, JSON_COMPACT);
    bool ok = !owned ||
              (pwrite(fd, text->str, text->len, 0) == (ssize_t)text->len &&
               ftruncate(fd, (off_t)text->len) == 0) ||
              fail_errno(error, "cannot write the device's file");
    fd_lock(fd, F_UNLCK, CONTENT_BYTE, 1, false);
    return ok;
}

char *device_file_text(const Json *object, const char *key)
{
    return text_one_line(json_get_text(object, key) ? json_get_text(object, key) : "", 300);
}
