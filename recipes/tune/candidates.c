#include "recipes/tune/candidates.h"

#define COST_OF_A_CHANGE 0.002 /* as a share, so that flags that do nothing do not pile up */

const char *const fate_names[FATES] = {
    [FATE_OPEN] = "not tried",
    [FATE_PASSED] = "passed",
    [FATE_NOT_COMPILED] = "does not compile",
    [FATE_WRONG] = "wrong",
    [FATE_FAILED] = "failed",
    [FATE_RAN_AWAY] = "cut short",
    [FATE_FAR_BEHIND] = "far behind",
    [FATE_NOT_RUN] = "not run",
};

static void candidate_free(void *data)
{
    Candidate *candidate = data;
    g_clear_pointer(&candidate->result, result_free);
    g_free(candidate->name);
    g_free(candidate->identity);
    g_free(candidate->code);
    g_free(candidate->reason);
    g_free(candidate->check);
    g_free(candidate->module);
    g_free(candidate);
}

static guint hash_point(const void *data)
{
    const Point *point = data;
    guint hash = 0;
    for (int choice = 0; choice < MOST_CHOICES; choice++)
        hash = hash * 31 + point->values[choice];
    return hash;
}

static gboolean same_point(const void *one, const void *other)
{
    return memcmp(one, other, sizeof(Point)) == 0;
}

Candidates *candidates_new(const Space *space)
{
    Candidates *candidates = g_new(Candidates, 1);
    *candidates = (Candidates){
        .space = space,
        .all = g_ptr_array_new_with_free_func(candidate_free),
        .by_point = g_hash_table_new(hash_point, same_point),
    };
    return candidates;
}

void candidates_free(Candidates *candidates)
{
    g_hash_table_unref(candidates->by_point);
    g_ptr_array_unref(candidates->all);
    g_free(candidates);
}

Candidate *candidates_find(const Candidates *candidates, const Point *point)
{
    return g_hash_table_lookup(candidates->by_point, point);
}

Candidate *candidates_add(Candidates *candidates, const Point *point)
{
    Candidate *candidate = candidates_find(candidates, point);
    if (candidate)
        return candidate;
    candidate = g_new(Candidate, 1);
    *candidate = (Candidate){
        .point = *point,
        .number = candidates->all->len + 1,
        .name = point_name(candidates->space, point),
        .identity = point_identity(candidates->space, point),
    };
    g_ptr_array_add(candidates->all, candidate);
    g_hash_table_insert(candidates->by_point, &candidate->point, candidate);
    return candidate;
}

static bool are_twins(const Candidate *one, const Candidate *other)
{
    return streq(one->identity, other->identity) || (one->code && streq(one->code, other->code));
}

static void copy_findings(Candidate *to, const Candidate *from)
{
    to->fate = from->fate;
    to->is_lasting = from->is_lasting;
    to->cost = from->cost;
    to->run_s = from->run_s;
    to->compile_s = MAX(to->compile_s, from->compile_s);
    result_set_text(&to->reason, from->reason);
    result_fill_text(&to->code, from->code);
}

void candidates_decide(Candidates *candidates, Candidate *candidate, Fate fate, const char *reason)
{
    candidate->fate = fate;
    result_set_text(&candidate->reason, reason);
    FOR_EACH (Candidate, other, candidates->all)
        if (other != candidate && (other->twin == candidate || are_twins(other, candidate)))
            copy_findings(other, candidate);
}

/* It brings along those that were waiting for its own fate. */
static void make_twin(Candidates *candidates, const Candidate *candidate, const Candidate *original)
{
    FOR_EACH (Candidate, twin, candidates->all) {
        if (twin != candidate && twin->twin != candidate)
            continue;
        twin->twin = original;
        copy_findings(twin, original);
    }
}

bool candidates_join_twin(Candidates *candidates, Candidate *candidate)
{
    FOR_EACH (const Candidate, other, candidates->all) {
        bool is_original = other != candidate && !other->twin && other->fate != FATE_NOT_RUN;
        bool is_ahead = other->fate != FATE_OPEN || other->number < candidate->number;
        if (is_original && is_ahead && are_twins(other, candidate)) {
            make_twin(candidates, candidate, other);
            return true;
        }
    }
    return false;
}

static double ranking_cost(const Candidate *candidate)
{
    int changes = point_distance(&candidate->point, &(Point){0});
    return candidate->cost * (1 + COST_OF_A_CHANGE * changes);
}

static int compare_costs(const void *left, const void *right)
{
    double one = ranking_cost(*(const Candidate *const *)left);
    double other = ranking_cost(*(const Candidate *const *)right);
    return (one > other) - (one < other);
}

static bool has_twin_in(const GPtrArray *list, const Candidate *candidate)
{
    FOR_EACH (const Candidate, other, list)
        if (are_twins(other, candidate))
            return true;
    return false;
}

GPtrArray *candidates_rank(const Candidates *candidates, guint most)
{
    g_autoptr(GPtrArray) passed = g_ptr_array_new();
    FOR_EACH (Candidate, candidate, candidates->all)
        if (candidate->fate == FATE_PASSED)
            g_ptr_array_add(passed, candidate);
    g_ptr_array_sort(passed, compare_costs);
    GPtrArray *ranked = g_ptr_array_new();
    FOR_EACH (Candidate, candidate, passed)
        if (ranked->len < most && !has_twin_in(ranked, candidate))
            g_ptr_array_add(ranked, candidate);
    return ranked;
}

Candidate *candidates_best(const Candidates *candidates)
{
    g_autoptr(GPtrArray) ranked = candidates_rank(candidates, 1);
    return array_item(ranked, 0);
}
