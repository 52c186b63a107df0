/* Random jobs that take and release resources: nothing is overdrawn, and every job finishes. */
#include "core/runner/scheduler.h"

#define JOBS 30

static const Capacity capacity = {.slots = 3, .memory_mib = 1000};
static const char *const named[] = {NEED_DEVICE "fpga", "the directory a", "the directory b", NULL};

static void schedule(GPtrArray *claims)
{
    g_ptr_array_unref(scheduler_pass(claims, &capacity));
}

static Needs *only(const char *name, int amount)
{
    Needs *needs = needs_new();
    needs_set(needs, name, amount);
    return needs;
}

static void maybe_want(Needs *wants, const char *name, int amount)
{
    if (g_test_rand_bit())
        needs_set(wants, name, g_test_rand_int_range(0, 4) ? amount : NEED_ALL);
}

/* As real jobs do: first what has a name, then on top of that the machine's share. `since` counts
 * the claim's turns. */
static void advance(Claim *claim, GPtrArray *claims)
{
    claim->wants = needs_copy(claim->holds);
    if (claim->since == 0) {
        FOR_EACH_WORD (name, named)
            maybe_want(claim->wants, name, NEED_SHARED);
    } else if (claim->since == 1) {
        maybe_want(claim->wants, NEED_CPU, 1);
        maybe_want(claim->wants, NEED_MEMORY, g_test_rand_int_range(1, 2000));
        maybe_want(claim->wants, NEED_MACHINE, NEED_SHARED);
    } else {
        needs_free(claim->wants);
        needs_free(claim->holds);
        g_ptr_array_remove(claims, claim);
    }
    claim->since++;
}

static void check_use(const GPtrArray *claims, const char *name, int64_t total)
{
    int64_t used = 0;
    FOR_EACH (const Claim, claim, claims) {
        const Need *held = needs_find(claim->holds, name);
        if (held)
            used += held->amount == NEED_ALL ? total : MIN(held->amount, total);
    }
    g_assert_cmpint(used, <=, total);
}

static void check_all_uses(const GPtrArray *claims)
{
    check_use(claims, NEED_CPU, capacity.slots);
    check_use(claims, NEED_MEMORY, capacity.memory_mib);
    check_use(claims, NEED_MACHINE, JOBS);
    FOR_EACH_WORD (name, named)
        check_use(claims, name, JOBS);
}

/* Those that wait for nothing. If there are claims and none of these, that is a deadlock. */
static GPtrArray *find_working(const GPtrArray *claims)
{
    GPtrArray *working = g_ptr_array_new();
    FOR_EACH (Claim, claim, claims)
        if (!claim->wants)
            g_ptr_array_add(working, claim);
    g_assert_true(working->len || !claims->len);
    return working;
}

static void play_one_round(void)
{
    Claim all[JOBS];
    g_autoptr(GPtrArray) claims = g_ptr_array_new();
    int submitted = 0;
    while (submitted < JOBS || claims->len) {
        g_autoptr(GPtrArray) working = find_working(claims);
        if (submitted < JOBS && (!claims->len || g_test_rand_bit())) {
            all[submitted] = (Claim){.job = submitted + 1, .priority = g_test_rand_int_range(0, 3)};
            g_ptr_array_add(claims, &all[submitted++]);
        } else {
            advance(working->pdata[g_test_rand_int_range(0, (int)working->len)], claims);
        }
        schedule(claims);
        check_all_uses(claims);
    }
}

static void never_overdraws_or_deadlocks(void)
{
    for (int round = 0; round < 200; round++)
        play_one_round();
}

static void a_heavy_job_is_not_starved_by_light_ones(void)
{
    Claim running = {.job = 1, .holds = only(NEED_CPU, 1)};
    Claim heavy = {.job = 2, .wants = only(NEED_CPU, NEED_ALL)};
    Claim light = {.job = 3, .wants = only(NEED_CPU, 1)};
    g_autoptr(GPtrArray) claims = g_ptr_array_new();
    g_ptr_array_add(claims, &light);
    g_ptr_array_add(claims, &heavy);
    g_ptr_array_add(claims, &running);
    schedule(claims);
    g_assert_true(heavy.wants && light.wants && heavy.blocker == 1);
    g_ptr_array_remove(claims, &running);
    schedule(claims);
    g_assert_true(heavy.holds && light.wants && light.blocker == 2);
    needs_free(running.holds);
    needs_free(heavy.holds);
    needs_free(light.wants);
}

static void a_job_that_prepares_keeps_its_turn_at_its_device_only(void)
{
    Claim preparing = {.job = 1, .expects = EXPECTS_CPU, .next_device = need_of_device("fpga")};
    Claim same = {.job = 2, .wants = only(preparing.next_device, NEED_ALL)};
    Claim other = {.job = 3, .wants = only(NEED_DEVICE "board", NEED_ALL)};
    g_autoptr(GPtrArray) claims = g_ptr_array_new();
    g_ptr_array_add(claims, &same);
    g_ptr_array_add(claims, &other);
    g_ptr_array_add(claims, &preparing);
    schedule(claims);
    g_assert_true(same.wants && same.blocker == 1 && other.holds);
    same.priority = 1;
    schedule(claims);
    g_assert_nonnull(same.holds);
    needs_free(same.holds);
    needs_free(other.holds);
    g_free(preparing.next_device);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/scheduler/random", never_overdraws_or_deadlocks);
    g_test_add_func("/scheduler/heavy", a_heavy_job_is_not_starved_by_light_ones);
    g_test_add_func("/scheduler/turn", a_job_that_prepares_keeps_its_turn_at_its_device_only);
    return g_test_run();
}
