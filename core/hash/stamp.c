#include "core/hash/stamp.h"

#include <sys/sysmacros.h>
#include <time.h>

#define SECOND_NS 1000000000LL
#define COARSEST_TICK_NS (2 * SECOND_NS)

FileStamp stamp_of_stat(const struct stat *info)
{
    return (FileStamp){.device = info->st_dev,
                       .inode = info->st_ino,
                       .size = info->st_size,
                       .modified = file_nanoseconds(info->st_mtim),
                       .changed = file_nanoseconds(info->st_ctim)};
}

static int64_t nanoseconds_of(struct statx_timestamp time)
{
    return file_nanoseconds((struct timespec){.tv_sec = time.tv_sec, .tv_nsec = time.tv_nsec});
}

bool stamp_read(const char *path, FileStamp *stamp)
{
    struct statx info;
    if (statx(AT_FDCWD, path, AT_STATX_FORCE_SYNC, STATX_BASIC_STATS, &info) != 0)
        return false;
    *stamp = (FileStamp){.device = makedev(info.stx_dev_major, info.stx_dev_minor),
                         .inode = info.stx_ino,
                         .size = (int64_t)info.stx_size,
                         .modified = nanoseconds_of(info.stx_mtime),
                         .changed = nanoseconds_of(info.stx_ctime)};
    return true;
}

bool stamps_are_equal(const FileStamp *a, const FileStamp *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

int64_t stamp_clock(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    return file_nanoseconds(now);
}

static bool is_whole_seconds(int64_t time)
{
    return time % SECOND_NS == 0;
}

bool stamp_is_older(const FileStamp *stamp, int64_t time)
{
    /* A filesystem that keeps no fractions of a second has rounded the time down. */
    int64_t uncertainty = is_whole_seconds(stamp->changed) ? COARSEST_TICK_NS : 0;
    return stamp->changed + uncertainty < time;
}

bool stamp_backdate(const char *path, FileStamp *stamp)
{
    int64_t time = stamp_clock() - 1000;
    struct timespec times[] = {{.tv_nsec = UTIME_OMIT},
                               {.tv_sec = time / SECOND_NS, .tv_nsec = time % SECOND_NS}};
    if (utimensat(AT_FDCWD, path, times, 0) != 0 || !stamp_read(path, stamp))
        return false;
    return !is_whole_seconds(stamp->modified);
}
