#include "recipes/chipyard/run/experiment.h"

#include "core/hash/hash.h"
#include "recipes/results/results.h"

#include <elf.h>

#define MEMORY_BASE 0x80000000U /* where Chipyard's cores start; Linux programs load far below */

ProgramKind program_kind(const char *path)
{
    Elf64_Ehdr header;
    g_autoptr(GString) start = file_read_start(path, sizeof header, NULL);
    if (!start || start->len < sizeof header)
        return PROGRAM_FOREIGN;
    memcpy(&header, start->str, sizeof header);
    if (memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_machine != EM_RISCV ||
        header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_type == ET_REL || !header.e_entry)
        return PROGRAM_FOREIGN;
    return header.e_entry >= MEMORY_BASE ? PROGRAM_BARE_METAL : PROGRAM_LINUX;
}

Experiment *experiment_new(Plan *plan, Chipyard *cy, GError **error)
{
    const char *limit = arg_text(plan->args, "max-cycles");
    guint64 cycles = 0;
    if (limit && !g_ascii_string_to_unsigned(limit, 10, 0, G_MAXINT64, &cycles, NULL)) {
        fail_syntax(error, "--max-cycles takes a whole number, not '%s'", limit);
        return NULL;
    }
    Experiment *experiment = plan_new0(plan, Experiment);
    *experiment = (Experiment){
        cy,
        plan_own(plan, backend_open(plan->ws, cy->name, error), (GDestroyNotify)backend_free),
        plan_own(plan, g_ptr_array_new(), (GDestroyNotify)g_ptr_array_unref),
        chipyard_own_json(cy, json_array()),
        .max_cycles = (int64_t)cycles,
        .hardware = chipyard_own_json(cy, json_object()),
        .log = plan_own(plan, uartlog_new(), (GDestroyNotify)uartlog_free)};
    return experiment->backend ? experiment : NULL;
}

const char *experiment_name(Plan *plan)
{
    if (plan->mode != PLAN_JOB)
        return "merlinfs-JOB";
    g_autofree char *tag = job_tag(plan->job);
    return plan_string(plan, "merlinfs-%.6s-" JOB_ID, hash_text(tag).hex, plan->job->id);
}

static bool publish(Step *step, const Experiment *experiment, size_t index, Json *found,
                    GError **error)
{
    const Run *run = array_item(experiment->runs, (guint)index);
    g_autoptr(Json) result = json_copy(found);
    json_object_del(result, "time");
    json_object_set(result, "hardware", experiment->hardware);
    if (run) {
        json_object_set(result, "reported_model", json_object_get(result, "model"));
        json_object_set(result, "reported_variant", json_object_get(result, "variant"));
        json_object_del(result, "model");
        json_object_del(result, "variant");
        json_object_update(result, json_array_get(experiment->extras, index));
        return run_publish(step, run, result, error);
    }
    g_autoptr(Json) whole =
        json_pack("{ss so sn so ss ss sn}", "backend", experiment->backend->name, "target",
                  json_text(backend_target(experiment->backend)), "hw", "label",
                  json_text(job_text(step->plan->job, "label")), "model", "workload", "variant",
                  "default", "artifact_sha256");
    json_object_update(whole, result);
    return result_publish(step, whole, error);
}

static const char *verdict_in_words(Plan *plan, const Json *result)
{
    const char *verdict = json_get_text(result, "verdict");
    const char *raw = json_get_text(result, "raw_verdict");
    bool status_decided = streq(verdict, "passed") || json_get_int(result, "exit_code");
    if (json_is_true(json_object_get(result, "guest_reported")) && status_decided)
        return plan_string(plan, "%s: the program exited with status %d", verdict,
                           (int)json_get_int(result, "exit_code"));
    return raw ? plan_string(plan, "%s: %s", verdict, raw) : verdict;
}

static const char *last_dispatch(Plan *plan, const Json *result)
{
    const char *name = json_get_text(result, "last_dispatch");
    return name ? plan_string(plan, "; the last dispatch entered was %s", name) : "";
}

static const char *advice(Plan *plan, const Experiment *experiment, const Json *result)
{
    const char *verdict = json_get_text(result, "verdict");
    const char *code = plan_string(plan, "%d", (int)json_get_int(result, "exit_code"));
    if (result_exit_is_accepted(result, code))
        return plan_string(plan,
                           "; its timings are in the result, and `merlinfs backend config %s "
                           "accept_exit=%s` makes such a job done",
                           experiment->backend->name, code);
    if (streq(verdict, "unknown"))
        return "; the log ends before the program reported its status";
    if (streq(verdict, "failed") && streq(code, "0") && !json_get_text(result, "raw_verdict"))
        return "; the simulator died, and the log has its last words";
    return "";
}

static bool judge(Step *step, const Experiment *experiment, Json *result, const Run *run,
                  GError **error)
{
    const char *verdict = json_get_text(result, "verdict");
    const char *words = verdict_in_words(step->plan, result);
    bool measured = json_array_size(json_object_get(result, "measurements"));
    if (result_exit_is_accepted(result,
                                json_get_text(experiment->backend->config, "accept_exit"))) {
        json_object_set_new(result, "accepted", json_true());
        return true;
    }
    if (streq(verdict, "passed"))
        return measured || !run || run->is_program ||
               fail(error, EIO, "%s ended well, but printed no timings", run->model);
    return fail_status(error, streq(verdict, "timeout") ? EXIT_TIMED_OUT : 1,
                       "the verdict%s%s is %s%s%s", run ? " on " : "", run ? run->model : "", words,
                       advice(step->plan, experiment, result),
                       measured ? "" : last_dispatch(step->plan, result));
}

/* Gives the results, of which there is then at least one. `stopped` is the verdict if the job ended
 * the simulation before the log had one of its own. */
static Json *settle(Experiment *experiment, const char *stopped)
{
    Json *results = uartlog_results(experiment->log);
    if (!json_array_size(results))
        json_array_append_new(results, json_pack("{ss s[]}", "verdict", "unknown", "measurements"));
    Json *last = json_array_get(results, json_array_size(results) - 1);
    if (experiment->boots_linux)
        results_require_report(results);
    if (stopped && g_strv_contains(WORDS("unknown", "killed"), json_get_text(last, "verdict")))
        json_set_text(last, "verdict", stopped);
    return results;
}

static bool publish_all(Step *step, Experiment *experiment, Json *results, GError **error)
{
    g_autoptr(GError) first = NULL;
    for (size_t i = 0; i < json_array_size(results); i++) {
        Json *result = json_array_get(results, i);
        if (!first)
            step_fact(step, "verdict", verdict_in_words(step->plan, result));
        judge(step, experiment, result, array_item(experiment->runs, (guint)i),
              first ? NULL : &first);
        if (!publish(step, experiment, i, result, error))
            return false;
    }
    const Run *missed = array_item(experiment->runs, (guint)json_array_size(results));
    if (!first && missed)
        return fail(error, EIO, "the simulation ended before it came to %s", missed->model);
    return !first || fail_with(error, &first);
}

bool experiment_conclude(Step *step, Experiment *experiment, GError **error)
{
    return publish_all(step, experiment, settle(experiment, NULL), error);
}

void experiment_abandon(Step *step, Experiment *experiment, bool timed_out)
{
    Json *results = settle(experiment, timed_out ? "timeout" : "killed");
    publish_all(step, experiment, results, NULL);
    const Json *last = json_array_get(results, json_array_size(results) - 1);
    if (json_get_text(last, "last_dispatch"))
        step_fact(step, "last_dispatch", json_get_text(last, "last_dispatch"));
    const Run *run = experiment->runs->len > 1
                         ? array_item(experiment->runs, (guint)json_array_size(results) - 1)
                         : NULL;
    if (timed_out)
        step_set_stage(step, plan_string(step->plan, "simulate%s%s%s", run ? " " : "",
                                         run ? run->model : "", last_dispatch(step->plan, last)));
}
