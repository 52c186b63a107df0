#include "recipes/chipyard/witness.h"

#include <linux/magic.h>
#include <sys/inotify.h>
#include <sys/vfs.h>

#define NAME_EVENTS (IN_CREATE | IN_DELETE | IN_MOVE | IN_DELETE_SELF | IN_MOVE_SELF)

/* A second change within one tick of the filesystem's clock would leave the same stamp. */
#define FINE_TICK_US 20000
#define COARSE_TICK_US (2 * (int64_t)G_USEC_PER_SEC)

typedef struct {
    ino_t inode;
    struct timespec changed;
} Stamp;

struct Witnesses {
    GHashTable *stamps; /* by path */
    bool doubted;
    enum { NOT_WATCHED, WATCHED, UNWATCHABLE } watch;
    guint64 checked; /* the count of noises when the stamps were last compared */
};

static Stamp read_stamp(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 ? (Stamp){info.st_ino, info.st_ctim} : (Stamp){0};
}

Witnesses *witnesses_new(void)
{
    return g_memdup2(&(Witnesses){g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)},
                     sizeof(Witnesses));
}

void witnesses_free(Witnesses *witnesses)
{
    g_hash_table_unref(witnesses->stamps);
    g_free(witnesses);
}

void witnesses_add(Witnesses *witnesses, const char *path)
{
    if (g_hash_table_contains(witnesses->stamps, path))
        return;
    Stamp stamp = read_stamp(path);
    int64_t age =
        g_get_real_time() - stamp.changed.tv_sec * G_USEC_PER_SEC - stamp.changed.tv_nsec / 1000;
    witnesses->doubted |= age < (stamp.changed.tv_nsec ? FINE_TICK_US : COARSE_TICK_US);
    g_hash_table_insert(witnesses->stamps, g_strdup(path), g_memdup2(&stamp, sizeof stamp));
}

void witnesses_doubt(Witnesses *witnesses)
{
    witnesses->doubted = true;
}

static gboolean has_changed(void *path, void *stamp, void *unused)
{
    Stamp now = read_stamp(path);
    return memcmp(&now, stamp, sizeof now) != 0;
}

/* The kernel queues an event before the call that made the change returns, so silence proves that
 * nothing has changed. That holds only where no other machine can write. */
static Fd listener = -1;

static guint64 count_noises(void)
{
    static guint64 noises = 1;
    _Alignas(struct inotify_event) char events[4096];
    while (read(listener, events, sizeof events) > 0)
        noises++;
    return noises;
}

static bool listen_to(const char *path, uint32_t events)
{
    struct statfs where;
    if (statfs(path, &where) != 0)
        return errno == ENOENT || errno == ENOTDIR;
    bool is_local = where.f_type == EXT4_SUPER_MAGIC || where.f_type == XFS_SUPER_MAGIC ||
                    where.f_type == BTRFS_SUPER_MAGIC || where.f_type == TMPFS_MAGIC ||
                    where.f_type == OVERLAYFS_SUPER_MAGIC;
    return is_local && inotify_add_watch(listener, path, events | IN_MASK_ADD) >= 0;
}

static gboolean cannot_watch(void *path, void *stamp, void *parents)
{
    g_autofree char *parent = g_strdup(path);
    for (char *slash; (slash = strrchr(parent, '/'));) {
        *slash = '\0';
        if (g_hash_table_add(parents, g_strdup(parent)) &&
            !listen_to(*parent ? parent : "/", NAME_EVENTS))
            return TRUE;
    }
    return !listen_to(path, NAME_EVENTS | IN_MODIFY | IN_ATTRIB);
}

static bool watch_all(const Witnesses *witnesses)
{
    g_autoptr(GHashTable) parents = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    if (listener < 0)
        listener = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    return !g_hash_table_find(witnesses->stamps, cannot_watch, parents);
}

/* After a noise the watches are set again, since a directory on the way may be new. */
bool witnesses_agree(Witnesses *witnesses)
{
    guint64 noises = count_noises();
    if (witnesses->doubted)
        return false;
    if (witnesses->watch == WATCHED && witnesses->checked == noises)
        return true;
    /* Only after a quiet spell: while things happen, setting watches costs more than it saves. */
    if (witnesses->watch != UNWATCHABLE)
        witnesses->watch = witnesses->checked != noises ? NOT_WATCHED
                           : watch_all(witnesses)       ? WATCHED
                                                        : UNWATCHABLE;
    witnesses->checked = noises;
    witnesses->doubted = g_hash_table_find(witnesses->stamps, has_changed, NULL) != NULL;
    return !witnesses->doubted;
}
