#include "targets/compile/invoke.h"

#include "core/base/text.h"
#include "core/store/objects.h"
#include "targets/compile/command.h"
#include "targets/compile/explain.h"
#include "targets/compile/flag_check.h"
#include "targets/model/side_files.h"
#include "targets/model/weights.h"

#define LINKER_VARIABLE "IREE_LLVM_EMBEDDED_LINKER_PATH"

static int size_mib(const char *path)
{
    return (int)(file_size_or_zero(path) >> 20);
}

/* The figures of these two come from peaks measured on models of 12 kB to 180 MB. */
int compiler_memory_mib(const char *input, bool is_dispatch)
{
    int least = is_dispatch ? 200 : 300;
    return least + 4 * size_mib(input);
}

int importer_memory_mib(const Workspace *ws, const char *input)
{
    return 200 + 8 * weights_model_size_mib(ws, input);
}

/* A step's `on_line` takes no data of its own, and a process executes one tool at a time. */
static Diagnostics *current_diagnostics;

static void read_line(Step *step, const char *line)
{
    diagnostics_add_line(current_diagnostics, line);
}

static bool spawn_and_read(Step *step, const Spawn *spawn, Diagnostics *diagnostics, GError **error)
{
    current_diagnostics = diagnostics;
    step->on_line = read_line;
    bool succeeded = step_spawn(step, spawn, error);
    step->on_line = NULL;
    current_diagnostics = NULL;
    return succeeded;
}

/* The compiler's errors name the staged MLIR, but after a failure that file is still the earlier
 * one. So the message is made to name a file that has what was compiled. */
static void point_at_source(const Step *step, const Compilation *compilation, GError *error)
{
    if (compilation->may_reuse_staged)
        return;
    g_autofree char *staged = path_join(compilation->directory, compilation->staged);
    g_autofree char *imported = artifact_path(step->plan->job, compilation->staged);
    const char *compiled = compilation->model.is_onnx ? imported : compilation->model.source;
    GString *message = g_string_new(error->message);
    g_string_replace(message, staged, compiled, 0);
    g_free(error->message);
    error->message = g_string_free(message, FALSE);
}

/* IREE hands its linker's path to a shell as it is, so a path with a space must be given in quotes.
 * This gives the `VARIABLE=value` that does so, or NULL if none is needed. */
static char *linker_setting(const Workspace *ws, const Tool *compiler)
{
    g_autofree char *users_choice = workspace_getenv(ws, LINKER_VARIABLE);
    if (users_choice)
        return NULL;
    g_autofree char *directory = g_path_get_dirname(compiler->path);
    g_autofree char *linker = path_join(directory, "iree-lld");
    g_autofree char *quoted = text_quote(linker);
    if (streq(quoted, linker) || !file_is_program(linker))
        return NULL;
    return g_strconcat(LINKER_VARIABLE "=", quoted, NULL);
}

static bool check_what_compiler_reads(const Step *step, GError **error)
{
    const Workspace *ws = step->plan->ws;
    const char *input = step_current_path(step, step->input);
    g_autoptr(List) objects = model_side_files(ws, input, false, error);
    return objects && flags_check(ws, command_flags(step), objects, error);
}

static bool compile(Step *step, const Compilation *compilation, GString *transcript, GError **error)
{
    const char *output = step_current_path(step, step->output);
    if (!check_what_compiler_reads(step, error) || !directory_make_parent(output, error))
        return false;
    g_autofree char *linker = linker_setting(step->plan->ws, compilation->compiler);
    g_autoptr(Diagnostics) diagnostics = diagnostics_new(FROM_COMPILER);
    g_autoptr(GError) cause = NULL;
    Spawn spawn = {.env = WORDS(linker), .transcript = transcript, .trim_lines = true};
    bool succeeded = spawn_and_read(step, &spawn, diagnostics, &cause);

    /* A single dispatch lacks the other executables that flags may ask to substitute. */
    bool is_whole_model = compiles_whole_model(step, compilation);
    Problem problem = succeeded ? diagnostics_despite_success(diagnostics, is_whole_model)
                                : diagnostics_of_failure(diagnostics);
    if (!succeeded || problem.symptom)
        return fail_to_compile(step, compilation, &problem, cause, error);
    if (!file_exists(output))
        return fail(error, EIO, "%s succeeded but wrote no %s; check the flags that were added",
                    compilation->compiler->path, output);
    return true;
}

bool invoke_compiler(Step *step, const Compilation *compilation, GString *transcript,
                     GError **error)
{
    g_autoptr(GError) cause = NULL;
    if (compile(step, compilation, transcript, &cause))
        return true;
    point_at_source(step, compilation, cause);
    return fail_with(error, &cause);
}

static bool import(Step *step, const Compilation *compilation, GString *transcript, GError **error)
{
    g_autoptr(Diagnostics) diagnostics = diagnostics_new(FROM_IMPORTER);
    g_autoptr(GError) cause = NULL;
    Spawn spawn = {.transcript = transcript, .trim_lines = true};
    bool succeeded = spawn_and_read(step, &spawn, diagnostics, &cause);
    Problem problem = succeeded ? diagnostics_despite_success(diagnostics, false)
                                : diagnostics_of_failure(diagnostics);
    if (!succeeded || problem.symptom)
        return fail_to_import(step, compilation, &problem, cause, error);
    if (!file_exists(step_current_path(step, step->output)))
        return fail(error, EIO, "the importer succeeded but wrote no %s", compilation->staged);
    return true;
}

bool invoke_importer(Step *step, const Compilation *compilation, GString *transcript,
                     GError **error)
{
    if (import(step, compilation, transcript, error))
        return true;
    g_prefix_error(error, "cannot import %s: ", step->input);
    return false;
}
