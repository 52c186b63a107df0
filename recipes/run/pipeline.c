/* pipeline.h has the algorithm. */
#include "recipes/run/pipeline.h"

#include "core/store/cache.h"
#include "core/store/objects.h"
#include "recipes/run/build_dir.h"
#include "recipes/run/call.h"
#include "recipes/run/judge.h"
#include "recipes/run/module.h"
#include "recipes/run/play.h"
#include "recipes/run/program.h"
#include "recipes/run/question.h"
#include "recipes/run/scratch.h"
#include "targets/compile/command.h"

/* Finding out reads a whole module, so the answer is kept in the cache. */
static Isa find_needs(Plan *plan, const Run *run)
{
    Hash key = hash_text(plan_string(plan, "isa %s", run->artifact_hash));
    char *note = plan_own(plan, cache_recall_note(plan->ws, &key), g_free);
    if (note) {
        char *arch = NULL;
        int bits = (int)strtol(note, &arch, 10);
        g_strstrip(arch);
        return (Isa){.arch = *arch ? arch : NULL, .vector_bits = bits};
    }
    Isa needs = isa_of_file(run->file);
    note = plan_string(plan, "%d %s", needs.vector_bits, needs.arch ? needs.arch : "");
    cache_keep_note(plan->ws, &key, note);
    return needs;
}

/* The next run of the batch may have an artifact of the same name, and another compiler. */
static bool take_artifact(Step *step, GError **error)
{
    Plan *plan = step->plan;
    Run *run = step->data;
    const char *own_name = run_artifact_name(plan, run, run->artifact);
    Hash hash = hash_from_hex(record_output_hash(&plan->job->record, run->artifact));
    if (*run->folder && !artifact_add_object(step, own_name, &hash, error))
        return false;
    run->file = plan_own(plan, artifact_path(plan->job, own_name), g_free);
    run->artifact_hash = plan_string(plan, "%s", hash.hex);
    g_autoptr(CompiledModule) compiled = compiled_module_of(plan->job, hash.hex);
    if (compiled)
        run->compiler = plan_own(plan, g_strdup(compiled->compiler), g_free);
    run->needs = find_needs(plan, run);
    return !run->machine->knows_isa ||
           machine_check_code(run->machine, run->path, run->needs, error);
}

static bool list_commands(Step *step, GError **error)
{
    Run *run = step->data;
    if (run->is_program)
        return program_list_commands(step, run, error);
    if (!play_is_whole_run(run))
        return module_list_commands(step, run, error);
    run->commands = plan_own(step->plan, g_ptr_array_new(), g_ptr_array_unref);
    if (run->machine->can & CAN_RUN_LINUX)
        g_ptr_array_add(run->commands, play_command(step->plan, run));
    return true;
}

static bool plan_model(Plan *plan, Run *run, GError **error)
{
    if (!call_plan(plan, run, error))
        return false;
    return run->machine->can & USES_PLAYER ? play_plan(plan, run, error)
                                           : module_plan(plan, run, error);
}

/* What a machine that is known already cannot run is refused before there is a job. */
static bool check_code_early(const Run *run, GError **error)
{
    if (!run->machine->knows_isa)
        return true;
    Isa needs = {0};
    if (run->compilation)
        needs = isa_of_flags(list_words(run->compilation->flags));
    else if (run->is_program)
        needs = isa_of_file(run->source);
    return machine_check_code(run->machine, run->path, needs, error);
}

static void plan_preparing(Plan *plan, StepFunc prepare, void *data)
{
    Step *step = plan_call(plan, "prepare", prepare, data);
    step->flags = STEP_PREPARES;
}

static bool remove_scratch(Step *step, GError **error)
{
    scratch_remove(step->plan, NULL);
    return true;
}

bool pipeline_add(Plan *plan, Batch *batch, Run *run, GError **error)
{
    run->machine = batch->machine;
    g_ptr_array_add(batch->runs, run);
    if (!check_code_early(run, error))
        return false;
    if (batch->runs->len == 1)
        plan_cleanup(plan, "prepare", remove_scratch, NULL);
    plan_preparing(plan, take_artifact, run);
    bool is_planned =
        run->is_program ? program_plan(plan, run, error) : plan_model(plan, run, error);
    if (!is_planned)
        return false;
    plan_preparing(plan, list_commands, run);
    return true;
}

static bool judge(Step *step, GError **error)
{
    if (!question_begin_again_if_outdated(step, step->data) &&
        !judge_batch(step, step->data, error))
        return false;
    return scratch_remove(step->plan, error);
}

static bool judge_after_failure(Step *step, GError **error)
{
    judge_batch(step, step->data, NULL);
    scratch_remove(step->plan, NULL);
    return true;
}

bool pipeline_finish(Plan *plan, Batch *batch, GError **error)
{
    /* Clean-ups run latest first, so this one follows the machine's, which may add Outcomes. */
    plan_cleanup(plan, "prepare", judge_after_failure, batch);
    if (!batch->machine->plan(plan, batch->machine, batch, error))
        return false;
    plan_call(plan, "judge", judge, batch);
    return true;
}

static Run *plan_with_fitting_compiler(Plan *plan, const Batch *batch, const Args *args,
                                       GError **error)
{
    BuildDir choice;
    GError *lack = NULL;
    build_dir_choose(plan, batch->backend, batch->machine, args, &choice, &lack);
    if (!plan_tolerate(plan, &lack, error))
        return NULL;
    if (choice.reason && !list_has(plan->notes, choice.reason))
        plan_note(plan, "%s", choice.reason);
    return run_plan_artifact_with(plan, batch->backend, args, choice.build_dir, error);
}

static Run *plan_with_winner(Plan *plan, const Batch *batch, const Args *args, GError **error)
{
    Run *run = run_plan_artifact(plan, batch->backend, args, error);
    if (!run || build_dir_check_compiler(plan, batch->machine, run->build_dir, error))
        return run;
    g_prefix_error(error, "the winner does not suit this backend, so tune the model on it: ");
    return NULL;
}

static bool add_run(Plan *plan, Batch *batch, const Args *args, const char *folder, GError **error)
{
    Run *run = arg_flag(args, "tuned") ? plan_with_winner(plan, batch, args, error)
                                       : plan_with_fitting_compiler(plan, batch, args, error);
    if (!run)
        return false;
    run->folder = folder;
    return pipeline_add(plan, batch, run, error);
}

/* The children of a sweep become runs of this job instead. */
static bool add_children_as_runs(Plan *plan, Batch *batch, GError **error)
{
    g_autoptr(GPtrArray) requests = g_ptr_array_new();
    FOR_EACH (const Child, child, plan->children)
        g_ptr_array_add(requests, plan_own(plan, args_copy(child->args), args_free));
    g_ptr_array_set_size(plan->children, 0);
    FOR_EACH (const Args, args, requests) {
        const char *folder = requests->len > 1 ? plan_string(plan, "%u/", args_index + 1) : "";
        if (!add_run(plan, batch, args, folder, error))
            return false;
    }
    return true;
}

/* The timeout is the boot's, however long its models take to compile. */
static bool put_off_timeout(Step *step, GError **error)
{
    step_set_timeout(0);
    return true;
}

static bool plan_sweep(Plan *plan, const Backend *backend, const Machine *machine, GError **error)
{
    /* A sweep reads its target for --hw, and bare-metal programs need neither. */
    const char *target = run_target(backend, plan->args);
    bool is_bare = !(machine->can & CAN_RUN_LINUX);
    if (!target || (is_bare && run_use_of_files(plan->args) == FOR_PROGRAMS))
        target = "host";
    return sweep_plan(plan, plan->args, target, error);
}

static bool plan_batch(Plan *plan, Batch *batch, GError **error)
{
    if (batch->machine->can & SHARES_BOOT)
        plan_preparing(plan, put_off_timeout, NULL);
    question_plan_doubt(plan, batch);
    bool has_runs = plan->children->len ? add_children_as_runs(plan, batch, error)
                                        : add_run(plan, batch, plan->args, "", error);
    return has_runs && pipeline_finish(plan, batch, error);
}

bool pipeline_plan(Plan *plan, const Backend *backend, GError **error)
{
    const Args *args = plan->args;
    if (!arg_given(args, "model")) {
        if (backend->kind->plan_own_programs)
            return backend->kind->plan_own_programs(plan, backend, error);
        return fail_syntax(error, "run needs MODEL: %s", input_options->help);
    }
    if (!run_check_request(args, error))
        return false;
    Machine *machine = backend->kind->open(plan, backend, error);
    if (!machine || !plan_sweep(plan, backend, machine, error))
        return false;

    /* The compiles of one job would mix their dispatches' benchmarks. */
    bool shares_boot = machine->can & SHARES_BOOT;
    bool is_sweep = plan->children->len > 0;
    if (is_sweep && (!shares_boot || arg_flag(args, "dispatches")))
        return true;
    question_prepare(plan, backend, machine);
    if (!run_options_check(args, machine->can, run_use_of_files(args), error))
        return false;
    if (machine->runtime_source == RUNTIME_TO_ASK && plan->mode == PLAN_JOB)
        return backend->kind->plan_question(plan, backend, machine, error);
    if (machine->runtime_source == RUNTIME_TO_ASK && plan->mode == PLAN_DRY_RUN)
        plan_note(plan,
                  "%s would first be asked what its run-time loads, which decides the compiler",
                  machine->name);
    return plan_batch(plan, batch_new(plan, backend, machine), error);
}
