#include "recipes/run/runtime.h"

#include "core/base/text.h"
#include "core/hash/hash.h"

#define ON_PATH "PATH"
#define TRACED_SUFFIX "_tracy"
#define OLD_KERNEL "riscv_hwprobe"

static const Tool *own(Plan *plan, Tool *tool)
{
    return plan_own(plan, tool, (GDestroyNotify)tool_free);
}

static const char *find_tree(Plan *plan, const char *profile)
{
    g_autofree char *builds = path_join(plan->ws->root, "build");
    g_autofree char *prefix = g_strconcat(profile, "-", NULL);
    g_autoptr(List) trees = directory_list(builds, "");
    FOR_EACH_WORD (ending, WORDS("-perf", "-release", ""))
        FOR_EACH (const char, tree, trees) {
            const char *path = plan_string(plan, "%s/%s", builds, tree);
            if (g_str_has_prefix(tree, prefix) && g_str_has_suffix(tree, ending) &&
                own(plan, tool_find_below(path, IREE_BENCHMARK)))
                return path;
        }
    return NULL;
}

void runtime_choose(Plan *plan, Site *site, const char *named, const char *profile)
{
    site->runtime = named ? named : profile ? find_tree(plan, profile) : NULL;
    site->runtime_origin =
        !site->runtime || streq(named, ON_PATH) ? RUNTIME_ON_PATH : RUNTIME_IN_DIRECTORY;
}

char *runtime_check_path(const Args *args, const char *value, GError **error)
{
    return workspace_find_input(args->ws, args->cwd, value, error);
}

char *runtime_check_setting(const Args *args, const char *value, GError **error)
{
    if (streq(value, ON_PATH))
        return g_strdup(value);
    g_autofree char *path = workspace_find_input(args->ws, args->cwd, value, error);
    if (path && g_file_test(path, G_FILE_TEST_IS_REGULAR))
        fail(error, ENOTDIR, "%s is a file; `runtime` takes the directory of IREE's tools", path);
    else
        return g_steal_pointer(&path);
    return NULL;
}

static const Tool *find_with_compiler(Plan *plan, const Run *run, const char *name, GError **error)
{
    if (run->compilation && plan->mode != PLAN_DRY_RUN)
        return own(plan, tool_find_beside(plan->ws, name, run->compilation->compiler, error));
    return tool_for_plan(plan, name,
                         run->compilation ? run->compilation->compiler->origin
                                          : arg_text(run->args, "build-dir"),
                         false, error);
}

const Tool *runtime_find(Plan *plan, const Site *site, const Run *run, const char *name,
                         GError **error)
{
    if (run && site->runtime_origin == RUNTIME_OF_COMPILER)
        return find_with_compiler(plan, run, name, error);
    if (site->runtime_origin == RUNTIME_ON_PATH)
        return own(plan, g_memdup2(&(Tool){g_strdup(name), g_strdup(ON_PATH)}, sizeof(Tool)));
    const Tool *tool = own(plan, tool_find_below(site->runtime, name));
    if (!tool)
        fail(error, ENOENT, "%s has no %s; build it, or change `runtime` in the config of %s",
             site->runtime, name, site->name);
    return tool;
}

static bool is_traced(const char *path)
{
    static const char mark[] = "TRACY_NO_EXIT";
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, NULL);
    return file && g_mapped_file_get_length(file) &&
           memmem(g_mapped_file_get_contents(file), g_mapped_file_get_length(file), mark,
                  strlen(mark));
}

const Tool *runtime_traced(Plan *plan, const Tool *tool, GError **error)
{
    if (!strchr(tool->path, '/'))
        return tool;
    g_autofree char *directory = g_path_get_dirname(tool->path);
    g_autofree char *name = g_path_get_basename(tool->path);
    Tool *twin = tool_find_below(plan_string(plan, "%s" TRACED_SUFFIX, directory), name);
    if (twin)
        return own(plan, twin);
    if (plan->mode != PLAN_JOB || is_traced(tool->path))
        return tool;
    fail(error, EINVAL, "%s is built without Tracy; build it again with --enable-tracy",
         tool->path);
    return NULL;
}

/* The tools cannot tell, so this asks the package or the sources that they came from. */
static char *find_version(const Workspace *ws, const Tool *tool)
{
    if (tool->release || !g_path_is_absolute(tool->path))
        return g_strdup(tool->release);
    g_autofree char *packaged = g_canonicalize_filename("../version.py", tool->path);
    g_autofree char *text = file_read_value(packaged);
    const char *version = text ? strstr(text, "VERSION = \"") : NULL;
    if (version)
        return g_strndup(strchr(version, '"') + 1, strcspn(strchr(version, '"') + 1, "\""));
    g_autofree char *builds = path_join(ws->root, "build");
    g_autofree char *path = path_join(ws->root, "third_party/iree_bar/runtime/version.json");
    g_autoptr(Json) sources = path_below(tool->path, builds) ? json_read_file(path, NULL) : NULL;
    return g_strdup(json_get_text(sources, "package-version"));
}

const char *runtime_deploy(Site *site, Step *step, const Tool *tool, GError **error)
{
    g_autofree char *name = g_path_get_basename(tool->path);
    bool is_local = strchr(tool->path, '/');
    Hash hash;
    if (is_local && (!hash_file(tool->path, &hash, error) ||
                     !isa_check(tool->path, isa_of_file(tool->path), site->name, site->isa, error)))
        return NULL;
    g_autofree char *version = find_version(step->plan->ws, tool);
    step_record(step, "tools", name,
                json_pack("{so so so so}", "path", json_text(tool->path), "from",
                          json_text(tool->origin), "version", json_text(version), "sha256",
                          json_text(is_local ? hash.hex : NULL)));
    return is_local ? site->kind->place(site, step, tool->path, name, false, error) : tool->path;
}

static bool log_tool_on_path(Site *site, Step *step, GError **error)
{
    static const char script[] =
        "path=$(command -v " IREE_BENCHMARK ") && echo \"runtime $path\" && version=unknown &&"
        "for info in \"${path%/*}\"/../lib/python3*/*-packages/iree_base_runtime-*-info; do"
        " [ -d \"$info\" ] && version=${info##*runtime-}; done;"
        "[ \"$path\" ] && echo \"runtime_version ${version%.dist-info}\"";
    g_autoptr(GString) printed = g_string_new(NULL);
    Call call = {{WORDS("sh", "-c", script), .out = printed, .silent = true}, "sh"};
    if (site->kind->call(site, step, &call, NULL))
        return step_log_text(step, printed->str, printed->len, error);
    return step_check_stop(error) &&
           fail(error, ENOENT,
                "%s has no " IREE_BENCHMARK " on its PATH, so it can run only programs; build one "
                "with `build --profile`, or set `runtime` in its config",
                site->name);
}

bool runtime_check(Site *site, Step *step, GError **error)
{
    const Tool *tool = runtime_find(step->plan, site, NULL, IREE_BENCHMARK, error);
    const char *placed = tool ? runtime_deploy(site, step, tool, error) : NULL;
    if (!placed)
        return false;
    g_autofree char *version = find_version(step->plan->ws, tool);
    if (site->runtime_origin != RUNTIME_ON_PATH)
        step_log(step, "runtime %s\nruntime_version %s", tool->path, version ? version : "unknown");
    else if (!log_tool_on_path(site, step, error))
        return false;
    g_autoptr(List) argv = list_of(site->wrapper);
    g_autoptr(GError) cause = NULL;
    list_add_all(argv, WORDS(placed, "--dump_devices"));
    Call call = {{list_words(argv), .silent = true}, IREE_BENCHMARK};
    return site->kind->call(site, step, &call, &cause) ||
           fail(error, EIO, "%s%s", cause->message, runtime_advice(cause->message));
}

const char *runtime_advice(const char *message)
{
    if (strstr(message, OLD_KERNEL))
        return "\nIREE needs " OLD_KERNEL ", which came with Linux 6.4; Debian 12's qemu lacks it, "
               "and that of bookworm-backports has it";
    if (strstr(message, "bytecode version mismatch"))
        return "\nthe compiler and the run-time must be of one release; see --build-dir, and "
               "`runtime` in the backend's config";
    if (strstr(message, IREE_BENCHMARK " exited with status 127") ||
        strstr(message, IREE_RUN " exited with status 127"))
        return "\nit or one of its libraries is missing; see `runtime` in the backend's config";
    return "";
}
