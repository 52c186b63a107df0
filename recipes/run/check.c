#include "recipes/run/check.h"

#include "core/store/objects.h"
#include "recipes/run/call.h"
#include "recipes/run/check_inputs.h"
#include "recipes/run/output/markers.h"
#include "recipes/run/output/values.h"
#include "recipes/run/runtime.h"
#include "recipes/run/scratch.h"
#include "targets/compile/scratch.h"
#include "targets/target.h"

#define REFERENCE_TARGET "host"
#define REFERENCE_SOURCE "reference.mlir"
#define REFERENCE_MODULE "check-reference.vmfb"

static bool link_source(Step *step, GError **error)
{
    g_autofree char *source = call_source(step->plan, step->data);
    const char *link = scratch_path(step->plan, REFERENCE_SOURCE);
    if (!file_remove_tree(link, error) || !directory_make_parent(link, error))
        return false;
    return symlink(source, link) == 0 || fail_errno(error, "cannot create %s", link);
}

/* Known before the boot, which may take an hour. */
static bool check_fits_console(const Run *run, GError **error)
{
    size_t size = run->reference->expected->len;
    if (!(run->machine->can & HAS_CONSOLE) || size <= GUEST_OUTPUT_LIMIT / 2)
        return true;
    return fail(error, EFBIG,
                "the outputs are %.1f MiB of text, and a check on %s takes at most %d, since they "
                "come over its console; check a smaller input, or leave out --check",
                (double)size / (1 << 20), run->machine->name, GUEST_OUTPUT_LIMIT / 2 >> 20);
}

static bool run_reference(Step *step, GError **error)
{
    const Run *run = step->data;
    Reference *reference = run->reference;
    reference->call = call_flags(step->plan, run, error);
    if (reference->call && !*run->options.inputs)
        reference->call = check_inputs_vary(step, run, reference->call, error);
    if (!reference->call)
        return false;
    g_autoptr(List) argv =
        list_of(WORDS(reference->runner->path, "--device=local-sync", ALL_VALUES_FLAG));
    list_add(argv, "--module=" REFERENCE_MODULE); /* a whole path could have an @, which ends it */
    list_add_all(argv, reference->call);
    Spawn spawn = {
        .argv = list_words(argv),
        .cwd = scratch_path(step->plan, NULL),
        .out = reference->expected,
    };
    if (!step_spawn(step, &spawn, error)) {
        g_prefix_error(error, "the check has nothing to compare with, since a build without your "
                              "flags does not run here: ");
        return false;
    }
    const char *name = run_artifact_name(step->plan, run, "expected.txt");
    return artifact_add_text(step, name, reference->expected->str, error) &&
           check_fits_console(run, error);
}

static const Tool *find_compiler(Plan *plan, const Run *run, GError **error)
{
    if (run->compilation)
        return run->compilation->compiler;
    g_autofree char *source = call_source(plan, run);
    if (file_exists(source))
        return tool_for_plan(plan, IREE_COMPILE, arg_text(run->args, "build-dir"), false, error);
    fail(error, ENOENT,
         "checking the outputs needs the module's source, and there is no %s; name it with "
         "--reference, or give --no-check",
         source);
    return NULL;
}

bool check_plan(Plan *plan, Run *run, GError **error)
{
    const Tool *compiler = find_compiler(plan, run, error);
    if (!compiler)
        return false;
    g_autoptr(Target) target = target_load(plan->ws, REFERENCE_TARGET, error);
    if (!target)
        return false;
    run->reference = plan_new0(plan, Reference);
    run->reference->expected = scratch_text(plan);
    run->reference->runner = runtime_of_compiler(plan, run, IREE_RUN, error);
    if (!run->reference->runner)
        return false;

    Step *linking = plan_call(plan, "reference", link_source, run);
    linking->flags = STEP_PREPARES;
    g_autoptr(List) flags = target_flags(target, NULL, NULL, NULL);
    ScratchCompile compile = {
        .compiler = compiler,
        .directory = scratch_path(plan, NULL),
        .input = REFERENCE_SOURCE,
        .output = REFERENCE_MODULE,
        .flags = list_words(flags),
    };
    scratch_compile_plan(plan, &compile);
    Step *running = plan_call(plan, "reference", run_reference, run);
    step_need(running, NEED_CPU, 1);
    step_need(running, NEED_MACHINE, NEED_SHARED);
    return true;
}

static char *summarise(const Comparison *found)
{
    if (found->wrong)
        return g_strdup_printf("%" G_GINT64_FORMAT " of %" G_GINT64_FORMAT
                               " values differ from this machine's: %s",
                               found->wrong, MAX(found->values, found->wrong), found->first);
    return g_strdup_printf("all %" G_GINT64_FORMAT " values agree with this machine's, within %.3g",
                           found->values, found->largest_error);
}

char *check_outputs(const Run *run, const char *actual, Check *check)
{
    double tolerance = run->options.tolerance;
    Comparison found = values_compare(run->reference->expected->str, actual, tolerance);
    char *summary = summarise(&found);
    *check = (Check){
        .was_made = true,
        .values = found.values,
        .largest_error = MIN(found.largest_error, G_MAXDOUBLE),
        .tolerance = tolerance,
        .difference = found.wrong ? g_strdup(summary) : NULL,
    };
    return summary;
}
