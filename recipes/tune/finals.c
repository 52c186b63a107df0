#include "recipes/tune/finals.h"

#include "core/plan/step.h"

#include <math.h>

#define FINALISTS 3
#define QUALIFYING_ROUNDS 2
#define CLOSE 1.15      /* times the best cost: a finalist */
#define DEAR_TURNS 2    /* on a simulator, whose cycles hardly vary */
#define JOB_START_S 0.1 /* which a job takes beyond its own time */
#define LEAST_GAIN 1.01 /* of a timing; the same code varies that much from run to run */

static size_t turns_wanted(const Search *search)
{
    if (search_counts_exactly(search))
        return 1;
    return tuning_is_dear(search->trials.tuning) ? DEAR_TURNS : MOST_TURNS;
}

static bool has_qualifying(const Search *search)
{
    return !search_counts_exactly(search) && !tuning_is_dear(search->trials.tuning);
}

static Candidate *start_if_passed(const Search *search)
{
    Candidate *start = search_start(search);
    return start && start->fate == FATE_PASSED ? start : NULL;
}

static double seconds_of_turn(const Search *search, const Candidate *challenger)
{
    const Candidate *start = start_if_passed(search);
    return challenger->run_s + (start ? start->run_s : 0) + 2 * JOB_START_S;
}

double finals_seconds(const Search *search)
{
    const Candidate *best = candidates_best(search->trials.candidates);
    if (!best)
        return 0;
    int heats = has_qualifying(search) ? FINALISTS * QUALIFYING_ROUNDS : 0;
    return (double)(turns_wanted(search) + 1) * seconds_of_turn(search, best) + heats * best->run_s;
}

static bool is_worth_a_heat(const Search *search, const GPtrArray *ranked)
{
    const Candidate *best = array_item(ranked, 0), *second = array_item(ranked, 1);
    if (!has_qualifying(search) || !second || second->cost > CLOSE * best->cost)
        return false;
    double needed_s = MOST_TURNS * seconds_of_turn(search, best) + FINALISTS * best->run_s;
    return trials_seconds_left(&search->trials) >= needed_s;
}

static bool hold_heat(Search *search, GError **error)
{
    g_autoptr(GPtrArray) ranked = candidates_rank(search->trials.candidates, FINALISTS);
    if (!is_worth_a_heat(search, ranked))
        return true;
    FOR_EACH (Candidate, finalist, ranked)
        if (!search_run_again(search, finalist, error))
            return false;
    return true;
}

static int compare_numbers(const void *left, const void *right)
{
    double one = *(const double *)left, other = *(const double *)right;
    return (one > other) - (one < other);
}

static const Measurement *timing_of(const Candidate *candidate)
{
    return candidate->result->measurements->pdata[0];
}

static double median_of(const Candidate *candidate)
{
    if (!candidate->result)
        return candidate->cost;
    const Measurement *timing = timing_of(candidate);
    g_autoptr(GArray) samples = g_array_copy(timing->samples);
    g_array_sort(samples, compare_numbers);
    return MAX(1, samples->len ? g_array_index(samples, double, samples->len / 2) : timing->mean);
}

/* `*median` is 0 if it was not measured. */
static bool measure(Search *search, Candidate *candidate, double *median, GError **error)
{
    int runs = candidate->runs;
    if (!search_run_again(search, candidate, error))
        return false;
    *median = candidate->runs > runs ? median_of(candidate) : 0;
    return true;
}

/* Without a rival, one more run shows that it still passes. */
static bool take_turns(Search *search, Turns *turns, GError **error)
{
    Candidate *start = start_if_passed(search);
    Candidate *challenger = turns->challenger;
    double unused = 0;
    if (!start || start == challenger)
        return measure(search, challenger, &unused, error);
    while (turns->count < turns_wanted(search)) {
        size_t turn = turns->count;
        bool has_time = trials_seconds_left(&search->trials) > seconds_of_turn(search, challenger);
        if (!has_time && challenger->result)
            return true;
        step_progress(search->trials.step, "timing the start and the best in turns, %zu of %zu: %s",
                      turn + 1, turns_wanted(search), challenger->name);
        if (!measure(search, challenger, &turns->of_challenger[turn], error) ||
            !measure(search, start, &turns->of_start[turn], error))
            return false;
        if (!turns->of_challenger[turn] || !turns->of_start[turn])
            return true;
        turns->count++;
    }
    return true;
}

bool finals_hold(Search *search, Turns *turns, GError **error)
{
    step_progress(search->trials.step, "timing the best few again");
    for (int heat = 0; heat < QUALIFYING_ROUNDS; heat++)
        if (!hold_heat(search, error))
            return false;
    for (;;) {
        Candidate *best = candidates_best(search->trials.candidates);
        *turns = (Turns){.challenger = best};
        if (!best)
            return true;
        if (!take_turns(search, turns, error))
            return false;
        if (best->fate == FATE_PASSED)
            return true;
        step_log(search->trials.step, "# %u is out, since it did not pass again: %s", best->number,
                 best->reason);
    }
}

static Candidate *best_checked(const Search *search, const Turns *turns)
{
    Candidate *best = turns->challenger;
    if (best && best->result && best->fate == FATE_PASSED)
        return best;
    best = NULL;
    FOR_EACH (Candidate, candidate, search->trials.candidates->all) {
        bool is_checked = candidate->result && candidate->fate == FATE_PASSED;
        if (is_checked && (!best || candidate->cost < best->cost))
            best = candidate;
    }
    return best;
}

/* The machine's pace drifts, so each turn is compared with its own counterpart. */
static Significance significance_of_turns(const Turns *turns)
{
    double ratios[MOST_TURNS];
    for (size_t i = 0; i < turns->count; i++)
        ratios[i] = log(turns->of_start[i] / turns->of_challenger[i]);
    Estimate difference = estimate_of(summary_of(ratios, turns->count), (Summary){0});
    return estimates_differ(difference, (Estimate){.freedom = 1});
}

static Estimate estimate_of_last_run(const Candidate *candidate)
{
    if (!candidate->result)
        return (Estimate){.mean = candidate->cost};
    const GArray *samples = timing_of(candidate)->samples;
    return estimate_of(summary_of((const double *)(void *)samples->data, samples->len),
                       (Summary){0});
}

Decision finals_decide(const Search *search, const Turns *turns)
{
    Candidate *start = start_if_passed(search);
    Candidate *best = best_checked(search, turns);
    Decision decision = {.winner = best};
    if (!best)
        return decision;
    decision.cost = median_of(best);
    if (!start)
        return decision;

    decision.cost_of_start = median_of(start);
    decision.has_turns = turns->challenger == best && turns->count > 1;
    Significance significance = BEYOND_NOISE;
    if (decision.has_turns) {
        decision.cost = summary_of(turns->of_challenger, turns->count).mean;
        decision.cost_of_start = summary_of(turns->of_start, turns->count).mean;
        significance = significance_of_turns(turns);
    } else if (!search_counts_exactly(search) && best != start) {
        significance = estimates_differ(estimate_of_last_run(start), estimate_of_last_run(best));
    }
    decision.gain = decision.cost_of_start / decision.cost;
    decision.is_confirmed = decision.has_turns || search_counts_exactly(search);
    double least_gain = search_counts_exactly(search) ? 1 : LEAST_GAIN;
    if (significance != WITHIN_NOISE && decision.gain > least_gain)
        return decision;

    /* Fewer turns prove little, so they are no reason to give up what looks faster. */
    bool may_be_faster = turns->count < turns_wanted(search) && decision.gain > least_gain;
    decision.gain = 1;
    decision.seemed_faster = best != start;
    if (start->result && !may_be_faster) {
        decision.winner = start;
        decision.cost = decision.cost_of_start;
    }
    return decision;
}
