/* `setup status`. Each check is the one that the workflow itself makes, and starts no program. */
#include "core/base/text.h"
#include "core/commands/jobs.h"
#include "targets/iree/tool.h"
#include "targets/merlin/chipyard_root.h"
#include "targets/merlin/toolchain/setup/setup.h"
#include "targets/merlin/toolchain/supplies.h"

/* Gives where the thing is. */
typedef char *(*FindFunc)(const Workspace *ws, const char *what, GError **error);

static char *find_tool(const Workspace *ws, const char *name, GError **error)
{
    g_autoptr(Tool) tool = tool_find(ws, name, NULL, false, error);
    return tool ? g_strdup(tool->path) : NULL;
}

static char *find_plugin_compiler(const Workspace *ws, const char *name, GError **error)
{
    g_autoptr(Tool) tool = tool_find(ws, name, NULL, true, NULL);
    if (tool && tool->tree)
        return g_strdup(tool->path);
    fail(error, ENOENT, "run `merlinfs build --profile full-plugin` or `merlinfs setup prebuilt`");
    return NULL;
}

static char *find_source(const Workspace *ws, const char *unused, GError **error)
{
    return supply_iree_source(ws, error);
}

static char *find_host_tools(const Workspace *ws, const char *config, GError **error)
{
    return supply_host_tree(ws, config, true, error);
}

static char *find_in_chipyard(const Workspace *ws, const char *part, GError **error)
{
    g_autofree char *root = chipyard_root_find(ws, error);
    g_autofree char *path = root ? path_join(root, part) : NULL;
    if (!path || file_exists(path))
        return g_steal_pointer(&path);
    fail(error, ENOENT, "%s does not exist; run `%s`", path,
         file_exists(root)
             ? "./build-setup.sh riscv-tools` in Chipyard, or `merlinfs chipyard set-path PATH"
             : "merlinfs chipyard set-path PATH");
    return NULL;
}

typedef struct {
    const char *workflow;
    const char *need;
    FindFunc find;    /* a program on PATH if NULL */
    const char *what; /* the need if NULL */
} Check;

static const Check checks[] = {
    {"compile", IREE_COMPILE, find_tool},
    {"compile", IREE_IMPORT_ONNX, find_tool},
    {"compile", "plugin-compiler", find_plugin_compiler, IREE_COMPILE},
    {"run", IREE_BENCHMARK, find_tool},
    {"run", "qemu-riscv64"},
    {"run", "ssh"},
    {"setup", "git"},
    {"setup", "conda"},
    {"setup", "python3"},
    {"setup", "wget"},
    {"build", "iree-submodule", find_source},
    {"build", "cmake"},
    {"build", "ninja"},
    {"build", "c++"},
    {"build", "ld.lld"},
    {"build", "ccache"},
    {"cross-build", "host-tools", find_host_tools, "release"},
    {"cross-build", "spacemit-toolchain", supply_toolchain, "spacemit"},
    {"cross-build", "firesim-toolchain", supply_toolchain, "firesim"},
    {"cross-build", "firesim-newlib", find_in_chipyard, CHIPYARD_SYSROOT},
    {"chipyard", "checkout", find_in_chipyard, ""},
    {"chipyard", "firesim", find_in_chipyard, "sims/firesim/deploy"},
    {"patches", "git"},
    {"patches", "iree-submodule", find_source},
    {"ci", "shellcheck"},
    {"ray", "ray"},
    {0},
};

bool doctor_show(const Args *args, GString *out, GError **error)
{
    g_autoptr(List) rows = list_of(WORDS("WORKFLOW\tNEEDS\tSTATE\tDETAIL"));
    FOR_EACH_ROW (Check, check, checks, workflow) {
        g_autoptr(GError) lack = NULL;
        FindFunc find = check->find ? check->find : supply_program;
        g_autofree char *path = find(args->ws, check->what ? check->what : check->need, &lack);
        g_autofree char *detail =
            text_one_line(path ? workspace_short_path(args->ws, path) : lack->message, 400);
        list_addf(rows, "%s\t%s\t%s\t%s", check->workflow, check->need, path ? "found" : "missing",
                  detail);
    }
    if (jobs_show_last(args->ws, "setup", out))
        g_string_append_c(out, '\n');
    text_table(out, rows);
    return true;
}
