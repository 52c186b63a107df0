#include "targets/compile/steps.h"

#include "core/hash/hash.h"
#include "targets/compile/artifact_compile.h"
#include "targets/compile/dispatches.h"
#include "targets/compile/dumps.h"
#include "targets/compile/invoke.h"
#include "targets/compile/links.h"
#include "targets/compile/speed_flags.h"
#include "targets/compile/staging.h"
#include "targets/iree/version.h"

/* Phases that are meant for a directory of their own must become artifacts first, like any dump. */
static void dump_phases_privately(List *argv, const char *private_directory)
{
    for (guint i = 0; i < argv->len; i++) {
        if (!g_str_has_prefix(argv->pdata[i], PHASES_FLAG))
            continue;
        g_free(argv->pdata[i]);
        argv->pdata[i] = g_strconcat(PHASES_FLAG, private_directory, "/" PHASES, NULL);
    }
}

static bool make_module(Step *step, GString *transcript, GError **error)
{
    CompileOutputs *outputs = step->data;
    const Compilation *compilation = outputs->compilation;
    const char *private_directory = step->relocation->private_directory;
    if (compilation->phases_directory)
        dump_phases_privately(step->argv, private_directory);
    if (compilation->dumps->len || compilation->phases_directory)
        step_progress(step, "dumping into %s", private_directory);
    mode_t mask = compile_outputs_before_tool(step->plan, outputs);
    bool made = speed_flags_compile(step, compilation, transcript, error);
    umask(mask);
    return made;
}

static bool obtain_module(Step *step, GError **error)
{
    CompileOutputs *outputs = step->data;
    const Compilation *compilation = outputs->compilation;
    g_autoptr(List) dumps = list_of(list_words(compilation->dumps));
    if (compilation->phases_directory)
        list_add(dumps, PHASES);
    g_autoptr(List) names = list_of(list_words(dumps));
    list_add_all(names, WORDS(compilation->result, WITHOUT_SPEED_FLAGS));

    Product product = artifact_compile_product(step, false);
    product.outputs = list_words(names);
    product.subject =
        plan_string(step->plan, "compile %s %s", compilation->model.source, compilation->target);
    product.subject_kind = "model";
    product.make = make_module;
    product.named = WORDS(SOURCES, CONFIGURATIONS);
    product.dumps = list_words(dumps);
    product.files = outputs->delivery.files;
    if (!product_obtain(step, &product, error))
        return false;
    speed_flags_settle(step, compilation, product.files);
    return true;
}

/* Beside the model: its weights and objects, and the files that flags name. */
static void record_other_sources(Step *step, const CompileOutputs *outputs)
{
    g_autofree char *model = compilation_first_input(outputs->compilation);
    FOR_EACH (const char, path, outputs->sources) {
        Hash hash;
        bool is_file = g_file_test(path, G_FILE_TEST_IS_REGULAR);
        if (is_file && !streq(path, model) && hash_file(path, &hash, NULL))
            step_record_input(step, path, hash.hex);
    }
}

static bool compile_model(Step *step, GError **error)
{
    CompileOutputs *outputs = step->data;
    const Compilation *compilation = outputs->compilation;
    if (!tool_check_whole(compilation->compiler, error))
        return false;
    tool_record_version(step, IREE_COMPILE, compilation->compiler);
    if (!compile_outputs_check(step->plan, outputs, error) || !obtain_module(step, error))
        return false;
    record_other_sources(step, outputs);
    if (compilation->with_benchmarks)
        dispatches_add_steps(step->plan, outputs);
    return true;
}

static bool publish(Step *step, GError **error)
{
    Plan *plan = step->plan;
    const CompileOutputs *outputs = step->data;
    const Compilation *compilation = outputs->compilation;
    if (!compile_outputs_deliver(plan, outputs, error))
        return false;
    const char *result = compilation_path(plan, compilation, compilation->result);
    step_fact(step, "output", result);
    step_log(step, "# compiled with %s: %s", compilation->compiler->origin,
             workspace_short_path(plan->ws, result));
    return compile_link_set(plan->job, compilation->target, compilation->link_name, error);
}

static bool abandon(Step *step, GError **error)
{
    return compile_outputs_abandon(step->plan, step->data, error);
}

void steps_add(Plan *plan, const Compilation *compilation)
{
    CompileOutputs *outputs = compile_outputs_new(plan, compilation);
    if (!compilation->is_trial)
        plan_hold_directory(plan, NEED_ALL, compilation->directory);
    tool_hold(plan, compilation->compiler);
    tool_hold(plan, compilation->importer);

    Step *stage = staging_add_step(plan, outputs);
    stage->flags = STEP_PREPARES;
    stage->cleanup = compilation->is_trial ? NULL : abandon;
    Step *compile = artifact_compile_add_step(plan, outputs, "compile", compilation->staged,
                                              compilation->result, list_words(compilation->flags));
    compile->function = compile_model;
    if (!compilation->is_trial)
        plan_call(plan, "compile", publish, outputs);
    plan_release(plan);

    if (plan->mode == PLAN_DRY_RUN && compilation->with_benchmarks)
        plan_note(plan,
                  "each file that this leaves in %s/" BENCHMARKS
                  " would then be compiled, and all zipped",
                  compilation->directory);
}
