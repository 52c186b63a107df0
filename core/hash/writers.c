#include "core/hash/writers.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <signal.h>
#include <sys/vfs.h>

#define BCACHEFS_MAGIC 0xca451a4e
#define ZFS_MAGIC 0x2fc12fc1

typedef enum {
    LEASE_TELLS_ALL,
    LEASE_MISSES_SOME, /* it may be granted although there is a writer */
    LEASE_TELLS_NOTHING
} Lease;

typedef struct {
    uint32_t magic;
    Lease lease;
    bool has_true_times;
    bool is_read_only;
} Filesystem;

static const Filesystem filesystems[] = {
    {EXT4_SUPER_MAGIC, .has_true_times = true},
    {XFS_SUPER_MAGIC, .has_true_times = true},
    {BTRFS_SUPER_MAGIC, .has_true_times = true},
    {F2FS_SUPER_MAGIC, .has_true_times = true},
    {BCACHEFS_MAGIC, .has_true_times = true},
    {ZFS_MAGIC, .has_true_times = true},
    {SQUASHFS_MAGIC, .has_true_times = true, .is_read_only = true},
    {EROFS_SUPER_MAGIC_V1, .has_true_times = true, .is_read_only = true},
    /* A mapping holds the file of the layer below, not the one that is leased. */
    {OVERLAYFS_SUPER_MAGIC, .has_true_times = true, .lease = LEASE_MISSES_SOME},
    /* Its client judges its own copy of a file by these times, so reading would tell no more. It
     * refuses a lease unless the server has delegated the file. */
    {NFS_SUPER_MAGIC, .has_true_times = true, .lease = LEASE_TELLS_NOTHING},
    {TMPFS_MAGIC},
    {RAMFS_MAGIC},
    {FUSE_SUPER_MAGIC, .lease = LEASE_MISSES_SOME},
    {0, .lease = LEASE_TELLS_NOTHING},
};

/* The table's last row stands for every other filesystem. */
static const Filesystem *filesystem_of(const struct statfs *info)
{
    const Filesystem *row = filesystems;
    while (row->magic && row->magic != (uint32_t)info->f_type)
        row++;
    return row;
}

/* Gives 0, EAGAIN if the file has a writer, or another errno: only its owner may ask. */
static int try_lease(int fd)
{
    /* A writer that comes meanwhile signals us. SIGIO would be fatal, and SIGURG is ignored. */
    if (fcntl(fd, F_SETSIG, SIGURG) != 0 || fcntl(fd, F_SETLEASE, F_RDLCK) != 0)
        return errno;
    fcntl(fd, F_SETLEASE, F_UNLCK);
    return 0;
}

/* Leaves every page clean, so that any writer's next write sets the times. */
static bool finish_writes(int fd)
{
    lseek(fd, 0, SEEK_DATA); /* takes the inode's lock, and so waits for a write() under way */
    return lseek(fd, 0, SEEK_SET) == 0 && fdatasync(fd) == 0;
}

Writes writers_check(int fd)
{
    struct statfs info;
    if (fstatfs(fd, &info) != 0)
        return WRITES_MAY_HIDE;
    const Filesystem *filesystem = filesystem_of(&info);
    if (filesystem->is_read_only)
        return WRITES_WILL_SHOW;
    int refusal = filesystem->lease == LEASE_TELLS_NOTHING ? ENOTSUP : try_lease(fd);
    if (refusal == EAGAIN)
        return WRITES_ARE_ONGOING;
    if (!filesystem->has_true_times)
        return WRITES_MAY_HIDE;
    bool has_no_writer = !refusal && filesystem->lease == LEASE_TELLS_ALL;
    return has_no_writer || finish_writes(fd) ? WRITES_WILL_SHOW : WRITES_MAY_HIDE;
}

bool writers_will_show(const char *path)
{
    struct statfs info;
    return statfs(path, &info) == 0 && filesystem_of(&info)->has_true_times;
}
