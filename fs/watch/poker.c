#include "fs/watch/poker.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#define KEEP_COPY_MS 30

char *poker_device(int directory, const char *path)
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

static void poke(int top, char action, const char *path)
{
    /* Setting both times would raise ATTRIB instead of MODIFY. */
    static const struct timespec mtime_only[] = {{.tv_nsec = UTIME_OMIT}, {.tv_nsec = UTIME_NOW}};
    if (action == POKER_NEW_FILE)
        open_and_close(top, path, O_CREAT | O_EXCL);
    else if (action == POKER_NEW_DIRECTORY)
        mkdirat(top, path, 0755);
    else if (action == POKER_NEW_LINK)
        (void)!symlinkat(".", top, path);
    else if (action == POKER_REMOVE || action == POKER_REMOVE_DIRECTORY)
        unlinkat(top, path, action == POKER_REMOVE ? 0 : AT_REMOVEDIR);
    else if (utimensat(top, path, mtime_only, AT_SYMLINK_NOFOLLOW) == 0 && action == POKER_CHANGE)
        open_and_close(top, path, 0);
}

bool poker_serve(const char *mount_point, const char *device)
{
    prctl(PR_SET_NAME, "merlinfs-poker");
    static char batch[POKER_BATCH_BYTES + 1];
    g_auto(Fd) copy = -1;
    for (ssize_t size; (size = read(STDIN_FILENO, batch, POKER_BATCH_BYTES)) > 0;) {
        /* A private copy of the mount, which only root gets, does not make `umount` fail. */
        if (copy < 0)
            copy = open_tree(AT_FDCWD, mount_point, OPEN_TREE_CLONE);
        Fd top = copy < 0 ? open(mount_point, O_PATH) : dup(copy);
        g_autofree char *found = poker_device(top, "");
        for (const char *item = batch; streq(found, device) && item < batch + size;
             item += strlen(item) + 1)
            poke(top, item[0], item + 1);
        fd_close(&top);
        if (write(STDIN_FILENO, "", 1) != 1)
            break;
        if (copy >= 0 && poll(&(struct pollfd){STDIN_FILENO, POLLIN}, 1, KEEP_COPY_MS) <= 0)
            fd_close(&copy);
    }
    return true;
}
