#include "targets/compile/steps.h"

#include "core/archive/archive.h"
#include "core/base/module.h"
#include "core/base/text.h"
#include "core/job/pointers.h"
#include "core/store/objects.h"
#include "core/store/outdir.h"
#include "targets/compile/diagnosis.h"
#include "targets/compile/flags.h"
#include "targets/compile/key.h"
#include "targets/compile/ownership.h"
#include "targets/iree/identity.h"

#define ONNX_OPSET "17"

/* From peaks measured on models of 12 kB to 180 MB. */
static int memory_mib(const char *input, int least, int per_mib)
{
    struct stat info;
    return least + (stat(input, &info) == 0 ? (int)(info.st_size >> 20) * per_mib : 0);
}

static const char *in_directory(Plan *plan, const Compilation *compilation, const char *name)
{
    return plan_string(plan, "%s/%s", compilation->directory, name);
}

static bool roll_back(Step *step, GError **error)
{
    ownership_claim(step->plan, step->data, NULL);
    return outdir_settle(step->plan->job, false, error);
}

static void record_source(const Step *step, const char *path, const Hash *hash)
{
    step_record(step, "inputs", path, json_text(hash->hex));
}

/* The compiler would stop at a byte order mark. */
static bool copy_without_bom(const char *source, const char *to, GError **error)
{
    g_autoptr(GMappedFile) file = g_mapped_file_new(source, FALSE, error);
    size_t size = file ? g_mapped_file_get_length(file) : 0;
    if (file && size <= strlen(BOM))
        return fail(error, EINVAL, "%s is empty; export the model again", source);
    return file && file_create(to, g_mapped_file_get_contents(file) + strlen(BOM),
                               size - strlen(BOM), 0666, error);
}

static bool keep_source(Step *step, const Compilation *compilation, Hash *hash, GError **error)
{
    const char *source = compilation->model.source;
    g_autoptr(GString) start = file_read_start(source, strlen(BOM), error);
    g_autofree char *clean =
        start && streq(start->str, BOM) ? job_path(step->plan->job, ".source") : NULL;
    Hash original;
    bool ok =
        start &&
        (!clean || (file_remove_tree(clean, error) && copy_without_bom(source, clean, error) &&
                    hash_file(source, &original, error))) &&
        artifact_add_file(step, compilation->staged, clean ? clean : source, false, hash, error);
    if (clean)
        unlink(clean);
    if (ok)
        record_source(step, source, clean ? &original : hash);
    return ok;
}

static bool stage_copy(Step *step, GError **error)
{
    const Compilation *compilation = step->data;
    const char *out = compilation->directory, *name = compilation->staged;
    g_autofree char *kept = artifact_path(step->plan->job, name);
    Hash hash;
    if (!outdir_take(step->plan->job, out, error) || !keep_source(step, compilation, &hash, error))
        return false;
    return outdir_has(out, name, &hash) ||
           (ownership_check(step->plan, compilation, name, error) &&
            ownership_claim(step->plan, compilation, error) && outdir_set_aside(out, name, error) &&
            outdir_put(out, name, kept, &hash, error));
}

static bool stage_in_place(Step *step, GError **error)
{
    const Compilation *compilation = step->data;
    const char *staged = in_directory(step->plan, compilation, compilation->staged);
    g_autoptr(GString) start = file_read_start(staged, strlen(BOM), NULL);
    if (start && streq(start->str, BOM))
        return fail(error, EINVAL,
                    "%s is compiled where it is, and the compiler would stop at its byte order "
                    "mark; save it as UTF-8 without one",
                    staged);
    Hash hash;
    if (!outdir_take(step->plan->job, compilation->directory, error) ||
        !artifact_add_file(step, compilation->staged, staged, false, &hash, error))
        return false;
    record_source(step, staged, &hash);
    return true;
}

static void describe_import(Step *step, Inputs *inputs)
{
    key_describe_import(inputs, step->plan->ws, step->data);
}

static bool run_importer(Step *step, GString *transcript, GError **error)
{
    const char *output = step->argv->pdata[step->argv->len - 1];
    if (step_spawn(step, &(Spawn){.transcript = transcript, .trim_lines = true}, error) &&
        (file_exists(output) || fail(error, EIO, "the importer succeeded but wrote no %s", output)))
        return true;
    unlink(output);
    g_prefix_error(error, "cannot import %s; is it a whole ONNX model? ",
                   ((const Compilation *)step->data)->model.source);
    return false;
}

static bool stage_import(Step *step, GError **error)
{
    const Compilation *compilation = step->data;
    const char *source = compilation->model.source, *name = compilation->staged;
    Product product = {
        compilation->directory,     WORDS(name),     plan_string(step->plan, "import %s", source),
        memory_mib(source, 200, 8), describe_import, run_importer};
    Hash hash;
    step_record(step, "tools", IREE_IMPORT_ONNX, identity_summary(step, compilation->importer));
    if (!outdir_take(step->plan->job, compilation->directory, error) ||
        !ownership_check(step->plan, compilation, name, error) ||
        !product_obtain(step, &product, error) || !hash_file(source, &hash, error))
        return false;
    record_source(step, source, &hash);
    return ownership_claim(step->plan, compilation, error);
}

static void describe_compile(Step *step, Inputs *inputs)
{
    key_describe_compile(inputs, step->plan->ws, step->data, list_words(step->argv));
}

static bool run_compiler(Step *step, GString *transcript, GError **error)
{
    if (diagnosis_run_compiler(step, step->data, transcript, error))
        return true;
    unlink(step->argv->pdata[3]);
    return false;
}

static Step *add_compile_step(Plan *plan, const Compilation *compilation, const char *stage,
                              Words names, const List *flags)
{
    Step *step =
        plan_command(plan, stage,
                     WORDS(compilation->compiler->path, in_directory(plan, compilation, names[0]),
                           "-o", in_directory(plan, compilation, names[1])));
    list_add_all(step->argv, list_words(flags));
    step->flags = STEP_PREPARES;
    step->data = (void *)compilation;
    return step;
}

static bool compile_dispatch(Step *step, GError **error)
{
    const Compilation *compilation = step->data;
    Product product = {compilation->directory,
                       WORDS(path_below(step->argv->pdata[3], compilation->directory)),
                       NULL,
                       memory_mib(step->argv->pdata[1], 200, 4),
                       describe_compile,
                       run_compiler};
    return product_obtain(step, &product, error);
}

static bool zip_dispatches(Step *step, GError **error)
{
    const Compilation *compilation = step->data;
    const char *name = plan_string(step->plan, "%s_%s%s%s_benchmarks.zip", compilation->model.stem,
                                   compilation->target, compilation->hw ? "_" : "",
                                   compilation->hw ? compilation->hw : "");
    const char *path = in_directory(step->plan, compilation, name);
    g_autoptr(List) names = directory_walk(compilation->directory, BENCHMARKS);
    g_autoptr(List) files = list_new();
    FOR_EACH (const char, file, names)
        if (g_str_has_suffix(file, ".mlir") || g_str_has_suffix(file, ".vmfb"))
            list_addf(files, "%s/%s", compilation->directory, file);
    const ArchiveModule *archive = module_load("archive", error);
    return archive && outdir_set_aside(compilation->directory, name, error) &&
           archive->write_flat_zip(path, list_words(files), error) &&
           artifact_add_file(step, name, path, true, NULL, error);
}

/* Merlin gives only the target's. Dispatches that will be timed as a variant's need its own too. */
static List *dispatch_flags(const Plan *plan, const Compilation *compilation)
{
    List *flags = list_of(list_words(compilation->target_flags));
    g_autoptr(List) own =
        arg_flag(plan->args, "dispatches")
            ? flags_that_only_read(plan->ws, arg_words(plan->args, "iree-compile-arg"))
            : NULL;
    list_add_all(flags, own ? list_words(own) : NULL);
    return flags;
}

static void add_dispatch_steps(Plan *plan, const Compilation *compilation)
{
    g_autoptr(List) flags = dispatch_flags(plan, compilation);
    g_autoptr(List) names = directory_list(in_directory(plan, compilation, BENCHMARKS), ".mlir");
    if (!names->len)
        step_log(NULL,
                 "# the compiler wrote no dispatch benchmarks; it makes none for dynamic shapes");
    FOR_EACH (const char, name, names) {
        Words files = WORDS(plan_string(plan, BENCHMARKS "/%s.mlir", name),
                            plan_string(plan, BENCHMARKS "/vmfb/%s.vmfb", name));
        Step *step = add_compile_step(plan, compilation, name, files, flags);
        step->flags |= STEP_PARALLEL;
        step->run = compile_dispatch;
    }
    plan_call(plan, "zip", zip_dispatches, (void *)compilation)->flags = STEP_ALWAYS;
}

/* They are what one reads after a failure, and the directory is about to be put back. */
static void keep_dumps(Step *step, const Compilation *compilation)
{
    FOR_EACH (const char, dump, compilation->dumps) {
        g_autoptr(List) names = directory_walk(compilation->directory, dump);
        FOR_EACH (const char, name, names)
            artifact_add_file(step, name, in_directory(step->plan, compilation, name), true, NULL,
                              NULL);
    }
}

static bool run_main_compiler(Step *step, GString *transcript, GError **error)
{
    bool ok = run_compiler(step, transcript, error);
    if (!ok)
        keep_dumps(step, step->data);
    return ok;
}

/* A .vmfb, a graph or a zip of our name is taken to be an earlier output. */
static bool check_outputs(Plan *plan, const Compilation *compilation, const List *outputs,
                          GError **error)
{
    FOR_EACH (const char, name, outputs)
        if ((!strchr(name, '.') || g_str_has_suffix(name, ".mlir") ||
             g_file_test(in_directory(plan, compilation, name), G_FILE_TEST_IS_DIR)) &&
            !ownership_check(plan, compilation, name, error))
            return false;
    return true;
}

/* Such as a dumped source that was edited, to be substituted. */
static bool check_no_dump_is_read(Plan *plan, const Compilation *compilation, GError **error)
{
    g_autoptr(Inputs) named = inputs_new();
    if (compilation->dumps->len)
        flags_describe(named, plan->ws, list_words(compilation->flags),
                       list_words(compilation->own_flags), compilation->directory);
    FOR_EACH (const char, path, named->paths) {
        g_autofree char *real = realpath(path, NULL);
        FOR_EACH (const char, dump, real ? compilation->dumps : NULL) {
            g_autofree char *replaced = realpath(in_directory(plan, compilation, dump), NULL);
            if (replaced && path_below(real, replaced))
                return fail(error, EINVAL,
                            "a flag names %s, but this compile's dumps would replace it first; "
                            "copy it elsewhere, and name the copy",
                            path);
        }
    }
    return true;
}

char *steps_pointer_group(const char *target)
{
    return g_strconcat("out-", target, NULL);
}

static bool compile_model(Step *step, GError **error)
{
    Plan *plan = step->plan;
    const Compilation *compilation = step->data;
    g_autoptr(List) outputs = list_of(list_words(compilation->dumps));
    list_add(outputs, compilation->result);
    Product product = {
        compilation->directory,
        list_words(outputs),
        plan_string(plan, "compile %s %s", compilation->model.source, compilation->target),
        memory_mib(step->argv->pdata[1], 300, 4),
        describe_compile,
        run_main_compiler};
    if (!tool_check_whole(compilation->compiler, error))
        return false;
    step_record(step, "tools", IREE_COMPILE, identity_summary(step, compilation->compiler));
    if (!check_outputs(plan, compilation, outputs, error) ||
        !check_no_dump_is_read(plan, compilation, error) || !product_obtain(step, &product, error))
        return false;
    if (compilation->with_benchmarks)
        add_dispatch_steps(plan, compilation);
    return true;
}

/* The output directory's name, and whatever else tells two such links apart. */
static char *variant_name(const Args *args, const Compilation *compilation)
{
    const Model *model = &compilation->model;
    g_autofree char *directory =
        compilation_name(args, compilation->target, compilation->hw, model);
    GString *name = g_string_new(directory);
    if (arg_given(args, "compile-to"))
        g_string_append_printf(name, "_%s", arg_text(args, "compile-to"));
    if (!g_str_has_prefix(model->stem, model->family) && !streq(model->family, "/"))
        g_string_append_printf(name, "@%s", model->family);
    return g_string_free(name, FALSE);
}

static bool publish(Step *step, GError **error)
{
    Plan *plan = step->plan;
    const Compilation *compilation = step->data;
    const char *output = in_directory(plan, compilation, compilation->result);
    if (!ownership_claim(plan, compilation, error) || !outdir_settle(plan->job, true, error))
        return false;
    step_fact(step, "output", output);
    step_log(step, "# compiled with %s: %s", compilation->compiler->origin,
             workspace_short_path(plan->ws, output));
    g_autofree char *group = steps_pointer_group(compilation->target);
    g_autofree char *variant = variant_name(plan->args, compilation);
    return pointer_set(plan->ws, group, variant, plan->job->id, error);
}

void steps_add(Plan *plan, const Compilation *compilation)
{
    const char *source = compilation->model.source,
               *staged = in_directory(plan, compilation, compilation->staged);
    plan_hold_directory(plan, NEED_ALL, compilation->directory);
    tool_hold(plan, compilation->compiler);
    tool_hold(plan, compilation->importer);
    Step *stage = compilation->importer
                      ? plan_command(plan, "import",
                                     WORDS(compilation->importer->path, source, "--opset-version",
                                           ONNX_OPSET, "-o", staged))
                      : plan_call(plan, "compile", NULL, NULL);
    stage->run = compilation->importer         ? stage_import
                 : compilation->stages_nothing ? stage_in_place
                                               : stage_copy;
    stage->data = (void *)compilation;
    stage->flags = STEP_PREPARES;
    stage->cleanup = roll_back;
    add_compile_step(plan, compilation, "compile", WORDS(compilation->staged, compilation->result),
                     compilation->flags)
        ->run = compile_model;
    plan_call(plan, "compile", publish, (void *)compilation);
    if (plan->dry && compilation->with_benchmarks)
        plan_note(plan,
                  "each file that this leaves in %s/" BENCHMARKS
                  " would then be compiled, and all zipped",
                  compilation->directory);
    plan_release(plan);
}
