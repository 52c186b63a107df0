#include "fs/worker/opening.h"

#include "core/base/files.h"
#include "core/base/proc_stat.h"
#include "fs/worker/process.h"

#include <time.h>

static int64_t ticks_since_boot(void)
{
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return file_nanoseconds(now) / (1000000000 / sysconf(_SC_CLK_TCK));
}

Opening opening_now(pid_t thread, ino_t inode, int64_t access_time)
{
    return (Opening){
        .inode = inode,
        .access_time = access_time,
        .opener = process_of_thread(thread),
        .opened = ticks_since_boot(),
    };
}

/* Takes the attributes that the kernel has cached, since the file's filesystem may have stalled. */
static bool leads_to(const char *descriptor, const Opening *opening)
{
    struct statx info;
    if (statx(AT_FDCWD, descriptor, AT_STATX_DONT_SYNC, STATX_INO | STATX_ATIME, &info) != 0)
        return false;
    if (info.stx_ino != opening->inode)
        return false;
    struct timespec accessed = {.tv_sec = info.stx_atime.tv_sec, .tv_nsec = info.stx_atime.tv_nsec};
    return !opening->access_time || file_nanoseconds(accessed) == opening->access_time;
}

static bool holds(pid_t pid, const Opening *opening)
{
    g_autofree char *directory = g_strdup_printf("/proc/%d/fd", pid);
    g_autoptr(List) numbers = directory_read(directory, SIZE_MAX);
    FOR_EACH (const char, number, numbers) {
        g_autofree char *descriptor = path_join(directory, number);
        if (leads_to(descriptor, opening))
            return true;
    }
    return false;
}

static bool hides_its_descriptors(pid_t pid)
{
    if (!pid)
        return true;
    g_autofree char *directory = g_strdup_printf("/proc/%d/fd", pid);
    return access(directory, R_OK) != 0 && errno != ENOENT;
}

static bool began_after(pid_t pid, const Opening *opening)
{
    ProcStat process;
    return proc_stat_read(pid, &process) && process.started >= opening->opened;
}

/* Only a process that began after the open can have inherited the descriptor. */
static bool is_inherited(const Opening *opening)
{
    g_autoptr(List) names = directory_read("/proc", SIZE_MAX);
    FOR_EACH (const char, name, names) {
        pid_t pid = (pid_t)g_ascii_strtoll(name, NULL, 10);
        if (pid && began_after(pid, opening) && holds(pid, opening))
            return true;
    }
    return false;
}

bool opening_is_held(const Opening *opening, pid_t closer)
{
    if (hides_its_descriptors(opening->opener))
        return true;
    return holds(closer, opening) || holds(opening->opener, opening) || is_inherited(opening);
}
