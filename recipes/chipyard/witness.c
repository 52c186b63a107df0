#include "recipes/chipyard/witness.h"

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

bool witnesses_agree(const Witnesses *witnesses)
{
    return !witnesses->doubted && !g_hash_table_find(witnesses->stamps, has_changed, NULL);
}
