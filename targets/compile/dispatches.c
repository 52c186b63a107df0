#include "targets/compile/dispatches.h"

#include "core/archive/archive.h"
#include "core/store/objects.h"
#include "targets/compile/artifact_compile.h"
#include "targets/compile/dumps.h"
#include "targets/compile/flag_kinds.h"
#include "targets/compile/invoke.h"

/* A dispatch's source has the tile sizes that it has in the model. IREE 3.14 drops those if it
 * compiles from the start, and then fails, or makes code that can be ten times as slow. */
#define KEEP_TILE_SIZES "--compile-from=executable-configurations"

/* The names of the dispatches whose sources the compiler has dumped. */
static List *list_dispatches(const CompileOutputs *outputs)
{
    List *dispatches = list_new();
    const char *name = NULL;
    Json *hash = NULL;
    json_object_foreach (outputs->delivery.files, name, hash) {
        const char *file = path_below(name, BENCHMARKS);
        if (file && !strchr(file, '/') && g_str_has_suffix(file, ".mlir"))
            g_ptr_array_add(dispatches, g_strndup(file, strlen(file) - strlen(".mlir")));
    }
    list_sort(dispatches);
    return dispatches;
}

static const char *source_name(Plan *plan, const char *dispatch)
{
    return plan_string(plan, BENCHMARKS "/%s.mlir", dispatch);
}

static const char *module_name(Plan *plan, const char *dispatch)
{
    return plan_string(plan, BENCHMARKS "/vmfb/%s.vmfb", dispatch);
}

/* This keeps to the sources that the model's compile found: finding them each time would be slow.
 */
static bool make_dispatch(Step *step, GString *transcript, GError **error)
{
    const CompileOutputs *outputs = step->data;
    mode_t mask = privacy_narrow_umask(privacy_readers(list_words(outputs->sources), "/"));
    bool made = invoke_compiler(step, outputs->compilation, transcript, error);
    umask(mask);
    return made;
}

static bool compile_dispatch(Step *step, GError **error)
{
    Product product = artifact_compile_product(step, true);
    product.outputs = WORDS(path_below(step->output, product.directory));
    product.make = make_dispatch;
    return product_obtain(step, &product, error);
}

/* Other processes made the modules, so only the job's record knows of them. This adds them to the
 * outputs, and gives the paths of the dispatches' sources and modules. */
static List *collect_files(Plan *plan, CompileOutputs *outputs)
{
    g_autoptr(List) dispatches = list_dispatches(outputs);
    List *paths = list_new();
    FOR_EACH (const char, dispatch, dispatches) {
        FOR_EACH_WORD (name, WORDS(source_name(plan, dispatch), module_name(plan, dispatch))) {
            const char *hash = record_output_hash(&plan->job->record, name);
            if (!hash)
                continue;
            json_set_text(outputs->delivery.files, name, hash);
            g_ptr_array_add(paths, artifact_path(plan->job, name));
        }
    }
    list_sort(paths);
    return paths;
}

static char *zip_name(const Compilation *compilation)
{
    const char *stem = compilation->model.stem;
    if (!compilation->hw)
        return g_strdup_printf("%s_%s_benchmarks.zip", stem, compilation->target);
    return g_strdup_printf("%s_%s_%s_benchmarks.zip", stem, compilation->target, compilation->hw);
}

static bool zip_dispatches(Step *step, GError **error)
{
    CompileOutputs *outputs = step->data;
    g_autoptr(List) members = collect_files(step->plan, outputs);
    g_autofree char *name = zip_name(outputs->compilation);
    g_autofree char *path = job_path(step->plan->job, ".zip");
    Hash hash;
    bool zipped = zip_write_files(path, list_words(members), error) &&
                  artifact_add_file(step, name, path, true, &hash, error);
    unlink(path);
    if (zipped)
        json_set_text(outputs->delivery.files, name, hash.hex);
    return zipped;
}

static bool only_reads(Words words)
{
    g_autoptr(ParsedFlags) parsed = flags_parse(words, NULL);
    if (!parsed)
        return false;
    FOR_EACH (const Flag, flag, parsed->flags)
        if (flag_has_unknown_effects(flag))
            return false;
    return true;
}

/* Takes one flag from `*words`, with any values that are words of their own. */
static List *take_flag(Words *words)
{
    List *flag = list_new();
    Words at = *words;
    do
        list_add(flag, *at++);
    while (*at && !strchr("-@", (*at)[0]));
    *words = at;
    return flag;
}

/* Merlin gives a dispatch only the target's flags. One that will be timed needs the user's too, but
 * for those that may write a file or execute something. */
static List *flags_for_dispatches(const Compilation *compilation)
{
    List *flags = list_of(list_words(compilation->target_flags));
    list_add_all(flags, list_words(compilation->needed_flags));
    Words rest = list_words(compilation->dispatch_flags);
    while (*rest) {
        g_autoptr(List) flag = take_flag(&rest);
        if (only_reads(list_words(flag)))
            list_add_all(flags, list_words(flag));
    }
    if (tool_is_stock(compilation->compiler))
        list_add(flags, KEEP_TILE_SIZES);
    return flags;
}

void dispatches_add_steps(Plan *plan, CompileOutputs *outputs)
{
    g_autoptr(List) flags = flags_for_dispatches(outputs->compilation);
    g_autoptr(List) dispatches = list_dispatches(outputs);
    if (!dispatches->len)
        step_log(NULL,
                 "# the compiler wrote no dispatch benchmarks; it makes none for dynamic shapes");
    else if (list_has(flags, KEEP_TILE_SIZES))
        step_log(NULL, "# the dispatches get " KEEP_TILE_SIZES ", to keep the model's tile sizes");
    FOR_EACH (const char, dispatch, dispatches) {
        Step *step = artifact_compile_add_step(plan, outputs, dispatch, source_name(plan, dispatch),
                                               module_name(plan, dispatch), list_words(flags));
        step->flags |= STEP_PARALLEL;
        step->function = compile_dispatch;
    }
    Step *zip = plan_call(plan, "zip", zip_dispatches, outputs);
    zip->flags = STEP_ALWAYS;
}
