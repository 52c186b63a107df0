#include "targets/compile/diagnosis.h"

#include "core/base/text.h"
#include "core/store/objects.h"

#define LINKER_VARIABLE "IREE_LLVM_EMBEDDED_LINKER_PATH"

typedef struct {
    const char *sign; /* in a line of the output */
    const char *meaning;
    bool despite_success;
    const char *way_out; /* if another compiler is not one */
} Symptom;

static const Symptom symptoms[] = {
    {"MLIR Textual PassPipeline Parser",
     "does not know a pass of the pipeline, and would build the model without any of it", true},
    {"is not a recognized feature for this target",
     "does not know a CPU feature, and would build the model without it", true},
    {"is not a recognized processor for this target",
     "does not know the CPU, and would build the model for another", true},
    {"(ignoring target-abi)", "cannot use that ABI, and would build the model for another", true,
     "give an --iree-llvmcpu-target-abi that the CPU's features allow"},
    {"If either CPU or CPU-features is `host`", "takes no list of features for the CPU `host`",
     true, "add --iree-compile-arg=--iree-llvmcpu-target-cpu=generic, or name another CPU"},
    {"Unknown command line argument", "does not know one of the flags"},
    {0},
};

/* A process runs one compiler at a time. */
static struct {
    const Symptom *symptom;
    char line[512];
} seen;

static void look_at_line(Step *step, const char *line)
{
    FOR_EACH_ROW (Symptom, symptom, symptoms, sign) {
        if (!seen.symptom && strstr(line, symptom->sign)) {
            seen.symptom = symptom;
            g_strlcpy(seen.line, line, sizeof seen.line);
        }
    }
}

static bool fail_with_symptom(const Compilation *compilation, GError **error)
{
    const Tool *compiler = compilation->compiler;
    g_autofree char *line = text_one_line(seen.line, 400);
    if (seen.symptom->way_out)
        return fail(error, EINVAL, "the compiler %s\n%s\n%s", seen.symptom->meaning, line,
                    seen.symptom->way_out);
    const char *stock = streq(compiler->release, DEFAULT_RELEASE)
                            ? ""
                            : "stock IREE " DEFAULT_RELEASE
                              " (`merlinfs setup iree`, --build-dir " STOCK_PREFIX DEFAULT_RELEASE
                              ") takes all of spacemit_x60; for Merlin's other targets, ";
    return fail(error, EINVAL,
                "the compiler from %s %s\n%s\nif it is spelt right, it takes another compiler: "
                "%s" TOOL_BUILD_ADVICE,
                compiler->origin, seen.symptom->meaning, line, stock);
}

/* The staged copy goes back to its earlier content after a failure, so name a file that stays. */
static void point_at_source(const Step *step, const Compilation *compilation, GError *error)
{
    g_autofree char *staged = path_join(compilation->directory, compilation->staged);
    g_autofree char *kept = artifact_path(step->plan->job, compilation->staged);
    if (arg_flag(step->plan->args, "reuse-imported-mlir"))
        return;
    GString *message = g_string_new(error->message);
    g_string_replace(message, staged, compilation->model.is_onnx ? kept : compilation->model.source,
                     0);
    g_free(error->message);
    error->message = g_string_free(message, FALSE);
}

/* IREE hands its linker's path to a shell as it is, so one with a space must be named in quotes. */
static char *quoted_linker(const Workspace *ws, const Tool *compiler)
{
    g_autofree char *chosen = workspace_getenv(ws, LINKER_VARIABLE);
    g_autofree char *directory = g_path_get_dirname(compiler->path);
    g_autofree char *linker = path_join(directory, "iree-lld");
    g_autofree char *quoted = text_quote(linker);
    return !chosen && !streq(quoted, linker) && file_is_program(linker)
               ? g_strconcat(LINKER_VARIABLE "=", quoted, NULL)
               : NULL;
}

bool diagnosis_run_compiler(Step *step, const Compilation *compilation, GString *transcript,
                            GError **error)
{
    g_autoptr(GError) cause = NULL;
    const char *output = step->argv->pdata[3];
    g_autofree char *linker = quoted_linker(step->plan->ws, compilation->compiler);
    seen.symptom = NULL;
    step->on_line = look_at_line;
    bool ran =
        directory_make_parent(output, &cause) &&
        step_spawn(step,
                   &(Spawn){.env = WORDS(linker), .transcript = transcript, .trim_lines = true},
                   &cause);
    if (seen.symptom && (seen.symptom->despite_success || !ran) && step_check_stop(NULL))
        return fail_with_symptom(compilation, error);
    if (ran)
        return file_exists(output) ||
               fail(error, EIO, "%s succeeded but wrote no %s; check the flags that were added",
                    compilation->compiler->path, output);
    point_at_source(step, compilation, cause);
    return fail_with(error, &cause);
}
