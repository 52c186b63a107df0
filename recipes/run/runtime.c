#include "recipes/run/runtime.h"

#include "core/hash/hash.h"

#define TRACED_SUFFIX "_tracy"
#define VERSION_LINE "VERSION = \""

static const Tool *own(Plan *plan, Tool *tool)
{
    return plan_own(plan, tool, tool_free);
}

const Tool *runtime_of_compiler(Plan *plan, const Run *run, const char *name, GError **error)
{
    if (!run->compilation)
        return tool_for_plan(plan, name, run->build_dir, false, error);
    const Tool *compiler = run->compilation->compiler;
    if (plan->mode == PLAN_DRY_RUN)
        return tool_for_plan(plan, name, compiler->origin, false, error);
    return own(plan, tool_find_beside(plan->ws, name, compiler, error));
}

static const char *find_tree(Plan *plan, const char *profile, const char *ending)
{
    g_autofree char *builds = path_join(plan->ws->root, "build");
    g_autofree char *prefix = g_strconcat(profile, "-", NULL);
    g_autoptr(List) trees = directory_list(builds, "");
    FOR_EACH (const char, tree, trees) {
        if (!g_str_has_prefix(tree, prefix) || !g_str_has_suffix(tree, ending))
            continue;
        const char *path = plan_string(plan, "%s/%s", builds, tree);
        g_autoptr(Tool) tool = tool_find_below(path, IREE_BENCHMARK);
        if (tool)
            return path;
    }
    return NULL;
}

const char *runtime_named(const Args *args, const Json *config)
{
    return arg_given(args, "runtime") ? arg_text(args, "runtime")
                                      : json_get_text(config, "runtime");
}

bool runtime_is_player(const Args *args, const Json *config)
{
    bool is_needed = arg_flag(args, "locate") || arg_given(args, "only-dispatch") ||
                     arg_given(args, "processor-word");
    return (is_needed && !arg_given(args, "runtime")) ||
           streq(runtime_named(args, config), RUNTIME_PLAYER);
}

const char *runtime_choose(Plan *plan, const char *named, const char *profile)
{
    if (named)
        return named;
    if (!profile)
        return RUNTIME_ON_PATH;
    FOR_EACH_WORD (ending, WORDS("-perf", "-release", "")) {
        const char *tree = find_tree(plan, profile, ending);
        if (tree)
            return tree;
    }
    return RUNTIME_ON_PATH;
}

const Tool *runtime_in(Plan *plan, const char *directory, const Machine *machine, const char *name,
                       GError **error)
{
    if (streq(directory, RUNTIME_ON_PATH)) {
        Tool *tool = g_new(Tool, 1);
        *tool = (Tool){.path = g_strdup(name), .origin = g_strdup(RUNTIME_ON_PATH)};
        return own(plan, tool);
    }
    const Tool *tool = own(plan, tool_find_below(directory, name));
    if (!tool)
        fail(error, ENOENT,
             "%s has no %s; build it, or name another as --runtime or as `runtime` in the config "
             "of %s",
             directory, name, machine->name);
    return tool;
}

bool runtime_is_on_path(const Tool *tool)
{
    return !strchr(tool->path, '/');
}

bool runtime_check_traced(Plan *plan, const char *program, GError **error)
{
    static const char mark[] = "TRACY_NO_EXIT";
    if (plan->mode != PLAN_JOB)
        return true;
    g_autoptr(GMappedFile) file = g_mapped_file_new(program, FALSE, NULL);
    size_t size = file ? g_mapped_file_get_length(file) : 0;
    if (size && memmem(g_mapped_file_get_contents(file), size, mark, strlen(mark)))
        return true;
    return fail(error, EINVAL, "%s is built without Tracy; build it again with --enable-tracy",
                program);
}

const Tool *runtime_traced(Plan *plan, const Tool *tool, GError **error)
{
    if (runtime_is_on_path(tool))
        return tool;
    g_autofree char *directory = g_path_get_dirname(tool->path);
    g_autofree char *name = g_path_get_basename(tool->path);
    Tool *second = tool_find_below(plan_string(plan, "%s" TRACED_SUFFIX, directory), name);
    if (second)
        return own(plan, second);
    return runtime_check_traced(plan, tool->path, error) ? tool : NULL;
}

/* The tools cannot tell, so this asks the package or the sources that they came from. */
char *runtime_version(const Workspace *ws, const Tool *tool)
{
    if (tool->release || !g_path_is_absolute(tool->path))
        return g_strdup(tool->release);
    g_autofree char *packaged = g_canonicalize_filename("../version.py", tool->path);
    g_autofree char *text = file_read_value(packaged);
    const char *line = text ? strstr(text, VERSION_LINE) : NULL;
    if (line) {
        const char *version = line + strlen(VERSION_LINE);
        return g_strndup(version, strcspn(version, "\""));
    }
    g_autofree char *builds = path_join(ws->root, "build");
    if (!path_below(tool->path, builds))
        return NULL;
    g_autofree char *path = path_join(ws->root, "third_party/iree_bar/runtime/version.json");
    g_autoptr(Json) sources = json_read_file(path, NULL);
    return g_strdup(json_get_text(sources, "package-version"));
}

/* The sources in the workspace may have changed since the build, so the program comes first. */
ToolVersions runtime_read_versions(Plan *plan, const Tool *tool)
{
    ToolVersions read = {.release = plan_own(plan, runtime_version(plan->ws, tool), g_free)};
    if (runtime_is_on_path(tool) || versions_lack_newer_release(read.release))
        return read;
    read.versions = versions_of_release(tool->release);
    if (versions_are_known(read.versions))
        return read;
    read.is_inferred = true;
    read.versions = versions_of_runtime(tool->path);
    if (!versions_are_known(read.versions))
        read.versions = versions_of_release(read.release);
    return read;
}

bool runtime_adopt(Step *step, Machine *machine, const Tool *tool, GError **error)
{
    bool is_local = !runtime_is_on_path(tool);
    Hash hash;
    if (is_local && !hash_file(tool->path, &hash, error))
        return false;
    if (is_local && !machine_check_code(machine, tool->path, isa_of_file(tool->path), error))
        return false;
    g_autofree char *name = g_path_get_basename(tool->path);
    g_autofree char *version = runtime_version(step->plan->ws, tool);
    Json *entry = json_object();
    json_set_text(entry, "path", tool->path);
    json_set_text(entry, "from", tool->origin);
    json_set_text(entry, "version", version);
    json_set_text(entry, "sha256", is_local ? hash.hex : NULL);
    step_record_tool(step, name, entry);
    return true;
}

char *runtime_check_setting(const Args *args, const char *value, GError **error)
{
    if (streq(value, RUNTIME_ON_PATH))
        return g_strdup(value);
    if (g_ascii_strcasecmp(value, RUNTIME_PLAYER) == 0)
        return g_strdup(RUNTIME_PLAYER);
    g_autofree char *path = workspace_find_input(args->ws, args->cwd, value, error);
    if (path && g_file_test(path, G_FILE_TEST_IS_REGULAR)) {
        fail(error, ENOTDIR,
             "%s is a file; `runtime` takes the directory of IREE's tools, or `player`", path);
        return NULL;
    }
    return g_steal_pointer(&path);
}

const char *runtime_advice(const char *message, int exit_status)
{
    if (strstr(message, "riscv_hwprobe"))
        return "\nIREE needs riscv_hwprobe, which came with Linux 6.4; Debian 12's qemu lacks it, "
               "and that of bookworm-backports has it";
    if (versions_advice(message))
        return versions_advice(message);
    if (exit_status == STATUS_NOT_FOUND)
        return "\nit or one of its libraries is missing; see `runtime` in the backend's config";
    return "";
}
