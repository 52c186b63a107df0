#include "core/store/dirlock.h"

#include "core/plan/step.h"

#include <sys/xattr.h>

#define LOCK_NAME ".merlinfs-lock"
#define OPEN_FLAGS (O_WRONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK)
#define NAP_MS 200

struct DirLock {
    Fd directory; /* so that the file is found again if the directory moves */
    Fd file;
};

/* Lets those who may write the directory open the lock's file. If the directory has an access list,
 * its mode does not say who they are, and the file stays closed. */
static void open_to_writers(const DirLock *lock, const char *directory)
{
    struct stat info;
    if (fstat(lock->directory, &info) != 0)
        return;
    bool same_group = fchown(lock->file, info.st_uid, info.st_gid) == 0 ||
                      fchown(lock->file, (uid_t)-1, info.st_gid) == 0;
    bool has_list = getxattr(directory, "system.posix_acl_access", NULL, 0) >= 0;
    mode_t writers = info.st_mode & (S_IWGRP | S_IWOTH);
    if (!has_list && (same_group || writers == (S_IWGRP | S_IWOTH)))
        fchmod(lock->file, 0600 | writers);
}

/* Creates the lock's file or opens the one that is there, which its holder may remove meanwhile. */
static void open_file(DirLock *lock, const char *directory)
{
    do {
        lock->file = openat(lock->directory, LOCK_NAME, OPEN_FLAGS | O_CREAT | O_EXCL, 0600);
        if (lock->file >= 0) {
            open_to_writers(lock, directory);
            return;
        }
        if (errno != EEXIST)
            return;
        lock->file = openat(lock->directory, LOCK_NAME, OPEN_FLAGS);
    } while (lock->file < 0 && errno == ENOENT);
}

/* The lock is not taken yet. On failure its `file` is -1, and errno says why. */
static DirLock *open_lock(const char *directory)
{
    DirLock *lock = g_new(DirLock, 1);
    *lock = (DirLock){.directory = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC), .file = -1};
    if (lock->directory >= 0)
        open_file(lock, directory);
    return lock;
}

/* A lock that is not held, and whose file must therefore stay when it is closed. */
typedef DirLock Unlocked;

static void unlocked_close(Unlocked *lock)
{
    fd_close(&lock->file);
    fd_close(&lock->directory);
    g_free(lock);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Unlocked, unlocked_close)

static bool is_file_at(const DirLock *lock, int directory, const char *path)
{
    struct stat held, there;
    return fstat(lock->file, &held) == 0 &&
           fstatat(directory, path, &there, AT_SYMLINK_NOFOLLOW) == 0 &&
           held.st_dev == there.st_dev && held.st_ino == there.st_ino;
}

bool dirlock_covers(const DirLock *lock, const char *directory)
{
    g_autofree char *path = path_join(directory, LOCK_NAME);
    return lock && is_file_at(lock, AT_FDCWD, path);
}

DirLock *dirlock_try(const char *directory)
{
    g_autoptr(Unlocked) lock = open_lock(directory);
    if (!fd_lock(lock->file, F_WRLCK, 0, 1, false) || !dirlock_covers(lock, directory))
        return NULL;
    return g_steal_pointer(&lock);
}

/* Waits for the removal of a lock's file that is closed to us, although we may write there. */
static bool wait_until_gone(const char *directory, GError **error)
{
    g_autofree char *path = path_join(directory, LOCK_NAME);
    g_autofree char *what =
        g_strdup_printf("for another user's job; if that has died, remove %s", path);
    bool ok = true;
    step_set_waiting(what);
    while (ok && file_exists(path) && access(path, W_OK) != 0)
        ok = step_poll(NULL, 0, NAP_MS, error);
    step_set_waiting(NULL);
    return ok;
}

DirLock *dirlock_take(const char *directory, GError **error)
{
    g_autofree char *what =
        g_strdup_printf("for the directory %s, which another job is writing", directory);
    while (step_check_stop(error) && directory_make(directory, error)) {
        g_autoptr(Unlocked) lock = open_lock(directory);
        int cause = lock->file < 0 ? errno : 0;
        if (cause == EACCES && access(directory, W_OK | X_OK) == 0) {
            if (!wait_until_gone(directory, error))
                return NULL;
        } else if (cause) {
            fail(error, cause, "cannot write in %s: %s", directory, g_strerror(cause));
            return NULL;
        } else if (!step_lock(lock->file, F_WRLCK, 0, what, error)) {
            return NULL;
        } else if (dirlock_covers(lock, directory)) { /* else its last holder has removed it */
            return g_steal_pointer(&lock);
        }
    }
    return NULL;
}

void dirlock_release(DirLock *lock)
{
    if (is_file_at(lock, lock->directory, LOCK_NAME))
        unlinkat(lock->directory, LOCK_NAME, 0);
    unlocked_close(lock);
}
