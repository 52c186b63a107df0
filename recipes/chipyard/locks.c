#include "recipes/chipyard/locks.h"

#define LOCK_FILE ".merlinfs.lock"

typedef struct {
    int lock;
    const char *name; /* the root follows it */
} Resource;

/* In the order in which they are taken. A resource's index is also its byte of the lock file. */
static const Resource resources[] = {
    {LOCK_WHOLE, "the checkout"},
    {LOCK_VIVADO, "Vivado for"},
    {LOCK_ELABORATION, "the build tools of"},
    {LOCK_CONFIG, "the FireSim settings of"},
};

static char *full_name(const Chipyard *cy, const Resource *resource)
{
    return g_strdup_printf("%s %s", resource->name, cy->root);
}

/* NEED_ALL, NEED_SHARED or 0. */
static int amount_needed(const Resource *resource, int locks)
{
    if (locks & resource->lock)
        return NEED_ALL;
    bool is_checkout = resource->lock == LOCK_WHOLE;
    return is_checkout && locks ? NEED_SHARED : 0;
}

void chipyard_hold(Plan *plan, const Chipyard *cy, int locks)
{
    for (size_t i = 0; i < G_N_ELEMENTS(resources); i++) {
        g_autofree char *name = full_name(cy, &resources[i]);
        int amount = amount_needed(&resources[i], locks);
        if (amount)
            plan_hold(plan, amount, "%s", name);
    }
}

void chipyard_unhold(Plan *plan, const Chipyard *cy, int locks)
{
    for (size_t i = 0; i < G_N_ELEMENTS(resources); i++) {
        g_autofree char *name = full_name(cy, &resources[i]);
        if (locks & resources[i].lock)
            plan_release_one(plan, name);
    }
}

/* Whoever can read the file can hold up every job with a lock on it, so only its writers may. */
static bool open_lock_file(Chipyard *cy, GError **error)
{
    const char *path = chipyard_private_path(cy, LOCK_FILE);
    cy->lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    struct stat info;
    if (cy->lock < 0 || fstat(cy->lock, &info) != 0)
        return fail_errno(error, "cannot lock %s", path);
    mode_t may_write = info.st_mode & (S_IWUSR | S_IWGRP | S_IWOTH);
    mode_t may_read = may_write << 1;
    fchmod(cy->lock, may_write | may_read);
    return true;
}

static short lock_type(int amount)
{
    if (amount == NEED_ALL)
        return F_WRLCK;
    return amount ? F_RDLCK : F_UNLCK;
}

bool chipyard_lock(Step *step, Chipyard *cy, int locks, GError **error)
{
    if (cy->lock < 0) {
        step_fact(step, "chipyard", cy->root);
        if (!open_lock_file(cy, error))
            return false;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(resources); i++) {
        g_autofree char *name = full_name(cy, &resources[i]);
        g_autofree char *waiting = g_strdup_printf("for %s, which another workspace has", name);
        int amount = amount_needed(&resources[i], locks);
        if (!step_lock(cy->lock, lock_type(amount), (off_t)i, waiting, error))
            return false;
        if (!amount)
            step_drop_need(step, name);
    }
    return step_begin(step, error);
}
