#include "recipes/tune/search.h"

#include "core/job/needs.h"
#include "core/plan/step.h"
#include "recipes/results/statistics.h"
#include "recipes/tune/finals.h"
#include "recipes/tune/strategy.h"

#include <math.h>

/* A job is cut short after so many times what is usual, and some seconds more. */
#define RUNAWAY_FACTOR 4
#define RUN_GRACE_S 10
#define COMPILE_GRACE_S 30

#define CLOSE 1.25   /* times the best cost: noise may hide a winner there */
#define FAR_BEHIND 2 /* times the emulator's best count */
#define GAIN 0.99    /* times the best cost: anything less is progress */
#define SHORTLIST 4  /* of the emulator's best, which the machine gets first */
#define WIDTH_ON_RAY 8
#define MOST_WIDTH 16    /* more at once would be guesses, with nothing learnt between them */
#define MOST_NOT_RUN 2   /* in a row, before the backend is doubted */
#define MOST_FAILURES 12 /* from the beginning, before the model is */

Search *search_new(Step *step, const Tuning *tuning)
{
    Plan *plan = step->plan;
    Search *search = plan_new0(plan, Search);
    search->trials = (Trials){
        .step = step,
        .tuning = tuning,
        .candidates = plan_own(plan, candidates_new(tuning->space), candidates_free),
    };
    search->memory = memory_open(tuning);
    search->first = plan_own(plan, g_array_new(FALSE, FALSE, sizeof(Point)), g_array_unref);
    return search;
}

Candidate *search_start(const Search *search)
{
    return candidates_find(search->trials.candidates, &(Point){0});
}

static Candidate *best_of(const Search *search)
{
    return candidates_best(search->trials.candidates);
}

bool search_counts_exactly(const Search *search)
{
    return streq(search->unit, UNIT_INSTRUCTIONS);
}

const char *search_show_cost(const Search *search, double cost)
{
    Scale scale = scale_for(cost, search->unit);
    g_autofree char *shown = scale_show(scale, cost);
    return plan_string(search->trials.step->plan, "%s %s", shown, scale.unit);
}

static void show_progress(const Search *search, const char *activity)
{
    Step *step = search->trials.step;
    const Candidate *best = best_of(search), *start = search_start(search);
    g_autoptr(GString) text = g_string_new(search->only_weeds ? "on the emulator, " : "");
    g_string_append_printf(text, "%s; %u tried", activity, search->tried);
    if (best)
        g_string_append_printf(text, "; the best so far takes %s",
                               search_show_cost(search, best->cost));
    if (best && start && start->fate == FATE_PASSED && start != best)
        g_string_append_printf(text, " (%.3gx): %s", start->cost / best->cost, best->name);
    step_progress(step, "%s", text->str);
}

static void log_candidate(const Search *search, const Candidate *candidate)
{
    Step *step = search->trials.step;
    const char *outcome = candidate->fate == FATE_PASSED ? search_show_cost(search, candidate->cost)
                                                         : fate_names[candidate->fate];
    const char *remark = "";
    if (candidate->twin)
        remark = plan_string(step->plan, ": the same code as %u", candidate->twin->number);
    else if (candidate->reason)
        remark = plan_string(step->plan, ": %s", candidate->reason);
    step_log(step, "%s%3u  %-22s  %s%s", search->only_weeds ? "emulator " : "", candidate->number,
             outcome, candidate->name, remark);
}

/* While nothing tells what is usual, a job may take half of the time that is left. So may the
 * start's, which can be far slower than the best, and without which there is no gain to tell. */
static Limit limit_for(const Search *search, const GPtrArray *batch, double usual_s, double grace_s)
{
    Candidate *start = search_start(search);
    bool has_start =
        start && start->fate == FATE_OPEN && g_ptr_array_find((GPtrArray *)batch, start, NULL);
    if (!usual_s || has_start)
        return (Limit){.seconds = trials_seconds_left(&search->trials) / 2};
    return (Limit){.seconds = RUNAWAY_FACTOR * usual_s + grace_s, .is_fair = true};
}

/* The mean of those that have passed, and were not in the cache; or 0. */
static double usual_compile(const Search *search)
{
    double sum = 0;
    int count = 0;
    FOR_EACH (const Candidate, candidate, search->trials.candidates->all) {
        if (candidate->fate == FATE_PASSED && candidate->compile_s) {
            sum += candidate->compile_s;
            count++;
        }
    }
    return count ? sum / count : 0;
}

static void learn_from(Search *search, const Candidate *candidate)
{
    const Result *result = candidate->result;
    if (!result || search->unit)
        return;
    const Measurement *measurement = result->measurements->pdata[0];
    const Tuning *tuning = search->trials.tuning;
    search->unit = plan_string(tuning->plan, "%s", measurement->unit);
    int pinned = (int)g_strv_length((GStrv)tuning->run->options.cpu_ids);
    tuning->space->circumstances.cores =
        pinned ? pinned : (int)CLAMP(result->hardware.cores, 1, G_MAXINT);
}

static bool run_together(Search *search, const GPtrArray *batch, double usual_s, GError **error)
{
    const Candidate *best = best_of(search);
    Limit limit = limit_for(search, batch, best ? MAX(usual_s, best->run_s) : 0, RUN_GRACE_S);
    if (!trials_run(&search->trials, batch, limit, error))
        return false;
    FOR_EACH (const Candidate, candidate, batch)
        learn_from(search, candidate);
    return true;
}

static bool run_one(Search *search, Candidate *candidate, double usual_s, GError **error)
{
    g_autoptr(GPtrArray) batch = g_ptr_array_new();
    g_ptr_array_add(batch, candidate);
    return run_together(search, batch, usual_s, error);
}

/* Its module may have left the cache, and then the run compiles it. */
bool search_run_again(Search *search, Candidate *candidate, GError **error)
{
    double compile_s = candidate->runs ? 0 : usual_compile(search);
    return run_one(search, candidate, candidate->run_s + compile_s, error);
}

static GPtrArray *open_originals(const GPtrArray *batch)
{
    GPtrArray *open = g_ptr_array_new();
    FOR_EACH (Candidate, candidate, batch)
        if (candidate->fate == FATE_OPEN && !candidate->twin)
            g_ptr_array_add(open, candidate);
    return open;
}

static void join_twins(Search *search, const GPtrArray *batch)
{
    g_autoptr(GPtrArray) open = open_originals(batch);
    FOR_EACH (Candidate, candidate, open)
        candidates_join_twin(search->trials.candidates, candidate);
}

static bool compile_batch(Search *search, const GPtrArray *batch, GError **error)
{
    g_autoptr(GPtrArray) open = open_originals(batch);
    show_progress(search, "compiling");
    Limit limit = limit_for(search, open, usual_compile(search), COMPILE_GRACE_S);
    if (!trials_compile(&search->trials, open, limit, error))
        return false;
    join_twins(search, batch);
    return true;
}

static bool deserves_second_timing(const Search *search, const Candidate *candidate)
{
    if (candidate->fate != FATE_PASSED || tuning_is_dear(search->trials.tuning) ||
        search_counts_exactly(search))
        return false;
    return candidate->cost < CLOSE * best_of(search)->cost;
}

/* Counts do not disturb each other. Timings go one by one, so that each sets the next one's limit.
 */
static bool run_batch(Search *search, const GPtrArray *batch, GError **error)
{
    g_autoptr(GPtrArray) open = open_originals(batch);
    show_progress(search, "measuring");
    if (search_counts_exactly(search))
        return run_together(search, open, 0, error);
    FOR_EACH (Candidate, candidate, open)
        if (!run_one(search, candidate, 0, error))
            return false;
    FOR_EACH (Candidate, candidate, open)
        if (deserves_second_timing(search, candidate) &&
            !search_run_again(search, candidate, error))
            return false;
    return true;
}

static bool try_batch(Search *search, const GPtrArray *batch, GError **error);

/* The emulator cannot judge code that it lacks the instructions for. */
static void heed_emulator(Search *search, Candidate *candidate, const Candidate *emulated)
{
    const Candidate *best = best_of(search->emulator);
    bool is_start = candidate == search_start(search);
    bool is_behind = emulated->fate == FATE_RAN_AWAY ||
                     (emulated->fate == FATE_PASSED && emulated->cost > FAR_BEHIND * best->cost);
    bool has_trapped =
        emulated->fate == FATE_FAILED && !strstr(emulated->reason, "illegal instruction");
    Plan *plan = search->trials.step->plan;
    Candidates *candidates = search->trials.candidates;
    if (emulated->fate == FATE_NOT_COMPILED)
        candidates_decide(candidates, candidate, emulated->fate, emulated->reason);
    else if (emulated->fate == FATE_WRONG || has_trapped)
        candidates_decide(candidates, candidate, emulated->fate,
                          plan_string(plan, "on the emulator, %s", emulated->reason));
    else if (is_behind && best && !is_start)
        candidates_decide(candidates, candidate, FATE_FAR_BEHIND,
                          plan_string(plan, "on the emulator, as %u", emulated->number));
}

static bool weed_out(Search *search, const GPtrArray *batch, GError **error)
{
    Search *emulator = search->emulator;
    g_autoptr(GPtrArray) counterparts = g_ptr_array_new();
    g_autoptr(GPtrArray) untried = g_ptr_array_new();
    FOR_EACH (const Candidate, candidate, batch) {
        Point point = candidate->point;
        point.values[CHOICE_THREADS] = 0;
        bool is_new = !candidates_find(emulator->trials.candidates, &point);
        Candidate *counterpart = candidates_add(emulator->trials.candidates, &point);
        g_ptr_array_add(counterparts, counterpart);
        if (is_new)
            g_ptr_array_add(untried, counterpart);
    }
    emulator->trials.deadline = search->trials.deadline;
    if (!try_batch(emulator, untried, error))
        return false;
    FOR_EACH (Candidate, candidate, batch)
        heed_emulator(search, candidate, counterparts->pdata[candidate_index]);
    return true;
}

static bool try_batch(Search *search, const GPtrArray *batch, GError **error)
{
    const Candidate *best = best_of(search);
    double cost_to_beat = best ? GAIN * best->cost : INFINITY;
    join_twins(search, batch);
    g_autoptr(GPtrArray) open = open_originals(batch);
    if (search->emulator && !weed_out(search, open, error))
        return false;
    if (!compile_batch(search, batch, error) || !run_batch(search, batch, error))
        return false;
    FOR_EACH (const Candidate, candidate, batch) {
        log_candidate(search, candidate);
        search->tried++;
        search->since_gain++;
        if (candidate->fate == FATE_PASSED && candidate->cost < cost_to_beat)
            search->since_gain = 0;
    }
    memory_save(search->memory, search->trials.candidates);
    return true;
}

/* If the last few runs all said nothing about their candidates, the first of those; else NULL. */
static const Candidate *first_of_void_runs(const Search *search)
{
    const GPtrArray *all = search->trials.candidates->all;
    guint not_run = 0;
    for (guint i = all->len; i--;) {
        const Candidate *candidate = all->pdata[i];
        if (candidate->fate == FATE_NOT_COMPILED || candidate->twin)
            continue;
        if (candidate->fate != FATE_NOT_RUN)
            return NULL;
        not_run++;
        if (not_run == MOST_NOT_RUN)
            return candidate;
    }
    return NULL;
}

/* Such runs may mean that the backend is down, or that there is no reference. Then the best
 * candidate does not run either. */
static bool check_backend(Search *search, GError **error)
{
    const Candidate *first = first_of_void_runs(search);
    if (!first || trials_seconds_left(&search->trials) <= 0)
        return true;
    Candidate *best = best_of(search);
    int runs = best ? best->runs : 0;
    if (best && !search_run_again(search, best, error))
        return false;
    bool works = best && (best->runs > runs || trials_seconds_left(&search->trials) <= 0);
    return works || fail(error, EIO, "the search cannot go on: %s", first->reason);
}

static guint width_of(const Search *search)
{
    const Plan *plan = search->trials.step->plan;
    int64_t width = arg_given(plan->args, "on") ? WIDTH_ON_RAY : needs_slots(plan->ws);
    if (arg_given(plan->args, "candidates"))
        width = MIN(width, arg_int(plan->args, "candidates") - search->tried);
    return (guint)CLAMP(width, 0, MOST_WIDTH);
}

static bool next_point(Search *search, Point *point)
{
    const Candidates *candidates = search->trials.candidates;
    for (guint i = 0; i < search->first->len && search_start(search); i++) {
        *point = g_array_index(search->first, Point, i);
        if (!candidates_find(candidates, point))
            return true;
    }
    bool is_explaining = search->explains_from && g_get_monotonic_time() > search->explains_from;
    return (is_explaining && strategy_propose_omission(candidates, point)) ||
           strategy_propose(candidates, point);
}

static const char *reason_to_end(const Search *search)
{
    const Candidate *best = best_of(search);
    double round_s = best ? usual_compile(search) + width_of(search) * best->run_s : 0;
    if (trials_seconds_left(&search->trials) <= round_s)
        return "the budget is spent";
    if (!width_of(search))
        return "that is all of --candidates";
    if (!best && search->tried >= MOST_FAILURES)
        return "nothing passes";
    if (search->since_gain >= strategy_patience(search->trials.tuning->space))
        return "the last ones gained nothing";
    return NULL;
}

static bool play_round(Search *search, GError **error)
{
    g_autoptr(GPtrArray) batch = g_ptr_array_new();
    Point point;
    while (batch->len < width_of(search) && next_point(search, &point))
        g_ptr_array_add(batch, candidates_add(search->trials.candidates, &point));
    if (!batch->len)
        search->ending = "nothing is left to try";
    return !batch->len || (try_batch(search, batch, error) && check_backend(search, error));
}

static bool resume(Search *search, GError **error)
{
    Candidates *candidates = search->trials.candidates;
    Point point;
    Candidate *best =
        memory_best(search->memory, &point) ? candidates_add(candidates, &point) : NULL;
    g_autoptr(GPtrArray) batch = g_ptr_array_new();
    if (best) {
        g_ptr_array_add(batch, best);
        if (!compile_batch(search, batch, error) || !run_batch(search, batch, error))
            return false;
        log_candidate(search, best);
    }
    if (best && !best->is_lasting)
        return fail(error, EIO, "the best candidate of the last search does not run: %s",
                    best->reason);
    guint known = memory_restore(search->memory, candidates, best && best->result ? best : NULL);
    if (known)
        step_log(search->trials.step, "# going on from the %u candidates of earlier searches",
                 known);
    return true;
}

/* The emulator gets half of the time. What it cannot run is the machine's to find out. */
static bool explore_on_emulator(Search *search, int64_t deadline, GError **error)
{
    Search *emulator = search->emulator;
    int64_t now = g_get_monotonic_time();
    g_autoptr(GError) cause = NULL;
    if (!search_explore(emulator, now + (deadline - now) / 2, &cause)) {
        if (!step_check_stop(error))
            return false;
        step_log(search->trials.step, "# on the emulator, %s", cause->message);
    }
    g_autoptr(GPtrArray) ranked = candidates_rank(emulator->trials.candidates, SHORTLIST);
    FOR_EACH (const Candidate, candidate, ranked)
        g_array_append_val(search->first, candidate->point);
    return true;
}

bool search_explore(Search *search, int64_t deadline, GError **error)
{
    if (search->emulator && !explore_on_emulator(search, deadline, error))
        return false;
    int64_t began = g_get_monotonic_time();
    search->trials.deadline = deadline;
    if (!resume(search, error))
        return false;
    while (!search->ending) {
        double kept_s = search->only_weeds ? 0 : finals_seconds(search);
        search->trials.deadline =
            deadline - MIN((int64_t)(kept_s * G_USEC_PER_SEC), (deadline - began) / 3);
        if (!tuning_is_dear(search->trials.tuning))
            search->explains_from = search->trials.deadline - (deadline - began) / 5;
        search->ending = reason_to_end(search);
        if (!search->ending && !play_round(search, error))
            return false;
    }
    search->trials.deadline = deadline;
    return true;
}
