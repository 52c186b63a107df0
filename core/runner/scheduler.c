#include "core/runner/scheduler.h"

#define UNLIMITED (1LL << 40) /* how much there is of a resource that any number may share */

/* One resource, as the claims that have been looked at leave it. */
typedef struct {
    int64_t total;
    int64_t held;
    int64_t reserved; /* for claims that wait */
    JobId first_holder;
    JobId first_reserver;
} Resource;

typedef struct {
    const Capacity *capacity;
    GHashTable *resources; /* by name */
    Expectation expected;  /* the most that an earlier claim expects */
} Pass;

static int64_t total_of(const Capacity *capacity, const char *name)
{
    if (streq(name, NEED_CPU))
        return capacity->slots;
    if (streq(name, NEED_MEMORY))
        return capacity->memory_mib;
    return UNLIMITED;
}

static Resource *resource_named(Pass *pass, const char *name)
{
    Resource *resource = g_hash_table_lookup(pass->resources, name);
    if (!resource) {
        resource = g_new0(Resource, 1);
        resource->total = total_of(pass->capacity, name);
        g_hash_table_insert(pass->resources, g_strdup(name), resource);
    }
    return resource;
}

/* More than there is means all there is, so that a large job runs alone rather than never. */
static int64_t share_of(const Resource *resource, const Need *need)
{
    if (need->amount == NEED_ALL)
        return resource->total;
    return MIN(need->amount, resource->total);
}

static void count_as_held(Pass *pass, const Claim *claim, const Need *need)
{
    Resource *resource = resource_named(pass, need->name);
    resource->held += share_of(resource, need);
    if (!resource->first_holder)
        resource->first_holder = claim->job;
}

static bool is_available(Pass *pass, const Need *need)
{
    if (pass->expected == EXPECTS_ANYTHING)
        return false;
    if (pass->expected == EXPECTS_CPU && streq(need->name, NEED_CPU))
        return false;
    const Resource *resource = resource_named(pass, need->name);
    return resource->held + resource->reserved + share_of(resource, need) <= resource->total;
}

/* The first of its wants, in the order of resources, that the claim cannot have; or NULL. */
static const char *first_lack(Pass *pass, const Claim *claim)
{
    FOR_EACH (const Need, need, claim->wants)
        if (!needs_find(claim->holds, need->name) && !is_available(pass, need))
            return need->name;
    return NULL;
}

static void reserve(Pass *pass, const Claim *claim, const char *name, int64_t share)
{
    Resource *resource = resource_named(pass, name);
    if (!needs_find(claim->holds, name))
        resource->reserved += share;
    if (!resource->first_reserver)
        resource->first_reserver = claim->job;
}

static void make_wait(Pass *pass, Claim *claim)
{
    const Resource *lacked = resource_named(pass, claim->lacks);
    claim->blocker = lacked->first_holder ? lacked->first_holder : lacked->first_reserver;
    FOR_EACH (const Need, need, claim->wants) {
        const Resource *resource = resource_named(pass, need->name);
        reserve(pass, claim, need->name, share_of(resource, need));
        if (resource == lacked)
            break;
    }
}

static void grant(Pass *pass, Claim *claim)
{
    FOR_EACH (const Need, need, claim->wants)
        if (!needs_find(claim->holds, need->name))
            count_as_held(pass, claim, need);
    needs_free(claim->holds);
    claim->holds = g_steal_pointer(&claim->wants);
}

/* Gives true if the claim gets what it was waiting for. */
static bool serve(Pass *pass, Claim *claim)
{
    claim->lacks = first_lack(pass, claim);
    if (claim->lacks) {
        make_wait(pass, claim);
        return false;
    }
    bool was_waiting = claim->wants != NULL;
    if (was_waiting)
        grant(pass, claim);
    if (claim->next_device)
        reserve(pass, claim, claim->next_device, UNLIMITED);
    pass->expected = MAX(pass->expected, claim->expects);
    return was_waiting;
}

static void count_holds(Pass *pass, const Claim *claim)
{
    FOR_EACH (const Need, need, claim->holds)
        count_as_held(pass, claim, need);
}

int claim_compare(const Claim *a, const Claim *b)
{
    if (a->priority != b->priority)
        return a->priority < b->priority ? 1 : -1;
    return (a->job > b->job) - (a->job < b->job);
}

static int compare_claims(const void *a, const void *b)
{
    return claim_compare(*(Claim *const *)a, *(Claim *const *)b);
}

GPtrArray *scheduler_pass(GPtrArray *claims, const Capacity *capacity)
{
    g_autoptr(GHashTable) resources =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    Pass pass = {.capacity = capacity, .resources = resources, .expected = EXPECTS_NOTHING};
    g_ptr_array_sort(claims, compare_claims);
    FOR_EACH (const Claim, claim, claims)
        count_holds(&pass, claim);
    GPtrArray *granted = g_ptr_array_new();
    FOR_EACH (Claim, claim, claims)
        if (serve(&pass, claim))
            g_ptr_array_add(granted, claim);
    return granted;
}
