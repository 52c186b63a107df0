#include "targets/iree/tool.h"

#include "core/base/text.h"
#include "targets/iree/packages.h"
#include "targets/iree/script.h"

#define PLAIN_TREE "host-vanilla-release"
#define PLUGIN_TREE "host-merlin-release"
#define ON_PATH "PATH"
#define COMPILER_TOOLS "iree/compiler/_mlir_libs"
#define COMPILER_PACKAGE "iree_base_compiler"
#define OWN_ENVIRONMENT ".venv" /* Merlin's own, which `setup env` makes */

/* Takes `path`. */
static Tool *tool_new(char *path, const char *origin, const char *tree)
{
    Tool *tool = g_new0(Tool, 1);
    tool->path = path;
    tool->origin = g_strdup(origin);
    tool->tree = g_strdup(tree);
    return tool;
}

void tool_free(Tool *tool)
{
    g_free(tool->path);
    g_free(tool->origin);
    g_free(tool->tree);
    g_free(tool->packages);
    g_free(tool->release);
    g_free(tool);
}

static bool is_script(const char *path)
{
    g_autoptr(GString) start = file_read_start(path, strlen("#!"), NULL);
    return start && streq(start->str, "#!");
}

/* If the tool is pip's launcher, notes its packages and release, and takes the native program
 * behind it instead. A launcher that was edited is not understood, and so stays the tool. */
static void look_behind_launcher(Tool *tool, const char *name)
{
    g_autofree char *real = realpath(tool->path, NULL);
    if (!real)
        return;
    g_autoptr(Script) script = script_read(real);
    if (!script->module)
        return;
    g_autofree char *environment = g_canonicalize_filename("../..", real);
    tool->packages = packages_directory(environment);
    if (!tool->packages)
        return;
    bool of_runtime = g_str_has_prefix(script->module, "iree._runtime");
    tool->release =
        packages_version(tool->packages, of_runtime ? "iree_base_runtime" : COMPILER_PACKAGE);
    const char *directory = of_runtime ? "iree/_runtime_libs" : COMPILER_TOOLS;
    g_autofree char *native = path_join(tool->packages, directory, name);
    if (file_is_program(native)) {
        g_free(tool->path);
        tool->path = g_steal_pointer(&native);
    }
}

/* People put pip's native compiler on PATH too, since it starts ten times faster. */
static void note_release_of_native(Tool *tool)
{
    g_autofree char *real = realpath(tool->path, NULL);
    if (!real || !g_str_has_suffix(real, "/" COMPILER_TOOLS "/" IREE_COMPILE))
        return;
    g_autofree char *packages = g_canonicalize_filename("../../../..", real);
    tool->release = packages_version(packages, COMPILER_PACKAGE);
}

/* Takes `path`, which may be NULL. Gives NULL unless a program is there. */
static Tool *tool_at(char *path, const char *name, const char *origin, const char *tree)
{
    g_autoptr(Tool) tool = tool_new(path, origin, tree);
    if (!path || !file_is_program(path))
        return NULL;
    if (is_script(path))
        look_behind_launcher(tool, name);
    else if (!tree)
        note_release_of_native(tool);
    return g_steal_pointer(&tool);
}

/* A wheel that was built from a checkout has a version such as 3.11.0.dev0+8f3a. */
bool tool_is_stock(const Tool *tool)
{
    if (tool->tree || !tool->release)
        return false;
    return !strstr(tool->release, "dev") && !strchr(tool->release, '+');
}

static Tool *find_in_tree(const char *tree, Words subdirectories, const char *name,
                          const char *origin)
{
    FOR_EACH_WORD (subdirectory, subdirectories) {
        Tool *tool = tool_at(path_join(tree, subdirectory, name), name, origin, tree);
        if (tool)
            return tool;
    }
    return NULL;
}

Tool *tool_find_below(const char *directory, const char *name)
{
    return find_in_tree(directory, WORDS("", "tools", "install/bin", "bin"), name, directory);
}

static char *tree_path(const Workspace *ws, const char *origin)
{
    g_autofree char *builds = path_join(ws->root, "build");
    return g_canonicalize_filename(origin, builds);
}

static Tool *find_in(const Workspace *ws, const char *name, const char *origin)
{
    if (streq(origin, ON_PATH))
        return tool_at(workspace_find_program(ws, name), name, origin, NULL);
    if (streq(origin, OWN_ENVIRONMENT))
        return tool_at(path_join(ws->root, origin, "bin", name), name, origin, NULL);
    g_autofree char *tree = tree_path(ws, origin);
    if (ws->mount_point && path_below(tree, ws->mount_point))
        return NULL;
    Tool *built = find_in_tree(tree, WORDS("tools", "install/bin"), name, origin);
    if (built || !g_str_has_prefix(origin, STOCK_PREFIX))
        return built;
    g_autofree char *data = workspace_data_dir(ws);
    return tool_at(path_join(data, origin, "bin", name), name, origin, NULL);
}

static void add_once(List *list, const char *text)
{
    if (!list_has(list, text))
        list_add(list, text);
}

/* Optimised trees come before debug ones. */
static void add_build_trees(List *origins, const Workspace *ws, bool with_plugins)
{
    const char *prefix = with_plugins ? "host-merlin" : "host-";
    g_autofree char *builds = path_join(ws->root, "build");
    g_autoptr(List) trees = directory_list(builds, "");
    FOR_EACH_WORD (ending, WORDS("-release", "-perf", ""))
        FOR_EACH (const char, tree, trees)
            if (g_str_has_prefix(tree, prefix) && g_str_has_suffix(tree, ending))
                add_once(origins, tree);
}

/* The default release comes first, and then the newest. */
static void add_stock_releases(List *origins, const Workspace *ws)
{
    g_autofree char *data = workspace_data_dir(ws);
    g_autoptr(List) names = directory_list(data, "");
    if (list_has(names, STOCK_PREFIX DEFAULT_RELEASE))
        list_add(origins, STOCK_PREFIX DEFAULT_RELEASE);
    for (guint i = names->len; i--;)
        if (g_str_has_prefix(names->pdata[i], STOCK_PREFIX))
            add_once(origins, names->pdata[i]);
}

/* All the origins that may have the program, the best first. */
static List *all_origins(const Workspace *ws, const char *name, bool with_plugins)
{
    List *origins = list_new();
    add_build_trees(origins, ws, with_plugins);
    if (streq(name, IREE_IMPORT_ONNX)) /* Few trees build the importer. */
        list_add(origins, OWN_ENVIRONMENT);
    add_stock_releases(origins, ws);
    list_add(origins, ON_PATH);
    return origins;
}

List *tool_list_origins(const Args *args)
{
    return all_origins(args->ws, IREE_COMPILE, false);
}

static Tool *find_first(const Workspace *ws, const char *name, Words origins)
{
    FOR_EACH_WORD (origin, origins) {
        Tool *tool = find_in(ws, name, origin);
        if (tool)
            return tool;
    }
    return NULL;
}

/* Merlin's usual trees are tried before any directory is listed. */
static Tool *find_anywhere(const Workspace *ws, const char *name, bool with_plugins, GError **error)
{
    Words usual = with_plugins ? WORDS(PLUGIN_TREE) : WORDS(PLAIN_TREE, PLUGIN_TREE);
    Tool *tool = find_first(ws, name, usual);
    if (tool)
        return tool;
    g_autoptr(List) origins = all_origins(ws, name, with_plugins);
    tool = find_first(ws, name, list_words(origins));
    if (tool)
        return tool;
    if (with_plugins && streq(name, IREE_COMPILE))
        fail(error, ENOENT,
             "no %s was found in build/host-merlin-*, and that of `merlinfs setup iree` lacks this "
             "target's plugins; " TOOL_BUILD_ADVICE,
             name);
    else
        fail(error, ENOENT,
             "no %s was found in build/host-*, among the stock releases or on PATH; install one "
             "with `merlinfs setup iree`",
             name);
    return NULL;
}

static bool fail_not_in(const Workspace *ws, const char *name, const char *build_dir,
                        GError **error)
{
    if (g_str_has_prefix(build_dir, STOCK_PREFIX))
        return fail(error, ENOENT,
                    "%s is not installed; run `merlinfs setup iree --iree-version %s`", build_dir,
                    build_dir + strlen(STOCK_PREFIX));
    g_autoptr(List) others = list_new();
    add_build_trees(others, ws, false);
    add_stock_releases(others, ws);
    g_autofree char *choices = list_join(others, ", ");
    const char *way_out = others->len ? "choose --build-dir from: "
                                      : "run `merlinfs setup iree` and leave out --build-dir";
    return fail(error, ENOENT,
                "the build tree %s has no %s in tools/ or install/bin/; build it, or %s%s",
                build_dir, name, way_out, choices);
}

Tool *tool_find(const Workspace *ws, const char *name, const char *build_dir, bool with_plugins,
                GError **error)
{
    if (!build_dir)
        return find_anywhere(ws, name, with_plugins, error);
    Tool *tool = find_in(ws, name, build_dir);
    if (!tool)
        fail_not_in(ws, name, build_dir, error);
    return tool;
}

Tool *tool_find_beside(const Workspace *ws, const char *name, const Tool *sibling, GError **error)
{
    g_autoptr(Tool) tool = find_in(ws, name, sibling->origin);
    if (!tool) {
        fail(
            error, ENOENT,
            "%s has no %s beside it, and only one of the same build can load its modules; build "
            "that too, or use `merlinfs setup iree` with --build-dir " STOCK_PREFIX DEFAULT_RELEASE,
            sibling->path, name);
        return NULL;
    }
    if (tool->release && sibling->release && !streq(tool->release, sibling->release)) {
        fail(error, EINVAL,
             "the compiler is release %s but %s is %s, and they must match; run `merlinfs setup "
             "iree`",
             sibling->release, tool->path, tool->release);
        return NULL;
    }
    return g_steal_pointer(&tool);
}

/* A dry run shows a missing tool where it was looked for first. */
static Tool *tool_expected(const Workspace *ws, const char *name, const char *build_dir,
                           bool with_plugins)
{
    const char *usual = with_plugins ? PLUGIN_TREE : PLAIN_TREE;
    const char *origin = build_dir ? build_dir : usual;
    g_autofree char *tree = tree_path(ws, origin);
    return tool_new(path_join(tree, "tools", name), origin, NULL);
}

const Tool *tool_for_plan(Plan *plan, const char *name, const char *build_dir, bool with_plugins,
                          GError **error)
{
    g_autoptr(GError) cause = NULL;
    Tool *tool = tool_find(plan->ws, name, build_dir, with_plugins, &cause);
    if (!plan_tolerate(plan, &cause, error))
        return NULL;
    if (!tool)
        tool = tool_expected(plan->ws, name, build_dir, with_plugins);
    return plan_own(plan, tool, tool_free);
}

void tool_hold(Plan *plan, const Tool *tool)
{
    if (tool && tool->tree)
        plan_hold_directory(plan, NEED_SHARED, tool->tree);
}

/* This goes by the file's ctime, since installing copies the mtime. */
static bool changed_since(const char *path, const struct stat *mark)
{
    struct stat info;
    return stat(path, &info) == 0 &&
           file_nanoseconds(info.st_ctim) >= file_nanoseconds(mark->st_mtim);
}

bool tool_check_whole(const Tool *tool, GError **error)
{
    if (!tool || !tool->tree)
        return true;
    g_autofree char *mark_path = path_join(tool->tree, TOOL_UNFINISHED);
    struct stat mark;
    if (stat(mark_path, &mark) != 0)
        return true;
    g_autofree char *library = g_canonicalize_filename("../../lib/" COMPILER_LIBRARY, tool->path);
    if (changed_since(tool->path, &mark) || changed_since(library, &mark))
        return fail(error, EIO,
                    "a build that did not finish may have left %s half-written; build it again, or "
                    "if you have finished it by hand, remove %s",
                    tool->path, mark_path);
    return true;
}
