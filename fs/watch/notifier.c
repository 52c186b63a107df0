#include "fs/watch/notifier.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#define KEEP_COPY_MS 30
#define OLDEST_COPY_US 500000

char *notifier_device(int directory, const char *path)
{
    struct statx info;
    if (statx(directory, path, AT_EMPTY_PATH | AT_STATX_DONT_SYNC, 0, &info) != 0)
        return NULL;
    return g_strdup_printf("%u:%u", info.stx_dev_major, info.stx_dev_minor);
}

static void open_and_close(int top, const char *path, int flags)
{
    G_GNUC_UNUSED g_auto(Fd) fd = openat(top, path, O_WRONLY | O_NOFOLLOW | flags, 0444);
}

static bool set_modification_time(int top, const char *path)
{
    /* Setting both times would raise ATTRIB instead of MODIFY. */
    static const struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, {.tv_nsec = UTIME_NOW}};
    return utimensat(top, path, times, AT_SYMLINK_NOFOLLOW) == 0;
}

static void raise_event(int top, char action, const char *path)
{
    switch (action) {
    case NOTIFY_NEW_FILE:
        open_and_close(top, path, O_CREAT | O_EXCL);
        break;
    case NOTIFY_NEW_DIRECTORY:
        mkdirat(top, path, 0755);
        break;
    case NOTIFY_NEW_LINK:
        (void)!symlinkat(".", top, path);
        break;
    case NOTIFY_REMOVE:
        unlinkat(top, path, 0);
        break;
    case NOTIFY_REMOVE_DIRECTORY:
        unlinkat(top, path, AT_REMOVEDIR);
        break;
    case NOTIFY_CHANGE:
        if (set_modification_time(top, path))
            open_and_close(top, path, 0);
        break;
    case NOTIFY_GROW:
        set_modification_time(top, path);
        break;
    }
}

/* A private copy of the mount. Working in that, the notifier does not make `umount` fail. */
typedef struct {
    const char *mount_point;
    Fd fd; /* -1 while there is none */
    int64_t made;
    bool is_unavailable; /* as where users may not make namespaces */
} MountCopy;

static int copy_in_namespace(void *data)
{
    MountCopy *copy = data;
    /* While mounts are shared with the old namespace, a use of ours makes that one busy too. */
    mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL);
    copy->fd = open_tree(AT_FDCWD, copy->mount_point, OPEN_TREE_CLONE);
    return 0;
}

/* An ordinary user can make a copy only in namespaces of their own. A short-lived child enters
 * those, since they hold on to every mount of the machine. */
static void make_copy(MountCopy *copy)
{
    static max_align_t stack[4096];
    int shared = CLONE_VM | CLONE_FILES | CLONE_VFORK;
    int own = CLONE_NEWNS | (geteuid() ? CLONE_NEWUSER : 0);
    clone(copy_in_namespace, stack + G_N_ELEMENTS(stack), shared | own | SIGCHLD, copy);
    copy->made = g_get_monotonic_time();
    copy->is_unavailable = copy->fd < 0;
}

/* A copy keeps the filesystem alive after an unmount, so it is kept only within a burst. */
static bool is_worth_keeping(const MountCopy *copy)
{
    if (g_get_monotonic_time() - copy->made >= OLDEST_COPY_US)
        return false;
    struct pollfd next_batch = {.fd = STDIN_FILENO, .events = POLLIN};
    return poll(&next_batch, 1, KEEP_COPY_MS) > 0;
}

static int open_top(MountCopy *copy)
{
    if (copy->fd < 0 && !copy->is_unavailable)
        make_copy(copy);
    return copy->is_unavailable ? open(copy->mount_point, O_PATH) : dup(copy->fd);
}

static void raise_batch(MountCopy *copy, const char *device, const char *batch, size_t size)
{
    g_auto(Fd) top = open_top(copy);
    g_autofree char *found = notifier_device(top, "");
    if (!streq(found, device))
        return;
    for (const char *item = batch; item < batch + size; item += strlen(item) + 1)
        raise_event(top, item[0], item + 1);
}

bool notifier_serve(const char *mount_point, const char *device)
{
    prctl(PR_SET_NAME, "merlinfs-notify");
    (void)signal(SIGCHLD, SIG_IGN);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    static char batch[NOTIFIER_BATCH_BYTES + 1];
    MountCopy copy = {.mount_point = mount_point, .fd = -1};
    for (ssize_t size; (size = read(STDIN_FILENO, batch, NOTIFIER_BATCH_BYTES)) > 0;) {
        raise_batch(&copy, device, batch, (size_t)size);
        if (write(STDIN_FILENO, "", 1) != 1)
            break;
        if (copy.fd >= 0 && !is_worth_keeping(&copy))
            fd_close(&copy.fd);
    }
    return true;
}
