#include "core/runner/scheduler.h"

#define UNLIMITED (1LL << 40)

typedef struct {
    int64_t held;
    int64_t reserved;
    JobId holder;
    JobId reserver;
} Use;

typedef struct {
    const Capacity *capacity;
    GHashTable *uses; /* by name */
    int expected;
} Pass;

static int64_t total(const Pass *pass, const char *name)
{
    return streq(name, NEED_CPU)      ? pass->capacity->slots
           : streq(name, NEED_MEMORY) ? pass->capacity->memory_mib
                                      : UNLIMITED;
}

/* More than there is means all there is, so that a large job runs alone rather than never. */
static int64_t amount(const Pass *pass, const Json *needs, const char *name)
{
    int64_t asked = json_get_int(needs, name);
    return asked == NEED_ALL ? total(pass, name) : MIN(asked, total(pass, name));
}

static Use *use_of(Pass *pass, const char *name)
{
    Use *use = g_hash_table_lookup(pass->uses, name);
    if (!use)
        g_hash_table_insert(pass->uses, g_strdup(name), use = g_new0(Use, 1));
    return use;
}

static void count_held(Pass *pass, Claim *claim, Json *needs, const Json *except)
{
    const char *name = NULL;
    Json *unused = NULL;
    json_object_foreach (needs, name, unused) {
        Use *use = use_of(pass, name);
        use->held += json_object_get(except, name) ? 0 : amount(pass, needs, name);
        use->holder = use->holder ? use->holder : claim->job;
    }
}

/* The first of its wants, in the order of resources, that the claim cannot have. */
static const char *first_lack(Pass *pass, Claim *claim)
{
    const char *name = NULL, *lack = NULL;
    Json *unused = NULL;
    json_object_foreach (claim->wants, name, unused) {
        const Use *use = use_of(pass, name);
        bool left_for_others = pass->expected == EXPECTS_ANYTHING ||
                               (pass->expected == EXPECTS_CPU && streq(name, NEED_CPU));
        bool fits =
            !left_for_others &&
            use->held + use->reserved + amount(pass, claim->wants, name) <= total(pass, name);
        if (!fits && !json_object_get(claim->holds, name) &&
            (!lack || need_compare(name, lack) < 0))
            lack = name;
    }
    return lack;
}

static void set_aside(Pass *pass, const Claim *claim, const char *name, int64_t share)
{
    Use *use = use_of(pass, name);
    use->reserved += json_object_get(claim->holds, name) ? 0 : share;
    use->reserver = use->reserver ? use->reserver : claim->job;
}

static void reserve(Pass *pass, Claim *claim)
{
    const Use *lacked = use_of(pass, claim->lacks);
    claim->blocker = lacked->holder ? lacked->holder : lacked->reserver;
    const char *name = NULL;
    Json *unused = NULL;
    json_object_foreach (claim->wants, name, unused)
        if (need_compare(name, claim->lacks) <= 0)
            set_aside(pass, claim, name, amount(pass, claim->wants, name));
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

void scheduler_run(GPtrArray *claims, const Capacity *capacity, void (*grant)(Claim *))
{
    g_autoptr(GHashTable) uses = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    Pass pass = {capacity, uses, EXPECTS_NOTHING};
    g_ptr_array_sort(claims, compare_claims);
    FOR_EACH (Claim, claim, claims)
        count_held(&pass, claim, claim->holds, NULL);
    FOR_EACH (Claim, claim, claims) {
        claim->lacks = first_lack(&pass, claim);
        if (claim->lacks) {
            reserve(&pass, claim);
            continue;
        }
        if (claim->wants) {
            count_held(&pass, claim, claim->wants, claim->holds);
            json_decref(claim->holds);
            claim->holds = g_steal_pointer(&claim->wants);
            grant(claim);
        }
        if (claim->bound_for)
            set_aside(&pass, claim, claim->bound_for, UNLIMITED);
        pass.expected = MAX(pass.expected, (int)claim->expects);
    }
}
