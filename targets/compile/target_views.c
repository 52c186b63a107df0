#include "targets/compile/target_views.h"

#include "core/base/text.h"
#include "targets/iree/tool.h"
#include "targets/target.h"

static Target *load_named_target(const Args *args, GError **error)
{
    return target_load(args->ws, arg_text(args, "target"), error);
}

static bool show_file(const Args *args, GString *out, GError **error)
{
    return catalog_show(&target_catalog, args->ws, arg_text(args, "target"), out, error);
}

static void show_compiler(const Workspace *ws, const Target *target, GString *out)
{
    bool needs_plugins = target_needs_plugins(target);
    g_autoptr(GError) missing = NULL;
    g_autoptr(Tool) compiler = tool_find(ws, IREE_COMPILE, NULL, needs_plugins, &missing);
    if (!compiler) {
        text_pair(out, "compiler", "none");
        text_pair(out, "next", missing->message);
        return;
    }
    text_pair(out, "compiler", compiler->path);
    text_pair(out, "compiler_from", compiler->origin);
    text_pair(out, "compiler_version", compiler->release);
    if (compiler->release && needs_plugins)
        text_pair(out, "warning", "stock IREE lacks this target's plugin; " TOOL_BUILD_ADVICE);
}

static bool show_status(const Args *args, GString *out, GError **error)
{
    g_autoptr(Target) target = load_named_target(args, error);
    if (!target)
        return false;
    g_autofree char *path = catalog_path(&target_catalog, args->ws, arg_text(args, "target"));
    g_autoptr(List) names = target_list_hw(target);
    g_autofree char *hw = list_join(names, " ");
    text_pair(out, "target", arg_text(args, "target"));
    text_pair(out, "source", path ? path : "built-in");
    text_pair(out, "hw", hw);
    text_pair(out, "default_hw", yaml_text(target->root, "default_hw"));
    show_compiler(args->ws, target, out);
    return true;
}

static bool show_flags(const Args *args, GString *out, GError **error)
{
    g_autoptr(Target) target = load_named_target(args, error);
    if (!target)
        return false;
    g_autoptr(List) flags = target_flags(target, arg_text(args, "hw"), NULL, NULL);
    FOR_EACH (const char, flag, flags)
        g_string_append_printf(out, "%s\n", flag);
    return true;
}

static List *list_targets(const Args *args)
{
    return catalog_list(&target_catalog, args->ws);
}

static bool print_targets(const Args *args, GString *out, GError **error)
{
    g_autoptr(List) names = list_targets(args);
    g_autoptr(List) rows = list_of(WORDS("TARGET\tHW"));
    FOR_EACH (const char, name, names) {
        g_autoptr(Target) target = target_load(args->ws, name, NULL);
        g_autoptr(List) hw =
            target ? target_list_hw(target) : list_of(WORDS("(broken: see its status)"));
        g_autofree char *joined = list_join(hw, ",");
        list_addf(rows, "%s\t%s", name, joined);
    }
    text_table(out, rows);
    return true;
}

static bool has_target(const Args *args, const char *name)
{
    return catalog_has(&target_catalog, args->ws, name);
}

static int64_t target_time(const Args *args)
{
    return catalog_time(&target_catalog, args->ws, arg_text(args, "target"));
}

static List *target_sources(const Args *args)
{
    return catalog_sources(&target_catalog, args->ws, arg_text(args, "target"));
}

static List *list_hw(const Args *args)
{
    g_autoptr(Target) target = load_named_target(args, NULL);
    return target ? target_list_hw(target) : list_new();
}

static const Option one_target[] = {
    {"target", OPTION_TEXT, POSITIONAL | REQUIRED, "TARGET", "a name from `targets list`"}, {0}};

static const Operation operations[] = {
    {"targets list", "List the targets and their --hw values", NULL, OP_DEFAULT,
     .answer = print_targets},
    {"targets status",
     "Show a target, and the compiler that it would use",
     "targets/{target}/status",
     0,
     {one_target},
     .answer = show_status},
    {0},
};

static const View views[] = {
    {"targets", "What models can be compiled for; models/*.yaml in the workspace add to these"},
    {"targets/{target}/target.yaml", "Its definition", show_file, .flags = VIEW_LIVE},
    {"targets/{target}/hw/{hw}/flags",
     "The compiler's flags for that --hw, before any for the model", show_flags,
     .flags = VIEW_LIVE},
    {0},
};

static const Collection collections[] = {
    {"target", list_targets, has_target, target_time, target_sources},
    {"hw", list_hw},
    {0},
};

const Subject targets_subject = {
    .operations = operations, .views = views, .collections = collections};
