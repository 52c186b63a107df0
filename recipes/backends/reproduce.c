/* What can be had again is pinned: the compiler, the flags, the device and the threads. Files can
 * only be compared, and one that differs is a refusal. The machine is known only after the run. */
#include "recipes/backends/reproduce.h"

#include "core/base/files.h"
#include "core/base/text.h"
#include "core/job/status.h"
#include "core/op/parse.h"
#include "core/plan/step.h"
#include "core/runner/children.h"
#include "recipes/backends/backends.h"
#include "recipes/results/explanation.h"
#include "recipes/results/index.h"
#include "recipes/run/run.h"
#include "targets/iree/identity.h"

#define QUICK_TO_READ (16 << 20) /* bytes, while a submission waits */

/* All of it belongs to the plan. */
typedef struct {
    Plan *plan;
    const Result *original;
    Args *args; /* of the run */
    List *differences;
} Reproduction;

static Args *parse_original(Plan *plan, const Result *original, GError **error)
{
    g_autoptr(List) words = original->command ? text_split_words(original->command, NULL) : NULL;
    if (original->imported_from || !streq(array_item(words, 0), "run")) {
        fail(error, EINVAL,
             "only a result of `run` or `tune` can be reproduced, and this is from %s",
             original->command ? original->command : "no known command");
        return NULL;
    }
    Args *args = parse_command(plan->ws, plan->ws->root, list_words(words), error);
    if (!args)
        return NULL;
    FOR_EACH_WORD (option, WORDS("after", "on", "dump-compilation-phases-to"))
        arg_set(args, option, NULL);
    if (!arg_flag(args, "reuse-imported-mlir"))
        arg_set(args, "output-dir", NULL);
    return plan_own(plan, args, args_free);
}

static const Json *compiler_of(const Result *result)
{
    return json_object_get(result->tools, IREE_COMPILE);
}

/* The compile that the command would make today; NULL if it would make none, or fail. */
static const Run *plan_today(const Reproduction *reproduction)
{
    Plan *plan = reproduction->plan;
    const Args *args = plan_own(plan, args_copy(reproduction->args), args_free);
    Plan *unused = plan_own(plan, plan_new(args, NULL), plan_free);
    const Backend *backend = backend_for_plan(unused, arg_text(args, "backend"), NULL);
    const Run *run = backend ? run_plan_artifact(unused, backend, args, NULL) : NULL;
    return run && run->compilation ? run : NULL;
}

/* Those that the options ask for come again by themselves. */
static List *flags_of_target(const Args *args, const List *flags)
{
    List *own = list_of(list_words(flags));
    guint users = g_strv_length((GStrv)arg_words(args, "iree-compile-arg"));
    g_ptr_array_set_size(own, (int)(own->len - MIN(own->len, users)));
    for (guint i = own->len; i--;)
        if (strstr(own->pdata[i], "-dump-"))
            g_ptr_array_remove_index(own, i);
    return own;
}

static bool have_same_flags(const Args *args, const List *one, const List *other)
{
    g_autoptr(List) own = flags_of_target(args, one);
    g_autoptr(List) others = flags_of_target(args, other);
    return g_strv_equal(list_words(own), list_words(others));
}

static bool has_same_flags(const Reproduction *reproduction, const Run *today)
{
    return have_same_flags(reproduction->args, reproduction->original->flags,
                           today->compilation->flags);
}

static bool has_same_threads(const Result *original, const Run *today)
{
    int64_t threads = original->threads == NO_NUMBER ? 0 : original->threads;
    return !original->device ||
           (streq(original->device, today->options.device) && threads == today->options.threads);
}

static void pin_threads(Reproduction *reproduction)
{
    const Result *original = reproduction->original;
    arg_set(reproduction->args, "device", original->device);
    if (original->threads != NO_NUMBER)
        arg_set(reproduction->args, "threads",
                plan_string(reproduction->plan, "%" G_GINT64_FORMAT, original->threads));
}

static bool has_same_compiler(const Result *original, const Run *today)
{
    const char *origin = json_get_text(compiler_of(original), "from");
    return today && streq(today->compilation->compiler->origin, origin);
}

static bool takes_same_winner(const Reproduction *reproduction)
{
    const Run *today = plan_today(reproduction);
    return has_same_compiler(reproduction->original, today) &&
           has_same_flags(reproduction, today) && has_same_threads(reproduction->original, today);
}

/* The command stays as it is where it can, and so does the result's variant. */
static void pin_compile(Reproduction *reproduction)
{
    Args *args = reproduction->args;
    const Result *original = reproduction->original;
    if (arg_flag(args, "tuned") && !takes_same_winner(reproduction)) {
        arg_set(args, "tuned", NULL);
        pin_threads(reproduction);
    }
    if (!has_same_compiler(original, plan_today(reproduction)))
        arg_set(args, "build-dir", json_get_text(compiler_of(original), "from"));
    const Run *today = plan_today(reproduction);
    if (today && has_same_flags(reproduction, today))
        return;
    plan_note(reproduction->plan,
              "the command would get other flags today, so it is given the result's");
    g_autoptr(List) flags = flags_of_target(args, original->flags);
    arg_set(args, "base-flag", NULL);
    FOR_EACH (const char, flag, flags)
        arg_add(args, "base-flag", flag);
}

static void compare_compiler(Reproduction *reproduction)
{
    Plan *plan = reproduction->plan;
    const Json *then = compiler_of(reproduction->original);
    const char *origin = json_get_text(then, "from"), *build = json_get_text(then, "build");
    const char *version = json_get_text(then, "version");
    g_autoptr(GError) lack = NULL;
    g_autoptr(Tool) now = tool_find(plan->ws, IREE_COMPILE, origin, false, &lack);
    if (!now)
        list_addf(reproduction->differences, "the compiler %s is missing: %s", origin,
                  lack->message);
    else if (now->release && version && !streq(now->release, version))
        list_addf(reproduction->differences, "the compiler %s was %s, and is %s", origin, version,
                  now->release);
    else if (build && plan->mode == PLAN_JOB &&
             !streq(identity_of_compiler(plan->ws, now).hex, build))
        list_addf(reproduction->differences, "the compiler %s has been built again", origin);
    else if (!build && !tool_is_stock(now))
        plan_note(plan, "the result does not say which build of %s it had", origin);
}

/* A result that was copied in has the paths of another root, which its source shows. */
static char *path_here(const Reproduction *reproduction, const char *path)
{
    const Result *original = reproduction->original;
    const char *model = arg_text(reproduction->args, "model");
    const char *named = model ? workspace_short_path(reproduction->plan->ws, model) : "/";
    const char *source =
        original->compiled_by == NO_NUMBER && original->source ? original->source : named;
    const char *other = NULL;
    Json *unused = NULL;
    g_autofree char *ending = source[0] != '/' ? g_strconcat("/", source, NULL) : NULL;
    json_object_foreach (original->inputs, other, unused) {
        if (!ending || !g_str_has_suffix(other, ending))
            continue;
        g_autofree char *root = g_strndup(other, strlen(other) - strlen(ending));
        if (path_below(path, root))
            return path_join(reproduction->plan->ws->root, path_below(path, root));
    }
    return g_strdup(path);
}

static bool has_changed(const Plan *plan, const char *path, const char *hash)
{
    if (plan->mode == PLAN_CHECK && file_size_or_zero(path) > QUICK_TO_READ)
        return false;
    Hash now;
    return !hash_file(path, &now, NULL) || !streq(now.hex, hash);
}

static void compare_files(Reproduction *reproduction)
{
    const Plan *plan = reproduction->plan;
    const char *recorded = NULL;
    Json *then = NULL;
    json_object_foreach (reproduction->original->inputs, recorded, then) {
        g_autofree char *path = path_here(reproduction, recorded);
        const char *name = workspace_short_path(plan->ws, path);
        if (!file_exists(path))
            list_addf(reproduction->differences, "%s is missing", name);
        else if (has_changed(plan, path, json_string_value(then)))
            list_addf(reproduction->differences, "%s has changed", name);
    }
}

static void note_if_other(Reproduction *reproduction, const char *what, const char *then,
                          const char *now)
{
    if (then && now && !streq(then, now))
        list_addf(reproduction->differences, "%s was %.64s, and is %.64s", what, then, now);
}

static void compare_results(Reproduction *reproduction, const Result *again)
{
    const Result *original = reproduction->original;
    const Hardware *then = &original->hardware, *now = &again->hardware;
    note_if_other(reproduction, "the compiler", original->compiler, again->compiler);
    if (original->flags && again->flags &&
        !have_same_flags(reproduction->args, original->flags, again->flags))
        list_add(reproduction->differences,
                 "the flags are others; `results show` has each result's");
    note_if_other(reproduction, "the hardware", then->name, now->name);
    note_if_other(reproduction, "the CPU", then->cpu, now->cpu);
    note_if_other(reproduction, "the bitstream", then->bitstream_sha256, now->bitstream_sha256);
    note_if_other(reproduction, "the simulator", then->simulator_sha256, now->simulator_sha256);
    note_if_other(reproduction, "the run-time", original->runtime, again->runtime);
    note_if_other(reproduction, "the build of the run-time",
                  result_tool_hash(original, IREE_BENCHMARK),
                  result_tool_hash(again, IREE_BENCHMARK));
    note_if_other(reproduction, "the wrapper",
                  original->settings.wrapper ? original->settings.wrapper : "none",
                  again->settings.wrapper ? again->settings.wrapper : "none");
    if (original->flags && !original->shapes && again->made_up_inputs)
        list_add(reproduction->differences, "the result does not say how its inputs were made up");
}

static void log_result(Step *step, const char *key, const Result *result)
{
    g_autofree char *timing = result_show_timing(result);
    const char *text =
        plan_string(step->plan, "%s%s%s (job " JOB_ID ")", verdict_names[result->verdict],
                    timing ? ", " : "", timing ? timing : "", result->job);
    step_log(step, "%s %s", key, text);
    step_fact(step, key, text);
}

static void report(Step *step, Reproduction *reproduction, const Job *job)
{
    const char *name = job->record.results ? job->record.results[0] : NULL;
    g_autofree char *path = name ? results_path(job->ws, name) : NULL;
    g_autoptr(Json) stored = path ? json_read_file(path, NULL) : NULL;
    if (!stored)
        return;
    g_autoptr(Result) again = result_from_json(stored);
    log_result(step, "then", reproduction->original);
    log_result(step, "now", again);
    step_fact(step, "result", path);
    compare_results(reproduction, again);
    FOR_EACH (const char, difference, reproduction->differences)
        step_log(step, "differs: %s", difference);
}

static bool run_again(Step *step, GError **error)
{
    Reproduction *reproduction = step->data;
    g_autoptr(GPtrArray) children = children_new();
    const Child *child = children_add(children, args_copy(reproduction->args), "again");
    g_autoptr(List) words = args_to_words(child->args, true);
    g_autofree char *command = text_join_words(list_words(words));
    step_log(step, "# %s", command);
    if (!children_run(step, children, 0, error))
        return false;
    g_autoptr(Job) job = job_load(step->plan->ws, child->id, error);
    if (!job)
        return false;
    report(step, reproduction, job);
    g_autofree char *failure = job_failure(job);
    return job->state == JOB_DONE ||
           fail_status(error, job_exit_status(job), "job " JOB_ID ": %s", job->id, failure);
}

static bool plan_reproduce(Plan *plan, const Args *args, GError **error)
{
    Result *original = result_find(args, error);
    if (!original)
        return false;
    Reproduction *reproduction = plan_new0(plan, Reproduction);
    reproduction->plan = plan;
    reproduction->original = plan_own(plan, original, result_free);
    reproduction->differences = plan_list(plan);
    reproduction->args = parse_original(plan, original, error);
    if (!reproduction->args)
        return false;
    compare_files(reproduction);
    bool was_compiled = json_get_text(compiler_of(original), "from") && original->flags &&
                        original->compiled_by == NO_NUMBER;
    if (was_compiled)
        compare_compiler(reproduction);
    g_autofree char *differences = list_join(reproduction->differences, "\n");
    if (*differences)
        return fail(error, ESTALE, "the result cannot be reproduced:\n%s", differences);
    if (was_compiled)
        pin_compile(reproduction);

    FOR_EACH_WORD (option, WORDS("label", "timeout", "priority", "no-cache"))
        if (arg_given(args, option))
            arg_set(reproduction->args, option, arg_text(args, option));
    if (plan->mode == PLAN_DRY_RUN)
        return plan_child(plan, args_copy(reproduction->args), "again", error) != NULL;
    plan_call(plan, "run", run_again, reproduction)->cleanup = children_cancel;
    return plan_check(reproduction->args, error);
}

static const Operation operations[] = {
    {"results reproduce",
     "Run a result again with the same compiler, flags, weights and inputs, or name what differs",
     "reports/reproduce",
     OP_WRITE,
     {result_id_option},
     plan_reproduce},
    {0},
};

const Subject reproduce_subject = {.operations = operations};
