#include "targets/compile/steps.h"

#include "core/archive/archive.h"
#include "core/base/module.h"
#include "core/base/text.h"
#include "core/store/objects.h"
#include "targets/compile/compiled.h"
#include "targets/compile/diagnosis.h"
#include "targets/compile/flags.h"
#include "targets/compile/key.h"
#include "targets/compile/links.h"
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

static const Compilation *compilation_of(const Step *step)
{
    return ((const Compiled *)step->data)->compilation;
}

static Json *files_of(const Step *step)
{
    return ((const Compiled *)step->data)->delivery.files;
}

static bool abandon(Step *step, GError **error)
{
    return compiled_abandon(step->plan, step->data, error);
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
    const Compilation *compilation = compilation_of(step);
    Hash hash;
    if (!compiled_begin(step->plan, step->data, error) ||
        !keep_source(step, compilation, &hash, error))
        return false;
    json_set_text(files_of(step), compilation->staged, hash.hex);
    return true;
}

static bool stage_in_place(Step *step, GError **error)
{
    const Compilation *compilation = compilation_of(step);
    const char *staged = in_directory(step->plan, compilation, compilation->staged);
    g_autoptr(GString) start = file_read_start(staged, strlen(BOM), NULL);
    if (start && streq(start->str, BOM))
        return fail(error, EINVAL,
                    "%s is compiled where it is, and the compiler would stop at its byte order "
                    "mark; save it as UTF-8 without one",
                    staged);
    Hash hash;
    if (!compiled_begin(step->plan, step->data, error) ||
        !artifact_add_file(step, compilation->staged, staged, false, &hash, error))
        return false;
    record_source(step, staged, &hash);
    return true;
}

static void describe_import(Step *step, Inputs *inputs)
{
    key_describe_import(inputs, step->plan->ws, compilation_of(step));
}

static bool run_importer(Step *step, GString *transcript, GError **error)
{
    const char *output = step->argv->pdata[step->argv->len - 1];
    mode_t mask = compiled_before_tool(step->plan, step->data);
    bool ran = diagnosis_run_importer(step, compilation_of(step), transcript, error);
    umask(mask);
    if (ran && (file_exists(output) || fail(error, EIO, "the importer succeeded but wrote no %s",
                                            compilation_of(step)->staged)))
        return true;
    g_prefix_error(error, "cannot import %s; is it a whole ONNX model? ",
                   compilation_of(step)->model.source);
    return false;
}

static bool stage_import(Step *step, GError **error)
{
    const Compilation *compilation = compilation_of(step);
    const char *source = compilation->model.source;
    Product product = {.directory = compilation->directory,
                       .outputs = WORDS(compilation->staged),
                       .subject = plan_string(step->plan, "import %s", source),
                       .memory_mib = memory_mib(source, 200, 8),
                       .describe = describe_import,
                       .make = run_importer,
                       .input = INPUT_STAYS,
                       .files = files_of(step)};
    Hash hash;
    step_record(step, "tools", IREE_IMPORT_ONNX, identity_summary(step, compilation->importer));
    if (!compiled_begin(step->plan, step->data, error) || !product_obtain(step, &product, error) ||
        !hash_file(source, &hash, error))
        return false;
    record_source(step, source, &hash);
    return true;
}

/* The artifact that the step compiles, which its command names in the output directory. */
static const char *input_name(const Step *step)
{
    return path_below(step->argv->pdata[1], compilation_of(step)->directory);
}

static void describe_compile(Step *step, Inputs *inputs)
{
    g_autofree char *artifact = artifact_path(step->plan->job, input_name(step));
    key_describe_artifact_compile(inputs, step->plan->ws, compilation_of(step), artifact,
                                  list_words(step->argv));
}

/* The model's own compile has found the sources, which would be slow to do for each dispatch. */
static bool run_dispatch_compiler(Step *step, GString *transcript, GError **error)
{
    const Compiled *compiled = step->data;
    mode_t mask = privacy_narrow_umask(privacy_readers(list_words(compiled->sources), "/"));
    bool ok = diagnosis_run_compiler(step, compiled->compilation, transcript, error);
    umask(mask);
    return ok;
}

static Step *add_compile_step(Plan *plan, Compiled *compiled, const char *stage, Words names,
                              const List *flags)
{
    const Compilation *compilation = compiled->compilation;
    Step *step =
        plan_command(plan, stage,
                     WORDS(compilation->compiler->path, in_directory(plan, compilation, names[0]),
                           "-o", in_directory(plan, compilation, names[1])));
    list_add_all(step->argv, list_words(flags));
    step->flags = STEP_PREPARES;
    step->data = compiled;
    return step;
}

static int memory_to_compile(const Step *step, int least)
{
    g_autofree char *input = artifact_path(step->plan->job, input_name(step));
    return memory_mib(input, least, 4);
}

static bool compile_dispatch(Step *step, GError **error)
{
    const char *directory = compilation_of(step)->directory;
    Product product = {.directory = directory,
                       .outputs = WORDS(path_below(step->argv->pdata[3], directory)),
                       .memory_mib = memory_to_compile(step, 200),
                       .describe = describe_compile,
                       .make = run_dispatch_compiler,
                       .input = INPUT_IS_ARTIFACT};
    return product_obtain(step, &product, error);
}

/* The names of the dispatch benchmarks that the compiler has dumped. */
static List *list_dispatches(Json *files)
{
    List *dispatches = list_new();
    const char *name = NULL;
    Json *unused = NULL;
    json_object_foreach (files, name, unused) {
        const char *file = path_below(name, BENCHMARKS);
        if (file && !strchr(file, '/') && g_str_has_suffix(file, ".mlir"))
            g_ptr_array_add(dispatches, g_strndup(file, strlen(file) - strlen(".mlir")));
    }
    list_sort(dispatches);
    return dispatches;
}

static const char *dispatch_source(Plan *plan, const char *dispatch)
{
    return plan_string(plan, BENCHMARKS "/%s.mlir", dispatch);
}

static const char *dispatch_module(Plan *plan, const char *dispatch)
{
    return plan_string(plan, BENCHMARKS "/vmfb/%s.vmfb", dispatch);
}

/* The modules were made in other processes, which have noted them in the job's record. */
static bool zip_dispatches(Step *step, GError **error)
{
    Plan *plan = step->plan;
    const Compilation *compilation = compilation_of(step);
    const Json *made = json_object_get(plan->job->record, "outputs");
    g_autoptr(List) dispatches = list_dispatches(files_of(step));
    g_autoptr(List) members = list_new();
    FOR_EACH (const char, dispatch, dispatches) {
        FOR_EACH_WORD (file,
                       WORDS(dispatch_source(plan, dispatch), dispatch_module(plan, dispatch))) {
            if (!json_object_get(made, file))
                continue;
            json_object_set(files_of(step), file, json_object_get(made, file));
            g_ptr_array_add(members, artifact_path(plan->job, file));
        }
    }
    list_sort(members);

    const char *name =
        plan_string(plan, "%s_%s%s%s_benchmarks.zip", compilation->model.stem, compilation->target,
                    compilation->hw ? "_" : "", compilation->hw ? compilation->hw : "");
    g_autofree char *path = job_path(plan->job, ".zip");
    const ArchiveModule *archive = module_load("archive", error);
    Hash hash;
    bool ok = archive && archive->write_flat_zip(path, list_words(members), error) &&
              artifact_add_file(step, name, path, true, &hash, error);
    unlink(path);
    if (ok)
        json_set_text(files_of(step), name, hash.hex);
    return ok;
}

/* Merlin gives only the target's. Dispatches that will be timed as a variant's need its own too. */
static List *dispatch_flags(const Plan *plan, const Compilation *compilation)
{
    List *flags = list_of(list_words(compilation->target_flags));
    g_autoptr(List) own = flags_that_only_read(plan->ws, list_words(compilation->dispatch_flags));
    list_add_all(flags, list_words(own));
    return flags;
}

static void add_dispatch_steps(Plan *plan, Compiled *compiled)
{
    g_autoptr(List) flags = dispatch_flags(plan, compiled->compilation);
    g_autoptr(List) names = list_dispatches(compiled->delivery.files);
    if (!names->len)
        step_log(NULL,
                 "# the compiler wrote no dispatch benchmarks; it makes none for dynamic shapes");
    FOR_EACH (const char, name, names) {
        Words files = WORDS(dispatch_source(plan, name), dispatch_module(plan, name));
        Step *step = add_compile_step(plan, compiled, name, files, flags);
        step->flags |= STEP_PARALLEL;
        step->run = compile_dispatch;
    }
    plan_call(plan, "zip", zip_dispatches, compiled)->flags = STEP_ALWAYS;
}

/* By now the command names the private directory. Phases that are meant for a directory of their
 * own go there first too. */
static bool run_main_compiler(Step *step, GString *transcript, GError **error)
{
    const Compilation *compilation = compilation_of(step);
    const char *directory = step->relocation->private_directory;
    FOR_EACH (char, word, compilation->phases_directory ? step->argv : NULL) {
        if (g_str_has_prefix(word, PHASES_FLAG)) {
            step->argv->pdata[word_index] = g_strconcat(PHASES_FLAG, directory, "/" PHASES, NULL);
            g_free(word);
        }
    }
    if (compilation->dumps->len || compilation->phases_directory)
        step_progress(step, "dumping into %s", directory);
    mode_t mask = compiled_before_tool(step->plan, step->data);
    bool ok = diagnosis_run_compiler(step, compilation, transcript, error);
    umask(mask);
    return ok;
}

char *steps_pointer_group(const char *target)
{
    return g_strconcat("out-", target, NULL);
}

static bool compile_model(Step *step, GError **error)
{
    Plan *plan = step->plan;
    const Compilation *compilation = compilation_of(step);
    g_autoptr(List) dumps = list_of(list_words(compilation->dumps));
    if (compilation->phases_directory)
        list_add(dumps, PHASES);
    g_autoptr(List) outputs = list_of(list_words(dumps));
    list_add(outputs, compilation->result);
    Product product = {.directory = compilation->directory,
                       .outputs = list_words(outputs),
                       .subject = plan_string(plan, "compile %s %s", compilation->model.source,
                                              compilation->target),
                       .memory_mib = memory_to_compile(step, 300),
                       .describe = describe_compile,
                       .make = run_main_compiler,
                       .input = INPUT_IS_ARTIFACT,
                       .named = WORDS(SOURCES, CONFIGURATIONS),
                       .dumps = list_words(dumps),
                       .files = files_of(step)};
    if (!tool_check_whole(compilation->compiler, error))
        return false;
    step_record(step, "tools", IREE_COMPILE, identity_summary(step, compilation->compiler));
    if (!compiled_check(plan, step->data, error) || !product_obtain(step, &product, error))
        return false;
    if (compilation->with_benchmarks)
        add_dispatch_steps(plan, step->data);
    return true;
}

static bool publish(Step *step, GError **error)
{
    Plan *plan = step->plan;
    const Compilation *compilation = compilation_of(step);
    const char *output = in_directory(plan, compilation, compilation->result);
    if (!compiled_deliver(plan, step->data, error))
        return false;
    step_fact(step, "output", output);
    step_log(step, "# compiled with %s: %s", compilation->compiler->origin,
             workspace_short_path(plan->ws, output));
    return compile_link_set(plan->job, compilation->target, compilation->link_name, error);
}

void steps_add(Plan *plan, const Compilation *compilation)
{
    const char *source = compilation->model.source,
               *staged = in_directory(plan, compilation, compilation->staged);
    Compiled *compiled = compiled_new(plan, compilation);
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
    stage->data = compiled;
    stage->flags = STEP_PREPARES;
    stage->cleanup = abandon;
    add_compile_step(plan, compiled, "compile", WORDS(compilation->staged, compilation->result),
                     compilation->flags)
        ->run = compile_model;
    plan_call(plan, "compile", publish, compiled);
    if (plan->mode == PLAN_DRY_RUN && compilation->with_benchmarks)
        plan_note(plan,
                  "each file that this leaves in %s/" BENCHMARKS
                  " would then be compiled, and all zipped",
                  compilation->directory);
    plan_release(plan);
}
