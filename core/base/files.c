#include "core/base/files.h"

#include "core/base/atomic_file.h"
#include "core/base/text.h"

#include <dirent.h>
#include <ftw.h>
#include <linux/fs.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>

#define VALUE_LIMIT 65536
#define SMALLEST_CLONE (1 << 20) /* cloning waits until the source is on the disk */
#define LEAST_READ 1024
#define WALK_DESCRIPTORS 16

static void (*report_exhaustion)(const char *message);

void fd_on_exhaustion(void (*report)(const char *message))
{
    report_exhaustion = report;
}

void fd_exit_if_exhausted(void)
{
    if (errno != EMFILE && errno != ENFILE)
        return;
    const char *message = errno == EMFILE ? "too many open files; raise the limit with `ulimit -n`"
                                          : "too many open files on this machine; see fs.file-max";
    void (*report)(const char *) = report_exhaustion;
    report_exhaustion = NULL; /* the report may lack a descriptor too */
    if (report)
        report(message);
    else
        (void)fprintf(stderr, "merlinfs: %s\n", message);
    _exit(1);
}

int file_open_to_read(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        fd_exit_if_exhausted();
    return fd;
}

/* A caller that takes no error cannot tell a lack of descriptors from a missing file. */
static int open_for(const char *path, GError **error)
{
    return error ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : file_open_to_read(path);
}

bool path_has_extension(const char *path, const char *extension)
{
    const char *dot = strrchr(path, '.');
    return dot && g_ascii_strcasecmp(dot, extension) == 0;
}

const char *path_below(const char *path, const char *directory)
{
    size_t length = streq(directory, "/") ? 0 : strlen(directory);
    if (strncmp(path, directory, length) != 0)
        return NULL;
    const char *rest = path + length;
    if (*rest == '/')
        return rest + 1;
    return *rest ? NULL : rest;
}

static ssize_t append_read(GString *content, int fd, size_t most)
{
    size_t used = content->len;
    g_string_set_size(content, used + most);
    ssize_t count = read(fd, content->str + used, most);
    g_string_truncate(content, used + (size_t)MAX(count, 0));
    return count;
}

static bool read_all(int fd, const char *path, size_t limit, GString *content, GError **error)
{
    struct stat info;
    if (fd < 0 || fstat(fd, &info) != 0)
        return fail_errno(error, "cannot read %s", path);
    if (!S_ISREG(info.st_mode))
        return fail(error, EINVAL, "%s is not a regular file", path);
    /* One read is enough if it gives the size that fstat() told. Files in /proc tell none. */
    size_t size = (size_t)info.st_size;
    while (size <= limit && content->len <= limit) {
        size_t room = content->len == 0 ? MAX(size, LEAST_READ) : LEAST_READ;
        ssize_t count = append_read(content, fd, room);
        if (count < 0)
            return fail_errno(error, "cannot read %s", path);
        if (count == 0 || content->len == size)
            return true;
    }
    return fail(error, EFBIG, "%s is larger than the limit of %zu bytes", path, limit);
}

GString *file_read(const char *path, size_t limit, GError **error)
{
    g_auto(Fd) fd = open_for(path, error);
    g_autoptr(GString) content = g_string_new(NULL);
    return read_all(fd, path, limit, content, error) ? g_steal_pointer(&content) : NULL;
}

List *file_read_lines(const char *path, size_t limit, GError **error)
{
    g_autoptr(GString) content = file_read(path, limit, error);
    if (!content)
        return NULL;
    if (strlen(content->str) != content->len) {
        fail(error, EINVAL, "%s is binary or UTF-16; save it as UTF-8 text", path);
        return NULL;
    }
    List *lines = list_new();
    for (const char *rest = content->str; *rest;) {
        g_autofree char *line = g_strndup(rest, strcspn(rest, "\r\n"));
        g_ptr_array_add(lines, text_clean_line(line));
        rest += strlen(line);
        if (*rest == '\r')
            rest++;
        if (*rest == '\n')
            rest++;
    }
    return lines;
}

char *file_read_value(const char *path)
{
    GString *content = file_read(path, VALUE_LIMIT, NULL);
    return content ? g_strstrip(g_string_free(content, FALSE)) : NULL;
}

GString *file_read_start(const char *path, size_t size, GError **error)
{
    g_auto(Fd) fd = open_for(path, error);
    g_autoptr(GString) start = g_string_new(NULL);
    g_string_set_size(start, size);
    ssize_t count = fd < 0 ? -1 : pread(fd, start->str, size, 0);
    if (count < 0) {
        error_set_errno(error, "cannot read %s", path);
        return NULL;
    }
    return g_string_truncate(g_steal_pointer(&start), (size_t)count);
}

GString *file_read_end(const char *path, size_t size)
{
    g_auto(Fd) fd = file_open_to_read(path);
    off_t length = lseek(fd, 0, SEEK_END);
    off_t start = MAX(0, length - (off_t)size);
    GString *end = g_string_new(NULL);
    g_string_set_size(end, size);
    ssize_t count = pread(fd, end->str, size, start);
    g_string_truncate(end, (size_t)MAX(0, count));
    if (start > 0) /* the first line may have begun earlier */
        g_string_erase(end, 0, (gssize)strcspn(end->str, "\n"));
    return end;
}

/* Reports errno and leaves no partial file. */
static bool fail_to_write(const char *path, GError **error)
{
    fail_errno(error, "cannot write %s", path);
    unlink(path);
    return false;
}

bool file_create(const char *path, const void *data, size_t size, mode_t mode, GError **error)
{
    g_auto(Fd) fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd < 0)
        return fail_errno(error, "cannot create %s", path);
    return fd_write(fd, data, size) || fail_to_write(path, error);
}

bool file_flush(const char *path, GError **error)
{
    g_auto(Fd) fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || fsync(fd) != 0)
        return fail_errno(error, "cannot write %s", path);
    return true;
}

bool file_replace(const char *path, const char *text, mode_t mode, GError **error)
{
    g_autoptr(GString) content = g_string_new(text);
    return atomic_file_put(path, content, mode, ATOMIC_SYNC_CONTENT | ATOMIC_SYNC_NAME, error);
}

bool fd_copy(int from, int to)
{
    ssize_t count = 0;
    do
        count = TEMP_FAILURE_RETRY(sendfile(to, from, NULL, 1 << 30));
    while (count > 0);
    return count == 0;
}

bool file_copy(const char *from, const char *to, mode_t mode, GError **error)
{
    g_auto(Fd) in = open(from, O_RDONLY | O_CLOEXEC);
    if (in < 0)
        return fail_errno(error, "cannot read %s", from);
    g_auto(Fd) out = open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (out < 0)
        return fail_errno(error, "cannot create %s", to);
    struct stat info;
    if (fstat(in, &info) == 0 && info.st_size >= SMALLEST_CLONE && ioctl(out, FICLONE, in) == 0)
        return true;
    return fd_copy(in, out) || fail_to_write(to, error);
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *walk)
{
    return remove(path) != 0 && errno != ENOENT ? -1 : 0;
}

bool file_remove_tree(const char *path, GError **error)
{
    if (nftw(path, remove_entry, WALK_DESCRIPTORS, FTW_DEPTH | FTW_PHYS) != 0 && errno != ENOENT)
        return fail_errno(error, "cannot remove %s", path);
    return true;
}

bool file_exists(const char *path)
{
    return access(path, F_OK) == 0;
}

bool file_or_link_exists(const char *path)
{
    struct stat info;
    return lstat(path, &info) == 0;
}

bool file_is_program(const char *path)
{
    return access(path, X_OK) == 0 && g_file_test(path, G_FILE_TEST_IS_REGULAR);
}

int64_t file_nanoseconds(struct timespec time)
{
    return (int64_t)((uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec); /* may wrap */
}

int64_t file_size_or_zero(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 ? info.st_size : 0;
}

int64_t file_time(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 ? file_nanoseconds(info.st_mtim) / 1000 : 0;
}

mode_t file_umask(void)
{
    mode_t mask = umask(S_IRWXG | S_IRWXO); /* it can be read only by setting it */
    umask(mask);
    return mask;
}

bool directory_make(const char *path, GError **error)
{
    return g_mkdir_with_parents(path, 0777) == 0 || fail_errno(error, "cannot create %s", path);
}

bool directory_make_parent(const char *path, GError **error)
{
    g_autofree char *parent = g_path_get_dirname(path);
    return directory_make(parent, error);
}

/* Sets errno if the directory cannot be opened. */
static bool read_each(const char *path, bool (*visit)(const char *name, void *data), void *data)
{
    DIR *directory = opendir(path);
    if (!directory)
        return false;
    for (const struct dirent *entry = readdir(directory); entry; entry = readdir(directory)) {
        bool is_dots = streq(entry->d_name, ".") || streq(entry->d_name, "..");
        if (!is_dots && !visit(entry->d_name, data))
            break;
    }
    closedir(directory);
    return true;
}

void directory_each(const char *path, bool (*visit)(const char *name, void *data), void *data)
{
    if (!read_each(path, visit, data))
        fd_exit_if_exhausted();
}

typedef struct {
    List *names;
    size_t most;
} Listing;

static bool add_name(const char *name, void *data)
{
    Listing *listing = data;
    list_add(listing->names, name);
    return listing->names->len <= listing->most;
}

List *directory_read(const char *path, size_t most)
{
    g_autoptr(List) names = list_new();
    if (!read_each(path, add_name, &(Listing){.names = names, .most = most}))
        return NULL;
    if (names->len > most) {
        errno = E2BIG;
        return NULL;
    }
    return g_steal_pointer(&names);
}

List *directory_names(const char *path)
{
    List *names = directory_read(path, SIZE_MAX);
    if (!names) {
        fd_exit_if_exhausted();
        return list_new();
    }
    list_sort(names);
    return names;
}

List *directory_list(const char *path, const char *suffix)
{
    g_autoptr(List) all = directory_read(path, SIZE_MAX);
    if (!all)
        fd_exit_if_exhausted();
    List *names = list_new();
    FOR_EACH (const char, name, all)
        if (name[0] != '.' && g_str_has_suffix(name, suffix))
            g_ptr_array_add(names, g_strndup(name, strlen(name) - strlen(suffix)));
    list_sort(names);
    return names;
}

typedef struct {
    bool (*is_expected)(const char *name);
    bool only_those;
} Check;

static bool check_name(const char *name, void *data)
{
    Check *check = data;
    check->only_those = check->is_expected(name);
    return check->only_those;
}

bool directory_holds_only(const char *path, bool (*is_expected)(const char *name))
{
    Check check = {.is_expected = is_expected, .only_those = true};
    if (read_each(path, check_name, &check))
        return check.only_those;
    fd_exit_if_exhausted();
    return false;
}

bool fd_write(int fd, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = TEMP_FAILURE_RETRY(write(fd, (const char *)data + done, size - done));
        if (count < 0)
            return false;
        done += (size_t)count;
    }
    return true;
}

bool fd_lock(int fd, short type, off_t start, off_t length, bool wait)
{
    struct flock range = {.l_type = type, .l_start = start, .l_len = length};
    return fcntl(fd, wait ? F_OFD_SETLKW : F_OFD_SETLK, &range) == 0;
}

bool fd_is_locked(int fd, off_t start, off_t length)
{
    struct flock range = {.l_type = F_RDLCK, .l_start = start, .l_len = length};
    return fcntl(fd, F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK;
}

int file_lock(const char *path, GError **error)
{
    g_auto(Fd) fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    while (fd < 0 || !fd_lock(fd, F_WRLCK, 0, 1, true)) {
        if (errno != EINTR) {
            fail_errno(error, "cannot lock %s", path);
            return -1;
        }
    }
    return g_steal_fd(&fd);
}
