/* --check: the outputs of a plain build on this machine, and the comparison with them. */
#include "core/store/objects.h"
#include "recipes/run/aside.h"
#include "recipes/run/benchmark.h"
#include "recipes/run/outputs.h"
#include "recipes/run/private.h"
#include "recipes/run/varied.h"
#include "targets/target.h"

#define REFERENCE_TARGET "host"
#define REFERENCE_SOURCE "reference.mlir"
#define REFERENCE_FAILED \
    "the check has nothing to compare with, since a build without your flags does not run here: "
#define REFERENCE_MODULE "check-reference.vmfb"

static bool link_source(Step *step, GError **error)
{
    const Trial *trial = step->data;
    g_autofree char *source = benchmark_source(step->plan, trial->run);
    const char *link = site_scratch(step->plan, REFERENCE_SOURCE);
    return file_remove_tree(link, error) && directory_make_parent(link, error) &&
           (symlink(source, link) == 0 || fail_errno(error, "cannot create %s", link));
}

static bool run_reference(Step *step, GError **error)
{
    Trial *trial = step->data;
    Words call = module_call(step->plan, trial, error);
    if (call && !arg_given(trial->run->args, "input"))
        call = trial->varied_call = varied_call(step, call, error);
    g_autoptr(List) argv =
        list_of(WORDS(trial->reference_runner->path, "--device=local-sync", OUTPUTS_IN_FULL));
    list_add(argv, "--module=" REFERENCE_MODULE); /* a whole path could have an @, which ends it */
    list_add_all(argv, call);
    Spawn spawn = {list_words(argv), site_scratch(step->plan, NULL), .out = trial->expected};
    if (call && !step_spawn(step, &spawn, error))
        return g_prefix_error(error, REFERENCE_FAILED), false;
    return call && artifact_add_text(step, "expected.txt", trial->expected->str, error);
}

static const Tool *find_compiler(Plan *plan, const Run *run, GError **error)
{
    if (run->compilation)
        return run->compilation->compiler;
    g_autofree char *source = benchmark_source(plan, run);
    if (file_exists(source))
        return tool_for_plan(plan, IREE_COMPILE, arg_text(run->args, "build-dir"), false, error);
    fail(error, ENOENT,
         "checking the outputs needs the module's source, and there is no %s; name it with "
         "--reference, or give --no-check",
         source);
    return NULL;
}

bool check_plan(Plan *plan, Trial *trial, GError **error)
{
    const char *tolerance = arg_text(trial->run->args, "tolerance");
    char *end = NULL;
    trial->tolerance = g_ascii_strtod(tolerance, &end);
    if (!*tolerance || *end || !(trial->tolerance >= 0 && trial->tolerance <= G_MAXFLOAT))
        return fail_syntax(error, "--tolerance takes a number such as 0.01, not '%s'", tolerance);
    const Tool *compiler = find_compiler(plan, trial->run, error);
    g_autoptr(Target) target = compiler ? target_load(plan->ws, REFERENCE_TARGET, error) : NULL;
    if (!target || !(trial->reference_runner = runtime_find(
                         plan, site_local(plan, REFERENCE_TARGET), trial->run, IREE_RUN, error)))
        return false;
    g_autoptr(List) flags = target_flags(target, NULL, NULL, NULL);
    trial->expected = site_text(plan);
    plan_call(plan, "reference", link_source, trial)->flags = STEP_PREPARES;
    aside_plan_compile(plan, compiler, REFERENCE_SOURCE, REFERENCE_MODULE, list_words(flags));
    Step *step = plan_call(plan, "reference", run_reference, trial);
    step_need(step, NEED_CPU, 1);
    step_need(step, NEED_MACHINE, NEED_SHARED);
    return true;
}

void check_judge(Step *step, Trial *trial, const char *actual)
{
    Comparison found = outputs_compare(trial->expected->str, actual, trial->tolerance);
    g_autofree char *summary =
        found.wrong ? g_strdup_printf("%" G_GINT64_FORMAT " of %" G_GINT64_FORMAT
                                      " values differ from this machine's: %s",
                                      found.wrong, MAX(found.values, found.wrong), found.first)
                    : g_strdup_printf("all %" G_GINT64_FORMAT
                                      " values agree with this machine's, within %.3g",
                                      found.values, found.largest_error);
    step_log(step, "check: %s", summary);
    step_fact(step, "check", summary);
    json_object_set_new(trial->result, "check",
                        json_pack("{sI sf sf so*}", "values", (json_int_t)found.values,
                                  "largest_error", MIN(found.largest_error, G_MAXDOUBLE),
                                  "tolerance", trial->tolerance, "difference",
                                  found.wrong ? json_text(summary) : NULL));
}
