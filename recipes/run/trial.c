#include "core/base/text.h"
#include "core/store/cache.h"
#include "core/store/objects.h"
#include "recipes/run/private.h"

#define MOST_CPUS 1024
#define HOTTEST_SHOWN 10
#define LONGEST_ERROR 1000
#define REFUSED "INVALID_ARGUMENT; "
#define CANNOT_RUN 126 /* exit statuses, as shells give them */
#define NOT_FOUND 127

/* IREE's tools print some of their errors among their outputs. */
static char *explain(const Call *call, const GError *cause)
{
    g_autoptr(GRegex) status =
        g_regex_new("^.*[A-Z_]{7}; .*", G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    if (!call->spawn.out || !g_regex_match(status, call->spawn.out->str, 0, &match))
        return g_strdup(cause->message);
    g_autofree char *line = g_match_info_fetch(match, 0);
    g_autofree char *shown = text_one_line(line, LONGEST_ERROR);
    return g_strconcat(cause->message, "\n", shown, NULL);
}

/* A mistake in the command or the set-up says nothing about the model, so it gets no verdict. */
static bool judge_failure(Trial *trial, int status, const char *message, GError **error)
{
    const Run *run = trial->run;
    if (arg_given(run->args, "input") && strstr(message, REFUSED) && !strstr(message, "; loading "))
        return fail(error, EINVAL, "an --input does not fit the function: %s",
                    strstr(message, REFUSED) + strlen(REFUSED));
    if (run->is_program || (status != CANNOT_RUN && status != NOT_FOUND)) {
        json_set_text(trial->result, "verdict", site_signal_of(status) ? "killed" : "failed");
        json_object_set_new(trial->result, "exit", json_integer(status));
    }
    return fail_status(error, run->passes_status ? status : 1, "%s%s", message,
                       runtime_advice(message));
}

bool trial_call(Step *step, Trial *trial, Call *call, GError **error)
{
    g_autoptr(List) argv = list_of(list_words(trial->prefix));
    g_autoptr(List) env = list_of(arg_words(trial->run->args, "env"));
    g_autoptr(GError) cause = NULL;
    list_add_all(argv, call->spawn.argv);
    list_add_all(env, call->spawn.env);
    Call whole = *call;
    whole.spawn.argv = list_words(argv);
    whole.spawn.env = list_words(env);
    bool ok = trial->site->kind->call(trial->site, step, &whole, &cause);
    call->elapsed_ns = whole.elapsed_ns;
    if (ok)
        return true;
    if (step_timed_out())
        json_set_text(trial->result, "verdict", "timeout");
    if (cause->domain != EXIT_STATUS)
        return fail_with(error, &cause);
    g_autofree char *message = explain(call, cause);
    return judge_failure(trial, cause->code, message, error);
}

/* Finding out reads a whole module, so the answer is kept. */
static Isa find_needs(Step *step, const Run *run)
{
    Plan *plan = step->plan;
    Hash key = hash_text(plan_string(plan, "isa %s", run_artifact_hash(plan, run->artifact)));
    char *note = plan_own(plan, cache_recall_note(plan->ws, &key), g_free), *arch = NULL;
    if (note) {
        int bits = (int)strtol(note, &arch, 10);
        return (Isa){*g_strstrip(arch) ? arch : NULL, bits};
    }
    g_autofree char *path = artifact_path(plan->job, run->artifact);
    Isa isa = isa_of_file(path);
    cache_keep_note(plan->ws, &key,
                    plan_string(plan, "%d %s", isa.vector_bits, isa.arch ? isa.arch : ""));
    return isa;
}

static bool check_site(Step *step, const Trial *trial, GError **error)
{
    Site *site = trial->site;
    FOR_EACH (const char, id, trial->cpus)
        if (site->cpus && g_ascii_strtoll(id, NULL, 10) >= site->cpus)
            return fail(error, EINVAL, "%s has no CPU %s; --cpus takes 0 to %d there", site->name,
                        id, site->cpus - 1);
    Isa needs = find_needs(step, trial->run);
    if (!site_probe_vectors(site, step, error))
        return false;
    if (site->isa.vector_bits)
        json_object_set_new(json_object_get(site->facts, "hardware"), "vector_bits",
                            json_integer(site->isa.vector_bits));
    return isa_check(trial->run->artifact, needs, site->name, site->isa, error);
}

static double mean_of(const Json *measurement)
{
    return json_number_value(json_object_get(measurement, "mean"));
}

static int hotter_first(const void *a, const void *b)
{
    double left = mean_of(*(Json *const *)a), right = mean_of(*(Json *const *)b);
    return (left < right) - (left > right);
}

static void rank_dispatches(Step *step, Json *dispatches)
{
    g_autoptr(GPtrArray) ranked = g_ptr_array_new();
    double total = 0;
    for (size_t i = 0; i < json_array_size(dispatches); i++) {
        g_ptr_array_add(ranked, json_incref(json_array_get(dispatches, i)));
        total += mean_of(json_array_get(dispatches, i));
    }
    g_ptr_array_sort(ranked, hotter_first);
    json_array_clear(dispatches);
    FOR_EACH (Json, dispatch, ranked) {
        if (dispatch_index < HOTTEST_SHOWN)
            step_log(step, "%5.1f%% %12.3f us  %s", 100 * mean_of(dispatch) / total,
                     mean_of(dispatch) / 1000, json_get_text(dispatch, "name"));
        json_array_append_new(dispatches, dispatch);
    }
}

static bool publish(Step *step, Trial *trial, GError **error)
{
    g_autoptr(Json) result = json_copy(trial->result);
    json_object_del(trial->result, "verdict");
    json_object_update(result, trial->site->facts);
    json_object_set_new(result, "settings", run_settings(step->plan->ws, trial->run));
    rank_dispatches(step, json_object_get(result, "dispatches"));
    return run_publish(step, trial->run, result, error);
}

static bool perform(Step *step, GError **error)
{
    Trial *trial = step->data;
    Site *site = trial->site;
    if (!site->kind->enter(site, step, error) || !check_site(step, trial, error) ||
        !(trial->run->is_program ? program_try : module_try)(step, trial, error))
        return false;
    site->kind->leave(site, step, false);
    if (!tracy_finish(step, trial, error))
        return false;
    const char *difference = json_get_text(json_object_get(trial->result, "check"), "difference");
    json_set_text(trial->result, "verdict", difference ? "failed" : "passed");
    return publish(step, trial, error) &&
           (!difference || fail(error, EIO, "the check failed: %s", difference)) &&
           file_remove_tree(site_scratch(step->plan, NULL), error);
}

/* A program that failed has a result too, so that no report shows an older pass as current. */
static bool abandon(Step *step, GError **error)
{
    Trial *trial = step->data;
    trial->site->kind->leave(trial->site, step, true);
    if (json_object_get(trial->result, "verdict"))
        publish(step, trial, NULL);
    file_remove_tree(site_scratch(step->plan, NULL), NULL);
    return true;
}

static bool add_cpu_range(List *ids, char *range)
{
    const char *first = strsep(&range, "-");
    guint64 from = 0, to = 0;
    if (!g_ascii_string_to_unsigned(first, 10, 0, MOST_CPUS - 1, &from, NULL) ||
        !g_ascii_string_to_unsigned(range ? range : first, 10, from, MOST_CPUS - 1, &to, NULL))
        return false;
    for (; from <= to && ids->len <= MOST_CPUS; from++)
        list_addf(ids, "%d", (int)from);
    return true;
}

static bool plan_prefix(Plan *plan, Trial *trial, GError **error)
{
    const Args *args = trial->run->args;
    const char *cpus = arg_text(args, "cpus"), *wrapper = arg_text(args, "wrapper");
    for (char *rest = cpus ? plan_string(plan, "%s", cpus) : NULL; rest;)
        if (!add_cpu_range(trial->cpus, strsep(&rest, ",")))
            return fail_syntax(error, "--cpus takes numbers and ranges such as 0-3,6, not '%s'",
                               cpus);
    list_sort(trial->cpus);
    g_autoptr(List) words = text_split_words(wrapper ? wrapper : "", error);
    list_add_all(trial->prefix, cpus ? WORDS("taskset", "-c", cpus) : NULL);
    list_add_all(trial->prefix, list_words(words));
    list_add_all(trial->prefix, trial->site->wrapper);
    return words != NULL;
}

static bool check_variables(const Args *args, GError **error)
{
    FOR_EACH_WORD (setting, arg_words(args, "env")) {
        size_t length = strspn(setting, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_");
        if (!length || g_ascii_isdigit(*setting) || setting[length] != '=')
            return fail_syntax(error, "--env takes KEY=VALUE, not '%.100s'", setting);
    }
    return true;
}

/* What a site that is known already cannot run is refused at once. */
static bool check_early(const Run *run, const Site *site, GError **error)
{
    Isa needs = run->compilation  ? isa_of_flags(list_words(run->compilation->flags))
                : run->is_program ? isa_of_file(run->source)
                                  : (Isa){0};
    bool is_known = site->is_emulated || (site->isa.arch && !streq(site->isa.arch, "riscv64"));
    return !is_known || isa_check(run->artifact, needs, site->name, site->isa, error);
}

static List *preview(Plan *plan, const Trial *trial, GError **error)
{
    const Run *run = trial->run;
    g_autoptr(List) command =
        run->is_program ? list_of(WORDS(run->source)) : module_preview(plan, trial, error);
    if (!command)
        return NULL;
    List *argv = list_of(arg_given(run->args, "env") ? WORDS("env") : NULL);
    list_add_all(argv, arg_words(run->args, "env"));
    list_add_all(argv, list_words(trial->prefix));
    list_add_all(argv, list_words(command));
    list_add_all(argv, arg_words(run->args, "arg"));
    return argv;
}

Step *trial_plan(Plan *plan, const Run *run, Site *site, const char *device, GError **error)
{
    Trial *trial = plan_new0(plan, Trial);
    *trial =
        (Trial){run, site, plan_list(plan), plan_list(plan),
                plan_own(plan, json_pack("{s[]}", "measurements"), (GDestroyNotify)json_decref)};
    if ((site->is_emulated && !run_refuse(run, WORDS("dispatches", "tracy"),
                                          "needs timings, and an emulator has none", error)) ||
        !check_variables(run->args, error) || !plan_prefix(plan, trial, error) ||
        !check_early(run, site, error) ||
        !(run->is_program ? program_plan : module_plan)(plan, trial, error) ||
        !tracy_plan(plan, trial, error))
        return NULL;
    if (device)
        plan_hold_device(plan, device, NULL, NULL);
    tool_hold(plan, trial->benchmark ? trial->benchmark : trial->runner);
    Step *step = plan_call(plan, "measure", perform, trial);
    step->cleanup = abandon;
    plan_release(plan);
    return plan->mode != PLAN_DRY_RUN || (step->argv = preview(plan, trial, error)) ? step : NULL;
}
