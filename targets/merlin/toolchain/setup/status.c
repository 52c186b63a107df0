/* `setup status`. Each check is the one that the workflow itself makes, and starts no program. */
#include "core/base/text.h"
#include "core/commands/jobs.h"
#include "targets/compile/onnx_script.h"
#include "targets/iree/tool.h"
#include "targets/merlin/chipyard_root.h"
#include "targets/merlin/toolchain/prerequisites.h"
#include "targets/merlin/toolchain/setup/setup.h"

#define DETAIL_LENGTH 400

/* Gives the path of `what`. */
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

static char *find_package(const Workspace *ws, const char *name, GError **error)
{
    char *python = onnx_script_find_python(&(Args){.ws = (Workspace *)ws}, name);
    if (!python)
        fail(error, ENOENT, "run `merlinfs setup iree`");
    return python;
}

static char *find_source(const Workspace *ws, const char *unused, GError **error)
{
    return require_iree_source(ws, error);
}

static char *find_host_tools(const Workspace *ws, const char *config, GError **error)
{
    return require_host_tree(ws, config, true, error);
}

static char *find_in_chipyard(const Workspace *ws, const char *part, GError **error)
{
    g_autofree char *root = chipyard_root_find(ws, error);
    if (!root)
        return NULL;
    g_autofree char *path = path_join(root, part);
    if (file_exists(path))
        return g_steal_pointer(&path);
    const char *setup = file_exists(root) ? "`./build-setup.sh riscv-tools` in Chipyard, or " : "";
    fail(error, ENOENT, "%s does not exist; run %s`merlinfs chipyard set-path PATH`", path, setup);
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
    {"run", "onnxruntime", find_package},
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
    {"cross-build", "spacemit-toolchain", require_toolchain, "spacemit"},
    {"cross-build", "firesim-toolchain", require_toolchain, "firesim"},
    {"cross-build", "firesim-newlib", find_in_chipyard, CHIPYARD_SYSROOT},
    {"chipyard", "checkout", find_in_chipyard, ""},
    {"chipyard", "firesim", find_in_chipyard, "sims/firesim/deploy"},
    {"patches", "git"},
    {"patches", "iree-submodule", find_source},
    {"ci", "shellcheck"},
    {"ray", "ray"},
    {0},
};

static void add_row(const Workspace *ws, const Check *check, List *rows)
{
    FindFunc find = check->find ? check->find : require_program;
    const char *what = check->what ? check->what : check->need;
    g_autoptr(GError) missing = NULL;
    g_autofree char *path = find(ws, what, &missing);
    const char *detail = path ? workspace_short_path(ws, path) : missing->message;
    g_autofree char *shown = text_one_line(detail, DETAIL_LENGTH);
    list_addf(rows, "%s\t%s\t%s\t%s", check->workflow, check->need, path ? "found" : "missing",
              shown);
}

bool setup_show_status(const Args *args, GString *out, GError **error)
{
    g_autoptr(List) rows = list_of(WORDS("WORKFLOW\tNEEDS\tSTATE\tDETAIL"));
    FOR_EACH_ROW (Check, check, checks, workflow)
        add_row(args->ws, check, rows);
    if (jobs_show_last(args->ws, "setup", out))
        g_string_append_c(out, '\n');
    text_table(out, rows);
    return true;
}
