#include "targets/merlin/targetgen/execution_commands.h"

#include "targets/merlin/ray_run.h"
#include "targets/merlin/targetgen/arguments.h"
#include "targets/merlin/targetgen/bundle.h"
#include "targets/merlin/targetgen/progress.h"
#include "targets/merlin/targetgen/rules.h"
#include "targets/merlin/targetgen/saving.h"
#include "targets/merlin/targetgen/stages.h"

static char *prompts_directory(const Args *args, const Outputs *outputs, GError **error)
{
    if (!arg_given(args, "prompts-dir"))
        return path_join(outputs->directory, "prompts");
    return workspace_resolve(args->ws, args->ws->root, arg_text(args, "prompts-dir"), error);
}

static Execution *open_from_spec(const Args *args, Spec *spec, Outputs *outputs, GError **error)
{
    g_autofree char *prompts = prompts_directory(args, outputs, error);
    if (!prompts)
        return NULL;
    const char *backend = arg_text(args, "prompt-backend");
    Prompting prompting = {.backend = backend,
                           .agent = arg_text(args, "agent"),
                           .prompts = streq(backend, "none") ? NULL : prompts};
    g_autoptr(Json) bundle = bundle_make(args->ws, spec, prompting, error);
    if (!bundle)
        return NULL;
    FOR_EACH (const char, file, spec->files)
        outputs_add_source(outputs, file);
    return execution_open(args->ws, outputs, bundle, arg_flag(args, "reset"), error);
}

static Execution *open_saved(const Args *args, Outputs *outputs, GError **error)
{
    Execution *execution = execution_open(args->ws, outputs, NULL, arg_flag(args, "reset"), error);
    if (execution && arg_given(args, "prompt-backend"))
        json_set_text(execution->bundle, "prompt_backend", arg_text(args, "prompt-backend"));
    return execution;
}

typedef bool (*ExecutionFunc)(const Args *args, Execution *execution, GString *out, GError **error);

/* Opens the execution of the SPEC, or else of --from-dir, and acts on it. */
static bool with_execution(const Args *args, ExecutionFunc act, GString *out, GError **error)
{
    if (!arguments_check_source(args, error))
        return false;
    g_autoptr(Spec) spec = NULL;
    if (arg_given(args, "capability")) {
        spec = arguments_load_spec(args, error);
        if (!spec)
            return false;
    }
    g_autoptr(Outputs) outputs = arguments_open_outputs(args, spec, error);
    if (!outputs)
        return false;
    g_autoptr(Execution) execution =
        spec ? open_from_spec(args, spec, outputs, error) : open_saved(args, outputs, error);
    if (!execution)
        return false;
    if (spec)
        g_string_append(out, spec->problems.lines->str);
    return act(args, execution, out, error);
}

static bool commit(const Execution *execution, const char *report, GString *out, GError **error)
{
    if (!outputs_commit(execution->outputs, out, error))
        return false;
    progress_report(execution, report, out);
    return true;
}

static bool save(const Args *args, Execution *execution, GString *out, GError **error)
{
    saving_add_all(execution);
    return commit(execution, "progress", out, error);
}

static bool advance(const Args *args, Execution *execution, GString *out, GError **error)
{
    return stages_advance(execution, error) && save(args, execution, out, error);
}

/* The cluster's head works in the target's directory itself, so it must see that. If that is in the
 * workspace, the head sees the workspace too, and looks for checkouts there, not in Ray's copy. */
static List *command_for_ray(const Workspace *ws, const char *directory)
{
    List *command = list_new();
    if (path_below(directory, ws->root)) {
        list_add(command, "env");
        list_addf(command, "MERLIN_ROOT=%s", ws->root);
    }
    list_add_all(command, WORDS("merlinfs", "targetgen", "execute", "--engine", "local",
                                "--from-dir", directory, "--resume"));
    return command;
}

static bool send_to_ray(const Args *args, Execution *execution, GString *out, GError **error)
{
    Outputs *outputs = execution->outputs;
    saving_add_all(execution);
    if (!outputs_commit(outputs, out, error))
        return false;
    outputs_unlock(outputs);
    g_autoptr(List) command = command_for_ray(args->ws, outputs->directory);
    g_autoptr(Json) metadata = json_object();
    FOR_EACH_WORD (key, WORDS("prompt_backend", "workflow"))
        json_object_set(metadata, key, json_object_get(execution->bundle, key));
    RayRunRequest request = {.target = json_get_text(execution->bundle, "target"),
                             .workflow = "targetgen_execute",
                             .source = "targetgen_execute",
                             .target_dir = outputs->directory,
                             .command = list_words(command),
                             .variables = arg_words(args, "env"),
                             .metadata = metadata};
    return ray_run_submitter(args, &request, out, error);
}

bool targetgen_orchestrate(const Args *args, GString *out, GError **error)
{
    return with_execution(args, save, out, error);
}

bool targetgen_execute(const Args *args, GString *out, GError **error)
{
    bool on_ray = streq(arg_text(args, "engine"), "ray");
    return with_execution(args, on_ray ? send_to_ray : advance, out, error);
}

bool targetgen_answer(const Args *args, GString *out, GError **error)
{
    g_autoptr(Outputs) outputs = arguments_open_outputs(args, NULL, error);
    if (!outputs)
        return false;
    g_autoptr(Execution) execution = execution_read(args->ws, outputs, error);
    if (!execution)
        return false;
    return stages_answer(execution, arg_text(args, "question-id"), arg_text(args, "choice"),
                         error) &&
           commit(execution, "answer", out, error);
}

bool targetgen_continue(const Args *args, GString *out, GError **error)
{
    g_autoptr(Outputs) outputs = arguments_open_outputs(args, NULL, error);
    if (!outputs)
        return false;
    g_autoptr(Execution) execution = execution_open(args->ws, outputs, NULL, false, error);
    if (!execution)
        return false;
    const char *choice = arg_text(args, "choice");
    if (choice && !stages_answer(execution, NULL, choice, error))
        return false;
    return advance(args, execution, out, error);
}

static bool show(const Args *args, Words reports, GString *out, GError **error)
{
    g_autofree char *directory = arguments_target_directory(args, NULL, error);
    if (!directory)
        return false;
    g_autoptr(Outputs) outputs = outputs_new(directory, true); /* dry, so that it takes no lock */
    g_autoptr(Execution) execution = execution_read(args->ws, outputs, error);
    if (!execution)
        return false;
    FOR_EACH_WORD (report, reports)
        progress_report(execution, report, out);
    return true;
}

bool targetgen_status(const Args *args, GString *out, GError **error)
{
    return show(args, WORDS("progress", "details"), out, error);
}

static bool has_begun(const Args *args)
{
    g_autofree char *directory = arguments_usual_directory(args);
    g_autofree char *state = path_join(directory, EXECUTION_STATE);
    return file_exists(state);
}

bool targetgen_show_status(const Args *args, GString *out, GError **error)
{
    if (has_begun(args))
        return targetgen_status(args, out, error);
    g_autoptr(Json) scope = json_object();
    json_set_text(scope, "target", arg_text(args, "name"));
    rules_report(out, "not_begun", scope);
    return true;
}

bool targetgen_show_question(const Args *args, GString *out, GError **error)
{
    return !has_begun(args) || show(args, WORDS("question"), out, error);
}
