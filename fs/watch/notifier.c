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

static void raise_event(int top, char action, const char *path)
{
    /* Setting both times would raise ATTRIB instead of MODIFY. */
    static const struct timespec mtime_only[] = {{.tv_nsec = UTIME_OMIT}, {.tv_nsec = UTIME_NOW}};
    if (action == NOTIFY_NEW_FILE)
        open_and_close(top, path, O_CREAT | O_EXCL);
    else if (action == NOTIFY_NEW_DIRECTORY)
        mkdirat(top, path, 0755);
    else if (action == NOTIFY_NEW_LINK)
        (void)!symlinkat(".", top, path);
    else if (action == NOTIFY_REMOVE || action == NOTIFY_REMOVE_DIRECTORY)
        unlinkat(top, path, action == NOTIFY_REMOVE ? 0 : AT_REMOVEDIR);
    else if (utimensat(top, path, mtime_only, AT_SYMLINK_NOFOLLOW) == 0 && action == NOTIFY_CHANGE)
        open_and_close(top, path, 0);
}

typedef struct {
    const char *mount_point;
    Fd fd;
    int64_t made;
} Copy;

static int copy_in_namespace(void *data)
{
    Copy *copy = data;
    mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL); /* or our look at it would count as use */
    copy->fd = open_tree(AT_FDCWD, copy->mount_point, OPEN_TREE_CLONE);
    return 0;
}

/* Using a private copy of the mount does not make `umount` fail. An ordinary user can make one only
 * in namespaces of their own; a child enters those, since they hold on to every mount. */
static bool make_copy(Copy *copy)
{
    static max_align_t stack[4096];
    int shared = CLONE_VM | CLONE_FILES | CLONE_VFORK;
    int own = CLONE_NEWNS | (geteuid() ? CLONE_NEWUSER : 0);
    clone(copy_in_namespace, stack + G_N_ELEMENTS(stack), shared | own | SIGCHLD, copy);
    copy->made = g_get_monotonic_time();
    return copy->fd >= 0;
}

/* It keeps the filesystem alive after an unmount, so it is kept only within a burst. */
static bool is_worth_keeping(const Copy *copy)
{
    return g_get_monotonic_time() - copy->made < OLDEST_COPY_US &&
           poll(&(struct pollfd){STDIN_FILENO, POLLIN}, 1, KEEP_COPY_MS) > 0;
}

bool notifier_serve(const char *mount_point, const char *device)
{
    prctl(PR_SET_NAME, "merlinfs-notify");
    (void)signal(SIGCHLD, SIG_IGN);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    static char batch[NOTIFIER_BATCH_BYTES + 1];
    Copy copy = {mount_point, -1};
    bool can_copy = true;
    for (ssize_t size; (size = read(STDIN_FILENO, batch, NOTIFIER_BATCH_BYTES)) > 0;) {
        can_copy = can_copy && (copy.fd >= 0 || make_copy(&copy));
        Fd top = can_copy ? dup(copy.fd) : open(mount_point, O_PATH);
        g_autofree char *found = notifier_device(top, "");
        for (const char *item = batch; streq(found, device) && item < batch + size;
             item += strlen(item) + 1)
            raise_event(top, item[0], item + 1);
        fd_close(&top);
        if (write(STDIN_FILENO, "", 1) != 1)
            break;
        if (can_copy && !is_worth_keeping(&copy))
            fd_close(&copy.fd);
    }
    return true;
}
