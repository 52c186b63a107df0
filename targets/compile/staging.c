#include "targets/compile/staging.h"

#include "core/base/text.h"
#include "core/store/objects.h"
#include "targets/compile/import.h"
#include "targets/compile/invoke.h"
#include "targets/compile/key.h"
#include "targets/iree/version.h"

static bool copy_without_bom(const char *source, const char *to, GError **error)
{
    g_autoptr(GMappedFile) file = g_mapped_file_new(source, FALSE, error);
    if (!file)
        return false;
    size_t size = g_mapped_file_get_length(file);
    if (size <= strlen(BOM))
        return fail(error, EINVAL, "%s is empty; export the model again", source);
    const char *rest = g_mapped_file_get_contents(file) + strlen(BOM);
    return file_create(to, rest, size - strlen(BOM), 0666, error);
}

/* Makes the file an artifact as it is, and records it as the job's input. */
static bool keep_file(Step *step, const char *path, const char *name, Hash *hash, GError **error)
{
    if (!artifact_add_file(step, name, path, false, hash, error))
        return false;
    step_record_input(step, path, hash->hex);
    return true;
}

/* The compiler would stop at a byte order mark. The job's input is still the file that has one. */
static bool keep_file_without_bom(Step *step, const char *path, const char *name, Hash *hash,
                                  GError **error)
{
    g_autofree char *copy = job_path(step->plan->job, ".source");
    Hash original;
    bool kept = file_remove_tree(copy, error) && copy_without_bom(path, copy, error) &&
                hash_file(path, &original, error) &&
                artifact_add_file(step, name, copy, false, hash, error);
    unlink(copy);
    if (kept)
        step_record_input(step, path, original.hex);
    return kept;
}

static bool stage_copy(Step *step, GError **error)
{
    CompileOutputs *outputs = step->data;
    const char *source = outputs->compilation->model.source;
    const char *name = outputs->compilation->staged;
    if (!compile_outputs_begin(step->plan, outputs, error))
        return false;
    Hash hash;
    bool kept = model_has_bom(source) ? keep_file_without_bom(step, source, name, &hash, error)
                                      : keep_file(step, source, name, &hash, error);
    if (kept)
        json_set_text(outputs->delivery.files, name, hash.hex);
    return kept;
}

static bool stage_in_place(Step *step, GError **error)
{
    CompileOutputs *outputs = step->data;
    const char *name = outputs->compilation->staged;
    const char *staged = compilation_path(step->plan, outputs->compilation, name);
    if (model_has_bom(staged))
        return fail(error, EINVAL,
                    "%s is compiled where it is, and the compiler would stop at its byte order "
                    "mark; save it as UTF-8 without one",
                    staged);
    Hash hash;
    return compile_outputs_begin(step->plan, outputs, error) &&
           keep_file(step, staged, name, &hash, error);
}

static void describe_import(Step *step, Inputs *inputs)
{
    const CompileOutputs *outputs = step->data;
    key_describe_import(inputs, step->plan->ws, outputs->compilation);
}

static bool make_import(Step *step, GString *transcript, GError **error)
{
    CompileOutputs *outputs = step->data;
    mode_t mask = compile_outputs_before_tool(step->plan, outputs);
    bool made = import_execute(step, outputs->compilation, transcript, error);
    umask(mask);
    return made;
}

static bool stage_import(Step *step, GError **error)
{
    CompileOutputs *outputs = step->data;
    const Compilation *compilation = outputs->compilation;
    Product product = {.directory = compilation->directory,
                       .outputs = WORDS(compilation->staged),
                       .subject = plan_string(step->plan, "import %s", step->input),
                       .subject_kind = "model",
                       .memory_mib = importer_memory_mib(step->plan->ws, step->input),
                       .describe = describe_import,
                       .make = make_import,
                       .input = INPUT_STAYS,
                       .files = outputs->delivery.files};
    tool_record_version(step, IREE_IMPORT_ONNX, compilation->importer);
    Hash hash;
    if (!compile_outputs_begin(step->plan, outputs, error) ||
        !product_obtain(step, &product, error) || !hash_file(step->input, &hash, error))
        return false;
    step_record_input(step, step->input, hash.hex);
    return true;
}

static Step *add_import_step(Plan *plan, CompileOutputs *outputs)
{
    const Compilation *compilation = outputs->compilation;
    const char *source = compilation->model.source;
    const char *staged = compilation_path(plan, compilation, compilation->staged);
    g_autoptr(List) argv = import_command(compilation, staged);
    Step *step = plan_command(plan, "import", list_words(argv));
    step_name_files(step, source, staged);
    step->function = stage_import;
    step->data = outputs;
    return step;
}

Step *staging_add_step(Plan *plan, CompileOutputs *outputs)
{
    if (outputs->compilation->importer)
        return add_import_step(plan, outputs);
    if (outputs->compilation->stages_nothing)
        return plan_call(plan, "compile", stage_in_place, outputs);
    return plan_call(plan, "compile", stage_copy, outputs);
}
