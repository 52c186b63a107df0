#include "targets/compile/diagnosis.h"

#include "core/base/text.h"
#include "core/store/objects.h"
#include "targets/compile/flags.h"
#include "targets/compile/symptoms.h"

#define LINKER_VARIABLE "IREE_LLVM_EMBEDDED_LINKER_PATH"

/* A process runs one tool at a time. */
static Symptoms *seen;

static void look_at_line(Step *step, const char *line)
{
    symptoms_add_line(seen, line);
}

static bool spawn_watched(Step *step, const Spawn *spawn, Symptoms *symptoms, GError **error)
{
    seen = symptoms;
    step->on_line = look_at_line;
    bool ran = step_spawn(step, spawn, error);
    step->on_line = NULL;
    seen = NULL;
    return ran;
}

static bool fail_with_finding(const Tool *compiler, const Finding *finding, GError **error)
{
    if (finding->way_out)
        return fail(error, EINVAL, "the compiler %s\n%s\n%s", finding->meaning, finding->lines,
                    finding->way_out);
    const char *stock = streq(compiler->release, DEFAULT_RELEASE)
                            ? ""
                            : "stock IREE " DEFAULT_RELEASE
                              " (`merlinfs setup iree`, --build-dir " STOCK_PREFIX DEFAULT_RELEASE
                              ") takes all of spacemit_x60; for Merlin's other targets, ";
    return fail(error, EINVAL,
                "the compiler from %s %s\n%s\nif it is spelt right, it takes another compiler: "
                "%s" TOOL_BUILD_ADVICE,
                compiler->origin, finding->meaning, finding->lines, stock);
}

/* A failure leaves the earlier staged copy in place, so name a file that has what was compiled. */
static void point_at_source(const Step *step, const Compilation *compilation, GError *error)
{
    g_autofree char *staged = path_join(compilation->directory, compilation->staged);
    g_autofree char *kept = artifact_path(step->plan->job, compilation->staged);
    if (compilation->may_reuse_staged)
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

static bool check_compile(const Step *step, GError **error)
{
    const Workspace *ws = step->plan->ws;
    Words argv = list_words(step->argv);
    g_autoptr(List) objects = model_side_files(ws, argv[1], false, error);
    return objects && flags_check(ws, argv + 4, objects, error);
}

/* Rather than one of its dispatches, which lacks the executables that flags name. */
static bool compiles_the_model(const Step *step, const Compilation *compilation)
{
    const char *input = step->relocation->planned[1];
    return streq(path_below(input, compilation->directory), compilation->staged);
}

static bool run_compiler(Step *step, const Compilation *compilation, GString *transcript,
                         GError **error)
{
    const char *output = step->argv->pdata[3];
    if (!check_compile(step, error) || !directory_make_parent(output, error))
        return false;
    g_autofree char *linker = quoted_linker(step->plan->ws, compilation->compiler);
    g_autoptr(Symptoms) symptoms = symptoms_new();
    g_autoptr(GError) cause = NULL;
    Spawn spawn = {.env = WORDS(linker), .transcript = transcript, .trim_lines = true};
    bool ran = spawn_watched(step, &spawn, symptoms, &cause);
    Finding finding = ran ? symptoms_of_success(symptoms, compiles_the_model(step, compilation))
                          : symptoms_of_failure(symptoms);
    if (finding.meaning && step_check_stop(NULL))
        return fail_with_finding(compilation->compiler, &finding, error);
    if (!ran)
        return fail_with(error, &cause);
    return file_exists(output) ||
           fail(error, EIO, "%s succeeded but wrote no %s; check the flags that were added",
                compilation->compiler->path, output);
}

bool diagnosis_run_compiler(Step *step, const Compilation *compilation, GString *transcript,
                            GError **error)
{
    g_autoptr(GError) cause = NULL;
    if (run_compiler(step, compilation, transcript, &cause))
        return true;
    point_at_source(step, compilation, cause);
    return fail_with(error, &cause);
}

bool diagnosis_run_importer(Step *step, const Compilation *compilation, GString *transcript,
                            GError **error)
{
    const char *source = compilation->model.source;
    g_autofree char *directory = g_path_get_dirname(source);
    g_autoptr(List) weights = model_side_files(step->plan->ws, source, true, error);
    if (!weights || !model_check_side_files(weights, directory, error))
        return false;
    g_autoptr(Symptoms) symptoms = symptoms_new();
    Spawn spawn = {.transcript = transcript, .trim_lines = true};
    if (!spawn_watched(step, &spawn, symptoms, error))
        return false;
    Finding finding = symptoms_of_success(symptoms, false);
    return !finding.meaning ||
           fail(error, EINVAL, "the importer %s\n%s", finding.meaning, finding.lines);
}
