/* Random jobs that take and release resources: nothing is overdrawn, and every job finishes. */
#include "core/runner/scheduler.h"

#define JOBS 30

static const Capacity capacity = {3, 1000};
static const char *const named[] = {NEED_DEVICE "fpga", "the directory a", "the directory b", NULL};

static void ignore_grant(Claim *claim)
{
}

static void maybe_want(Json *wants, const char *name, int amount)
{
    if (g_test_rand_bit())
        json_object_set_new(wants, name,
                            json_integer(g_test_rand_int_range(0, 4) ? amount : NEED_ALL));
}

/* As real jobs do: first what has a name, then on top of that the machine's share. */
static void advance(Claim *claim, GPtrArray *claims)
{
    claim->wants = claim->holds ? json_copy(claim->holds) : json_object();
    if (claim->since == 0) {
        FOR_EACH_WORD (name, named)
            maybe_want(claim->wants, name, NEED_SHARED);
    } else if (claim->since == 1) {
        maybe_want(claim->wants, NEED_CPU, 1);
        maybe_want(claim->wants, NEED_MEMORY, g_test_rand_int_range(1, 2000));
        maybe_want(claim->wants, NEED_MACHINE, NEED_SHARED);
    } else {
        json_decref(claim->wants);
        json_decref(claim->holds);
        g_ptr_array_remove(claims, claim);
    }
    claim->since++;
}

static void check_use(const GPtrArray *claims, const char *name, int64_t total)
{
    int64_t used = 0;
    FOR_EACH (const Claim, claim, claims) {
        int64_t amount = json_get_int(claim->holds, name);
        used += amount == NEED_ALL ? total : MIN(amount, total);
    }
    g_assert_cmpint(used, <=, total);
}

static void never_overdraws_or_deadlocks(void)
{
    for (int round = 0; round < 200; round++) {
        Claim all[JOBS];
        g_autoptr(GPtrArray) claims = g_ptr_array_new();
        for (int submitted = 0; submitted < JOBS || claims->len;) {
            g_autoptr(GPtrArray) working = g_ptr_array_new();
            FOR_EACH (Claim, claim, claims)
                if (!claim->wants)
                    g_ptr_array_add(working, claim);
            g_assert_true(working->len || !claims->len);
            if (submitted < JOBS && (!claims->len || g_test_rand_bit())) {
                all[submitted] = (Claim){submitted + 1, g_test_rand_int_range(0, 3)};
                g_ptr_array_add(claims, &all[submitted++]);
            } else {
                advance(working->pdata[g_test_rand_int_range(0, (int)working->len)], claims);
            }
            scheduler_run(claims, &capacity, ignore_grant);
            check_use(claims, NEED_CPU, capacity.slots);
            check_use(claims, NEED_MEMORY, capacity.memory_mib);
            check_use(claims, NEED_MACHINE, JOBS);
            FOR_EACH_WORD (name, named)
                check_use(claims, name, JOBS);
        }
    }
}

static void a_heavy_job_is_not_starved_by_light_ones(void)
{
    Claim running = {1, .holds = json_pack("{si}", NEED_CPU, 1)};
    Claim heavy = {2, .wants = json_pack("{si}", NEED_CPU, NEED_ALL)};
    Claim light = {3, .wants = json_pack("{si}", NEED_CPU, 1)};
    g_autoptr(GPtrArray) claims = g_ptr_array_new();
    g_ptr_array_add(claims, &light);
    g_ptr_array_add(claims, &heavy);
    g_ptr_array_add(claims, &running);
    scheduler_run(claims, &capacity, ignore_grant);
    g_assert_true(heavy.wants && light.wants && heavy.blocker == 1);
    g_ptr_array_remove(claims, &running);
    scheduler_run(claims, &capacity, ignore_grant);
    g_assert_true(heavy.holds && light.wants && light.blocker == 2);
    json_decref(running.holds);
    json_decref(heavy.holds);
    json_decref(light.wants);
}

static void a_job_that_prepares_keeps_its_turn_at_its_device_only(void)
{
    Claim preparing = {1, .expects = EXPECTS_CPU, .bound_for = need_of_device("fpga")};
    Claim same = {2, .wants = json_pack("{si}", preparing.bound_for, NEED_ALL)};
    Claim other = {3, .wants = json_pack("{si}", NEED_DEVICE "board", NEED_ALL)};
    g_autoptr(GPtrArray) claims = g_ptr_array_new();
    g_ptr_array_add(claims, &same);
    g_ptr_array_add(claims, &other);
    g_ptr_array_add(claims, &preparing);
    scheduler_run(claims, &capacity, ignore_grant);
    g_assert_true(same.wants && same.blocker == 1 && other.holds);
    same.priority = 1;
    scheduler_run(claims, &capacity, ignore_grant);
    g_assert_nonnull(same.holds);
    json_decref(same.holds);
    json_decref(other.holds);
    g_free(preparing.bound_for);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/scheduler/random", never_overdraws_or_deadlocks);
    g_test_add_func("/scheduler/heavy", a_heavy_job_is_not_starved_by_light_ones);
    g_test_add_func("/scheduler/turn", a_job_that_prepares_keeps_its_turn_at_its_device_only);
    return g_test_run();
}
