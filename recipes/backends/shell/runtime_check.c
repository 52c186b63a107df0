#include "recipes/backends/shell/runtime_check.h"

#include "recipes/backends/shell/runtime_probe.h"
#include "recipes/run/runtime.h"

static bool log_tool_on_path(Shell *shell, Step *step, GError **error)
{
    static const char script[] =
        "path=$(command -v " IREE_BENCHMARK ") && echo \"runtime $path\" && version=unknown &&"
        "for info in \"${path%/*}\"/../lib/python3*/*-packages/iree_base_runtime-*-info; do"
        " [ -d \"$info\" ] && version=${info##*runtime-}; done;"
        "[ \"$path\" ] && echo \"runtime_version ${version%.dist-info}\"";
    g_autoptr(GString) printed = g_string_new(NULL);
    Call call = {
        .spawn = {.argv = WORDS("sh", "-c", script), .out = printed, .silent = true},
        .name = "sh",
    };
    if (shell->kind->call(shell, step, &call, NULL))
        return step_log_text(step, printed->str, printed->len, error);
    if (!step_check_stop(error))
        return false;
    return fail(error, ENOENT,
                "%s has no " IREE_BENCHMARK " on its PATH; install it, or take `runtime` out of "
                "its config, and the player will run models",
                shell->machine.name);
}

/* Gives its path there. */
static const char *provide_tool(Shell *shell, Step *step, const Tool *tool, GError **error)
{
    if (runtime_is_on_path(tool))
        return log_tool_on_path(shell, step, error) ? tool->path : NULL;
    const char *there = shell->kind->put(shell, step, tool->path, IREE_BENCHMARK, false, error);
    g_autofree char *version = runtime_version(step->plan->ws, tool);
    if (there)
        step_log(step, "runtime %s\nruntime_version %s", tool->path, version ? version : "unknown");
    return there;
}

static bool log_what_it_loads(Shell *shell, Step *step, GError **error)
{
    RunOptions options = run_options_default();
    Versions versions;
    if (!runtime_probe(shell, step, &options, &versions, error))
        return false;
    g_autofree char *releases = versions_describe(versions);
    step_log(step, "runtime_loads %s", versions_are_known(versions) ? releases : "unknown");
    return true;
}

bool shell_check_runtime(Shell *shell, Step *step, GError **error)
{
    Machine *machine = &shell->machine;
    RunOptions options = run_options_default();
    bool plays = machine->can & USES_PLAYER;
    if (!plays && !runtime_probe_absence(shell, step, &options, &plays, error))
        return false;
    if (plays) {
        step_log(step, "runtime " RUNTIME_PLAYER);
        return true;
    }
    const Tool *tool = runtime_in(step->plan, shell->runtime, machine, IREE_BENCHMARK, error);
    if (!tool || !runtime_adopt(step, machine, tool, error))
        return false;
    const char *there = provide_tool(shell, step, tool, error);
    if (!there)
        return false;
    g_autoptr(List) argv = list_of(machine->wrapper);
    list_add_all(argv, WORDS(there, "--dump_devices"));
    Call call = {.spawn = {.argv = list_words(argv), .silent = true}, .name = IREE_BENCHMARK};
    g_autoptr(GError) cause = NULL;
    if (shell->kind->call(shell, step, &call, &cause))
        return log_what_it_loads(shell, step, error);
    int status = cause->domain == EXIT_STATUS ? cause->code : 0;
    return fail(error, EIO, "%s%s", cause->message, runtime_advice(cause->message, status));
}
