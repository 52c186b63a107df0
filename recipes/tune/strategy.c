#include "recipes/tune/strategy.h"

#include <math.h>

/* Prospects are logarithms of costs, so that effects add up. */
#define HOPE 0.12          /* for a change that was never tried; later choices get less */
#define HOPE_FOR_THREADS 1 /* which need no compile */
#define HOPE_ELSEWHERE 0.1 /* as a share of a change's effect, for each choice that now differs */
#define FAILURE_EFFECT 0.5 /* a change that broke one candidate may not break another */
#define LEAST_GAIN 0.01
#define BASES 3
#define JUMP_TRIES 200
#define LEAST_PATIENCE 8

typedef struct {
    Point point;
    double prospect;
} Proposal;

static int count_values(const Space *space, int choice)
{
    return (int)((const Choice *)space->choices->pdata[choice])->values->len;
}

static bool is_new(const Candidates *candidates, const Point *point)
{
    return !candidates_find(candidates, point);
}

static bool is_new_with_any_threads(const Candidates *candidates, Point point)
{
    for (int threads = 0; threads < count_values(candidates->space, CHOICE_THREADS); threads++) {
        point.values[CHOICE_THREADS] = (uint8_t)threads;
        if (!is_new(candidates, &point))
            return false;
    }
    return true;
}

static bool find_start(const Candidates *candidates, int compiler, Point *point)
{
    const Space *space = candidates->space;
    const Candidate *best = candidates_best(candidates);
    FOR_EACH (const List, settings, space->starts) {
        *point =
            (Point){.values = {[CHOICE_COMPILER] = (uint8_t)compiler, [CHOICE_BASE] = BASE_PLAIN}};
        if (!point_read(space, list_words(settings), point))
            continue;
        point->values[CHOICE_THREADS] = best ? best->point.values[CHOICE_THREADS] : 0;
        if (is_new_with_any_threads(candidates, *point))
            return true;
        if (compiler) /* The others are mostly older and slower, and get one chance. */
            return false;
    }
    return false;
}

static bool has_verdict(const Candidate *candidate)
{
    return candidate && candidate->fate != FATE_OPEN && candidate->fate != FATE_NOT_RUN;
}

/* The candidate most like `base` on which that change was made, and what came of it. */
typedef struct {
    const Candidate *before, *after;
    int distance;
    bool is_under_way;
} Precedent;

static bool tells_effect(const Candidate *before, const Candidate *after)
{
    return has_verdict(after) && (before->fate == FATE_PASSED || after->fate == FATE_PASSED);
}

static Precedent find_precedent(const Candidates *candidates, const Point *base, int choice,
                                int value)
{
    Precedent nearest = {.distance = MOST_CHOICES + 1};
    FOR_EACH (const Candidate, before, candidates->all) {
        if (before->point.values[choice] != base->values[choice] || !has_verdict(before))
            continue;
        Point changed = point_with(candidates->space, before->point, choice, value);
        const Candidate *after = candidates_find(candidates, &changed);
        if (!after || changed.values[choice] != value)
            continue;
        nearest.is_under_way |= after->fate == FATE_OPEN;
        int distance = point_distance(&before->point, base);
        if (distance < nearest.distance && tells_effect(before, after)) {
            nearest.before = before;
            nearest.after = after;
            nearest.distance = distance;
        }
    }
    return nearest;
}

static double effect_of(const Precedent *precedent)
{
    if (precedent->after->fate != FATE_PASSED)
        return FAILURE_EFFECT;
    if (precedent->before->fate != FATE_PASSED)
        return 0;
    return log(precedent->after->cost / precedent->before->cost);
}

/* There is less for another compiler or base, and for leaving a value out, since the starts chose
 * those. */
static double hope_for(const Space *space, int choice, int value)
{
    if (choice == CHOICE_THREADS)
        return HOPE_FOR_THREADS;
    if (choice < OWN_CHOICES)
        return HOPE / 4;
    const Choice *own = space->choices->pdata[choice];
    if (((const Value *)own->values->pdata[value])->is_added)
        return 2 * HOPE;
    double lateness = (double)(choice - OWN_CHOICES) / space->choices->len;
    return HOPE * (1 - lateness / 2) / (value ? 1 : 2);
}

static double expected_effect(const Candidates *candidates, const Point *base, int choice,
                              int value)
{
    Precedent precedent = find_precedent(candidates, base, choice, value);
    if (!precedent.before)
        return precedent.is_under_way ? 0 : -hope_for(candidates->space, choice, value);
    double effect = effect_of(&precedent);
    return effect - fabs(effect) * MIN(1, HOPE_ELSEWHERE * precedent.distance);
}

static void consider_changes(const Candidates *candidates, const Point *base, double cost,
                             Proposal *best)
{
    const Space *space = candidates->space;
    for (int choice = 0; choice < (int)space->choices->len; choice++) {
        for (int value = 0; value < count_values(space, choice); value++) {
            Point point = point_with(space, *base, choice, value);
            if (point.values[choice] != value || !is_new(candidates, &point))
                continue;
            double prospect = cost + expected_effect(candidates, base, choice, value);
            if (prospect < best->prospect)
                *best = (Proposal){.point = point, .prospect = prospect};
        }
    }
}

/* While nothing has passed, the starting point is the only base. Its prospect is relative to the
 * best candidate's cost. */
static Proposal best_change(const Candidates *candidates, const GPtrArray *bases)
{
    Proposal proposal = {.prospect = INFINITY};
    const Candidate *best = array_item(bases, 0);
    if (!best)
        consider_changes(candidates, &(Point){0}, 0, &proposal);
    FOR_EACH (const Candidate, base, bases)
        consider_changes(candidates, &base->point, log(base->cost / best->cost), &proposal);
    return proposal;
}

/* The jumps grow longer as the near points run out. They keep the compiler and the threads. */
static bool jump(const Candidates *candidates, const Point *from, Point *point)
{
    const Space *space = candidates->space;
    if (space->choices->len == OWN_CHOICES)
        return false;
    g_autoptr(GRand) random = g_rand_new_with_seed(candidates->all->len);
    for (int try = 0; try < JUMP_TRIES; try++) {
        *point = *from;
        for (int changes = 3 + try / 10; changes > 0; changes--) {
            int choice = g_rand_int_range(random, OWN_CHOICES, (int)space->choices->len);
            int value = g_rand_int_range(random, 0, count_values(space, choice));
            *point = point_with(space, *point, choice, value);
        }
        if (point_distance(point, from) > 1 && is_new(candidates, point))
            return true;
    }
    return false;
}

bool strategy_propose(const Candidates *candidates, Point *point)
{
    *point = (Point){0};
    if (is_new(candidates, point))
        return true;
    for (int compiler = 0; compiler < count_values(candidates->space, CHOICE_COMPILER); compiler++)
        if (find_start(candidates, compiler, point))
            return true;

    g_autoptr(GPtrArray) bases = candidates_rank(candidates, BASES);
    const Candidate *best = array_item(bases, 0);
    Proposal change = best_change(candidates, bases);
    bool has_change = isfinite(change.prospect);
    bool is_time_to_jump = change.prospect > -LEAST_GAIN && candidates->all->len % 2;
    if ((is_time_to_jump || !has_change) &&
        jump(candidates, best ? &best->point : &(Point){0}, point))
        return true;
    *point = change.point;
    return has_change;
}

guint strategy_patience(const Space *space)
{
    guint changes = 0;
    FOR_EACH (const Choice, choice, space->choices)
        FOR_EACH (const Value, value, choice->values)
            changes += value_index && value_suits(value, &space->circumstances);
    return MAX(LEAST_PATIENCE, 2 * changes);
}

bool strategy_propose_omission(const Candidates *candidates, Point *point)
{
    const Candidate *best = candidates_best(candidates);
    for (int choice = (int)candidates->space->choices->len - 1; best && choice >= 0; choice--) {
        const Candidate *with = NULL, *without = NULL;
        *point = point_with(candidates->space, best->point, choice, 0);
        if (is_new(candidates, point) &&
            !strategy_find_effect(candidates, best, choice, &with, &without))
            return true;
    }
    return false;
}

bool strategy_find_effect(const Candidates *candidates, const Candidate *candidate, int choice,
                          const Candidate **with, const Candidate **without)
{
    for (int value = 0; value < count_values(candidates->space, choice); value++) {
        if (value == candidate->point.values[choice])
            continue;
        Precedent precedent = find_precedent(candidates, &candidate->point, choice, value);
        *with = precedent.before;
        *without = precedent.after;
        if (precedent.before && precedent.before->fate == FATE_PASSED)
            return true;
    }
    return false;
}
