#include "recipes/tune/trials.h"

#include "core/base/files.h"
#include "core/base/text.h"
#include "core/job/status.h"
#include "core/runner/children.h"
#include "core/runner/removal.h"
#include "core/store/objects.h"
#include "recipes/results/index.h"
#include "recipes/results/publish.h"
#include "recipes/results/statistics.h"
#include "recipes/run/call.h"
#include "recipes/run/scratch.h"
#include "targets/model/vmfb_code.h"

#define LONGEST_REASON 400

double trials_seconds_left(const Trials *trials)
{
    return (double)(trials->deadline - g_get_monotonic_time()) / G_USEC_PER_SEC;
}

/* The start keeps the command as it is, so that it is just what `run` would do. */
static void set_flags(Args *args, const Space *space, const Point *point)
{
    Point compile = *point;
    compile.values[CHOICE_THREADS] = 0;
    if (!point_distance(&compile, &(Point){0}))
        return;
    g_autoptr(List) flags = point_flags(space, point);
    FOR_EACH (const char, flag, flags)
        arg_add(args, "base-flag", flag);
    arg_set(args, "build-dir", point_value(space, point, CHOICE_COMPILER)->name);
}

Args *trials_run_args(const Tuning *tuning, const Candidate *candidate)
{
    Args *args = args_copy(tuning->args);
    set_flags(args, tuning->space, &candidate->point);
    const Value *threads = point_value(tuning->space, &candidate->point, CHOICE_THREADS);
    if (threads->device)
        arg_set(args, "device", threads->device);
    if (threads->threads)
        arg_set(args, "threads", threads->name);
    return args;
}

/* It is the compile that the run would make, so the run finds it in the cache. */
static Args *compile_args(const Tuning *tuning, const Candidate *candidate)
{
    Args *args = tuning_args_for("compile", tuning->args);
    arg_set(args, "build-dir", tuning->run->compilation->compiler->origin);
    set_flags(args, tuning->space, &candidate->point);
    arg_set(args, "target", tuning->run->target);
    arg_set(args, "on", arg_text(tuning->plan->args, "on"));
    arg_set(args, "dim", NULL);
    FOR_EACH (const char, dim, tuning->run->compilation->importer ? tuning->call->dims : NULL)
        arg_add(args, "dim", dim);
    return args;
}

typedef Args *(*ArgsFunc)(const Tuning *tuning, const Candidate *candidate);
typedef void (*ReadFunc)(Trials *trials, Candidate *candidate, const Job *job);

static double seconds_of(const Job *job)
{
    int64_t started = text_parse_time(job->record.started);
    int64_t ended = text_parse_time(job->record.ended);
    return started && ended ? (double)(ended - started) / G_USEC_PER_SEC : 0;
}

/* The compiler's own line says more than the first one. */
static char *reason_of(const Job *job)
{
    g_autofree char *failure = job_failure(job);
    g_auto(GStrv) compilers = text_match("\\berror: (.+)", failure);
    g_autofree char *line = text_one_line(compilers ? compilers[1] : failure, LONGEST_REASON);
    return g_strdup_printf("%s (job " JOB_ID ")", line, job->id);
}

static void reject(Trials *trials, Candidate *candidate, Fate fate, const Job *job)
{
    g_autofree char *reason = reason_of(job);
    candidate->is_lasting = fate != FATE_NOT_RUN;
    if (candidate->is_lasting || candidate->fate == FATE_OPEN)
        candidates_decide(trials->candidates, candidate, fate, reason);
}

/* Gives false if the job came to its own end. */
static bool read_interruption(Trials *trials, Candidate *candidate, const Job *job, Limit limit)
{
    bool has_timed_out = job && job->state == JOB_FAILED && job_exit_status(job) == EXIT_TIMED_OUT;
    bool is_gone = !job || job->state == JOB_CANCELLED || job->state == JOB_LOST;
    if (!has_timed_out && !is_gone)
        return false;
    if (candidate->fate != FATE_OPEN)
        return true;
    candidate->is_lasting =
        has_timed_out && limit.is_fair && !arg_given(trials->tuning->args, "timeout");
    if (is_gone) {
        bool is_late = trials_seconds_left(trials) <= 0;
        candidates_decide(trials->candidates, candidate, FATE_NOT_RUN,
                          is_late ? "the time was up" : "its job was cancelled or lost");
        return true;
    }
    g_autofree char *reason = reason_of(job);
    candidates_decide(trials->candidates, candidate, FATE_RAN_AWAY, reason);
    return true;
}

static void add_child(GPtrArray *children, Args *args, const Candidate *candidate, Limit limit)
{
    double seconds = limit.seconds;
    if (arg_given(args, "timeout"))
        seconds = MIN(seconds, arg_seconds(args, "timeout"));
    g_autofree char *timeout = g_strdup_printf("%.1fs", MAX(seconds, 0.1));
    arg_set(args, "timeout", timeout);
    arg_set(args, "trial", "true");
    children_add(children, args, candidate->name);
}

static bool try_each(Trials *trials, const GPtrArray *batch, Limit limit, ArgsFunc args_of,
                     ReadFunc read, GError **error)
{
    g_autoptr(GPtrArray) children = children_new();
    double left = trials_seconds_left(trials);
    FOR_EACH (const Candidate, candidate, batch)
        add_child(children, args_of(trials->tuning, candidate), candidate, limit);
    if (left > 0 && !children_run(trials->step, children, left, error))
        return false;

    FOR_EACH (const Child, child, children) {
        Candidate *candidate = batch->pdata[child_index];
        g_autoptr(Job) job = job_load(trials->step->plan->ws, child->id, NULL);
        if (!read_interruption(trials, candidate, job, limit))
            read(trials, candidate, job);
        if (job && job->state != JOB_FAILED)
            job_discard_child(job);
    }
    return true;
}

static char *module_of(const Trials *trials, const Job *job)
{
    return artifact_path(job, trials->tuning->run->artifact);
}

/* A compiler that was killed, or a cluster that is down, says nothing about the flags. */
static void read_compile(Trials *trials, Candidate *candidate, const Job *job)
{
    if (job->state != JOB_DONE) {
        reject(trials, candidate, FATE_NOT_COMPILED, job);
        candidate->is_lasting =
            job->record.error &&
            g_regex_match_simple("error: |crashed", job->record.error, G_REGEX_RAW, 0);
        return;
    }
    if (!streq(record_cache_outcome(&job->record), "hit"))
        candidate->compile_s = seconds_of(job);
    g_autofree char *module = module_of(trials, job);
    Hash code;
    if (!vmfb_hash_code(module, &code))
        return;
    const Space *space = trials->tuning->space;
    const char *compiler = point_value(space, &candidate->point, CHOICE_COMPILER)->identity;
    const char *threads = point_value(space, &candidate->point, CHOICE_THREADS)->name;
    g_autofree char *whole = g_strjoin(" ", code.hex, compiler, threads, NULL);
    result_set_text(&candidate->code, hash_text(whole).hex);
}

bool trials_compile(Trials *trials, const GPtrArray *batch, Limit limit, GError **error)
{
    return try_each(trials, batch, limit, compile_args, read_compile, error);
}

/* Micro-kernels may use what the target's own flags keep away from. */
static const char *change_of_instructions(const Trials *trials, const Result *result)
{
    const Tuning *tuning = trials->tuning;
    if (g_strv_contains(tuning->space->circumstances.may_change, INSTRUCTIONS))
        return NULL;
    Isa target = isa_of_flags(list_words(tuning->run->compilation->flags));
    Isa own = isa_of_flags(list_words(result->flags));
    if (own.vector_bits != target.vector_bits ||
        (result->vector == STATED_YES && !target.vector_bits))
        return "it has other vector instructions than the target; --allow " INSTRUCTIONS
               " permits that";
    const Candidate *start = candidates_find(trials->candidates, &(Point){0});
    bool started_without = start && start->accelerator == STATED_NO;
    if (started_without && result->accelerator == STATED_YES)
        return "it has accelerator instructions, which the start has not; --allow " INSTRUCTIONS
               " permits that";
    return NULL;
}

/* The job will be removed, and a compile of the same flags need not give the same code. */
static bool keep_module(Trials *trials, Candidate *candidate, const Job *job)
{
    Plan *plan = trials->step->plan;
    const char *backend = arg_text(trials->tuning->args, "backend");
    const char *path =
        scratch_path(plan, plan_string(plan, "%s-%u.vmfb", backend, candidate->number));
    g_autofree char *module = module_of(trials, job);
    Hash hash = hash_from_hex(record_output_hash(&job->record, trials->tuning->run->artifact));
    result_set_text(&candidate->module, path);
    return directory_make_parent(path, NULL) && file_remove_tree(path, NULL) &&
           hash_link_or_copy(module, path, &hash, NULL);
}

static double least_sample(const Measurement *measurement)
{
    const GArray *samples = measurement->samples;
    Summary summary = summary_of((const double *)(void *)samples->data, samples->len);
    return samples->len ? summary.min : measurement->mean;
}

static void accept(Trials *trials, Candidate *candidate, Result *result, const Job *job)
{
    double cost = MAX(least_sample(result->measurements->pdata[0]), 1);
    candidate->cost = candidate->runs ? MIN(candidate->cost, cost) : cost;
    candidate->run_s = candidate->runs ? MIN(candidate->run_s, seconds_of(job)) : seconds_of(job);
    candidate->runs++;
    candidate->accelerator = result->accelerator;
    candidate->is_lasting = true;
    g_clear_pointer(&candidate->result, result_free);
    candidate->result = result;
    result_set_text(&candidate->check, record_fact(&job->record, "check"));
    candidates_decide(trials->candidates, candidate, FATE_PASSED, NULL);
}

/* A run that says nothing about the model leaves no result, or one that could not be checked. */
static Fate fate_of(const Result *result, const Job *job)
{
    if (!result || result->unchecked)
        return FATE_NOT_RUN;
    if (result->check.difference)
        return FATE_WRONG;
    if (job->state != JOB_DONE)
        return result->verdict == VERDICT_UNKNOWN ? FATE_NOT_RUN : FATE_FAILED;
    return result_was_checked(result) && result->measurements->len ? FATE_PASSED : FATE_NOT_RUN;
}

static void read_run(Trials *trials, Candidate *candidate, const Job *job)
{
    g_autofree char *path = artifact_path(job, TRIAL_RESULT RESULT_SUFFIX);
    g_autoptr(Json) stored = json_read_file(path, NULL);
    g_autoptr(Result) result = stored ? result_from_json(stored) : NULL;
    Fate fate = fate_of(result, job);
    const char *change =
        result && fate == FATE_PASSED ? change_of_instructions(trials, result) : NULL;
    if (job->state != JOB_DONE) {
        reject(trials, candidate, fate, job);
    } else if (fate == FATE_PASSED && !change && keep_module(trials, candidate, job)) {
        accept(trials, candidate, g_steal_pointer(&result), job);
    } else {
        const char *lack =
            result && result->unchecked ? result->unchecked : "it left no checked timing";
        candidate->is_lasting = change != NULL;
        candidates_decide(trials->candidates, candidate, change ? FATE_FAILED : FATE_NOT_RUN,
                          change ? change : lack);
    }
}

bool trials_run(Trials *trials, const GPtrArray *batch, Limit limit, GError **error)
{
    return try_each(trials, batch, limit, trials_run_args, read_run, error);
}
