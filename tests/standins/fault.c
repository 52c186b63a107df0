/* Preloaded, makes the Nth change to the disk kill its process or find the disk full.
 *
 * $FAULT is `kill N`, `fail N` (that change only) or `full N` (it and all later ones). Changes are
 * counted across processes in the file $FAULT_COUNT, and only below $FAULT_BELOW. With `nfs`, that
 * directory seems to be on NFS instead. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

typedef enum { NO_FAULT, KILL, FAIL_ONCE, STAY_FULL, SEEM_NFS, FAULT_KINDS } FaultKind;

static const char *const kind_names[FAULT_KINDS] = {
    [KILL] = "kill", [FAIL_ONCE] = "fail", [STAY_FULL] = "full", [SEEM_NFS] = "nfs"};

static struct {
    FaultKind kind;
    long at;
    atomic_long *count;
    char below[PATH_MAX];
} fault;

static bool has_prefix(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

__attribute__((constructor)) static void read_environment(void)
{
    const char *plan = getenv("FAULT");
    const char *counter = getenv("FAULT_COUNT");
    const char *below = getenv("FAULT_BELOW");
    if (!plan || !counter || !below || !has_prefix(program_invocation_short_name, "merlinfs"))
        return;
    for (FaultKind kind = KILL; kind < FAULT_KINDS; kind++)
        if (has_prefix(plan, kind_names[kind]))
            fault.kind = kind;
    fault.at = strtol(plan + strcspn(plan, " "), NULL, 10);
    (void)snprintf(fault.below, sizeof fault.below, "%s", below);
    int fd = (int)syscall(SYS_openat, AT_FDCWD, counter, O_RDWR);
    fault.count = mmap(NULL, sizeof *fault.count, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
}

/* Counts a change, and dies if that is its fault. Gives its number, or 0 if it does not count. */
static long count_change(const char *path)
{
    if (!fault.count || !has_prefix(path, fault.below))
        return 0;
    long number = atomic_fetch_add(fault.count, 1) + 1;
    if (fault.kind == KILL && number == fault.at)
        (void)raise(SIGKILL);
    return number;
}

/* Counts a change that needs room on the disk. If it is to find none, this sets errno. */
static bool finds_no_room(const char *path)
{
    long number = count_change(path);
    if (!number)
        return false;
    bool is_full = fault.kind == STAY_FULL ? number >= fault.at : number == fault.at;
    if (is_full)
        errno = ENOSPC;
    return is_full;
}

static bool write_finds_no_room(int fd)
{
    char link[32], path[PATH_MAX] = {0};
    (void)snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    return fault.count && readlink(link, path, sizeof path - 1) > 0 && finds_no_room(path);
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's are reserved names. */
#define REAL(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

ssize_t write(int fd, const void *bytes, size_t size)
{
    return write_finds_no_room(fd) ? -1 : REAL(write)(fd, bytes, size);
}

ssize_t pwrite(int fd, const void *bytes, size_t size, off_t offset)
{
    return write_finds_no_room(fd) ? -1 : REAL(pwrite)(fd, bytes, size, offset);
}

ssize_t sendfile(int to, int from, off_t *offset, size_t size)
{
    return write_finds_no_room(to) ? -1 : REAL(sendfile)(to, from, offset, size);
}

int rename(const char *from, const char *to)
{
    return finds_no_room(to) ? -1 : REAL(rename)(from, to);
}

int renameat2(int from_directory, const char *from, int to_directory, const char *to,
              unsigned flags)
{
    return finds_no_room(to) ? -1 : REAL(renameat2)(from_directory, from, to_directory, to, flags);
}

int link(const char *from, const char *to)
{
    return finds_no_room(to) ? -1 : REAL(link)(from, to);
}

int mkdir(const char *path, mode_t mode)
{
    return access(path, F_OK) != 0 && finds_no_room(path) ? -1 : REAL(mkdir)(path, mode);
}

int statfs(const char *path, struct statfs *system)
{
    int status = REAL(statfs)(path, system);
    if (fault.kind == SEEM_NFS && has_prefix(path, fault.below))
        system->f_type = NFS_SUPER_MAGIC;
    return status;
}

int unlink(const char *path)
{
    if (access(path, F_OK) == 0)
        count_change(path);
    return REAL(unlink)(path);
}

int open(const char *path, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    mode_t mode = flags & O_CREAT ? va_arg(arguments, mode_t) : 0;
    va_end(arguments);
    bool creates = (flags & O_CREAT) && access(path, F_OK) != 0;
    return creates && finds_no_room(path) ? -1 : REAL(open)(path, flags, mode);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
