#include "core/store/cache_files.h"

#include "core/plan/step.h"

#include <sys/mman.h>

#define LAYOUT "v1"
#define LOCK_BYTE 1 /* of the file `counts` */
#define PRIVATE 0700

char *cache_path(const Workspace *ws, const char *part, const char *name)
{
    g_autofree char *directory = workspace_cache_dir(ws);
    return path_join(directory, LAYOUT, part, name);
}

static bool belongs_to_the_cache(const char *name)
{
    return g_strv_contains(WORDS(LAYOUT, "stamps", "ray", "directories.lock"), name);
}

static bool is_open_to_others(const struct stat *info)
{
    return info->st_uid == geteuid() && info->st_mode & (S_IRWXG | S_IRWXO);
}

/* The user may have named a directory that has other uses, which must then stay as it is. */
static void close_unless_shared(const char *top)
{
    struct stat info;
    if (stat(top, &info) != 0 || !is_open_to_others(&info) || info.st_mode & S_ISVTX)
        return;
    if (directory_holds_only(top, belongs_to_the_cache))
        chmod(top, PRIVATE);
}

bool cache_open(const Workspace *ws, GError **error)
{
    g_autofree char *top = workspace_cache_dir(ws);
    g_autofree char *own = path_join(top, LAYOUT);
    struct stat info;
    if (g_mkdir_with_parents(own, PRIVATE) != 0 || stat(own, &info) != 0)
        return fail_errno(error, "cannot create %s", own);
    if (info.st_uid != geteuid())
        return fail(error, EPERM, "%s is another user's; set MERLINFS_CACHE to one of your own",
                    own);
    if (is_open_to_others(&info) && chmod(own, PRIVATE) != 0)
        return fail_errno(error, "cannot make %s private", own);
    close_unless_shared(top);
    return true;
}

int cache_open_file(const Workspace *ws, const char *part)
{
    g_autofree char *path = cache_path(ws, part, NULL);
    return cache_open(ws, NULL) ? open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600) : -1;
}

CacheCounts cache_read_counts(int counts)
{
    CacheCounts read;
    return pread(counts, &read, sizeof read, 0) == sizeof read ? read : (CacheCounts){0};
}

/* The additions are atomic rather than under a lock, which a stopped process could hold for ever.
 */
void cache_add_counts(int counts, CacheCounts more)
{
    if (posix_fallocate(counts, 0, sizeof(CacheCounts)) != 0)
        return;
    CacheCounts *shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED, counts, 0);
    if (shared == MAP_FAILED)
        return;
    __atomic_add_fetch(&shared->hits, more.hits, __ATOMIC_RELAXED);
    __atomic_add_fetch(&shared->misses, more.misses, __ATOMIC_RELAXED);
    __atomic_add_fetch(&shared->saved_ms, more.saved_ms, __ATOMIC_RELAXED);
    __atomic_add_fetch(&shared->bytes, more.bytes, __ATOMIC_RELAXED);
    munmap(shared, sizeof *shared);
}

bool cache_lock(int counts, short type, bool wait)
{
    return fd_lock(counts, type, LOCK_BYTE, 1, wait);
}

int cache_lock_in_step(const Workspace *ws, short type, GError **error)
{
    if (!cache_open(ws, error))
        return -1;
    g_auto(Fd) counts = cache_open_file(ws, "counts");
    if (counts < 0) {
        error_set_errno(error, "cannot lock the cache");
        return -1;
    }
    if (!step_lock(counts, type, LOCK_BYTE, "for another process that is writing the cache", error))
        return -1;
    return g_steal_fd(&counts);
}
