#include "targets/merlin/toolchain/prerequisites.h"

#include "core/store/outdir.h"

#define SPACEMIT_RELEASE "spacemit-toolchain-linux-glibc-x86_64-v1.1.2"
#define APT "run `sudo apt-get install "

const Toolchain toolchains[] = {
    {"spacemit", "build_tools/SpacemiT/setup_toolchain.sh", "build_tools/riscv-tools-spacemit",
     SPACEMIT_RELEASE, .download = SPACEMIT_RELEASE ".tar.xz"},
    {"firesim", "build_tools/firesim/setup_toolchain.sh", "build_tools/riscv-tools-iree",
     "toolchain/clang/linux/RISCV", "qemu/linux/RISCV"},
    {0},
};

const Toolchain *toolchain_for(const char *target)
{
    FOR_EACH_ROW (Toolchain, toolchain, toolchains, target)
        if (streq(toolchain->target, target))
            return toolchain;
    return NULL;
}

/* How to get the programs that are not a Debian package of the same name. */
static const struct {
    const char *name, *remedy;
} remedies[] = {
    {"conda", "install Miniforge (https://conda-forge.org/download/), then run `conda init`"},
    {"cmake", "run `conda activate merlin-dev` after `merlinfs setup env`, or " APT "cmake`"},
    {"ninja", "run `conda activate merlin-dev` after `merlinfs setup env`, or " APT "ninja-build`"},
    {"ld.lld", APT "lld`"},
    {"c++", APT "g++`"},
    {"qemu-riscv64", APT "qemu-user`"},
    {"ssh", APT "openssh-client`"},
    {"ray", "run `pip install 'ray[default]'`"},
};

char *require_program(const Workspace *ws, const char *name, GError **error)
{
    char *path = workspace_find_program(ws, name);
    if (path)
        return path;
    g_autofree char *package = g_strconcat(APT, name, "`", NULL);
    const char *remedy = package;
    for (size_t i = 0; i < G_N_ELEMENTS(remedies); i++)
        if (streq(remedies[i].name, name))
            remedy = remedies[i].remedy;
    fail(error, ENOENT, "%s is not on PATH; %s", name, remedy);
    return NULL;
}

char *require_iree_source(const Workspace *ws, GError **error)
{
    g_autofree char *project = path_join(ws->root, IREE_SOURCE, "CMakeLists.txt");
    if (file_exists(project))
        return g_path_get_dirname(project);
    fail(error, ENOENT, NO_IREE_SOURCE);
    return NULL;
}

static bool check_setup_has_finished(const Workspace *ws, const char *path, const char *target,
                                     GError **error)
{
    g_autofree char *parent = g_path_get_dirname(path);
    if (!outdir_is_open(parent))
        return true;
    return fail(error, ENOENT,
                "the setup of %s has not finished; wait for it, or run `merlinfs setup toolchain "
                "--toolchain-target %s` again",
                workspace_short_path(ws, path), target);
}

static char *named_toolchain(const Workspace *ws, const char *named, const char *target,
                             GError **error)
{
    g_autofree char *path = workspace_resolve(ws, ws->root, named, NULL);
    if (path && !check_setup_has_finished(ws, path, target, error))
        return NULL;
    if (path && g_file_test(path, G_FILE_TEST_IS_DIR))
        return g_canonicalize_filename(named, ws->root);
    fail(error, ENOENT,
         TOOLCHAIN_VARIABLE " is %s, which is no directory; correct it, or unset it and run "
                            "`merlinfs setup toolchain --toolchain-target %s`",
         named, target);
    return NULL;
}

char *require_toolchain(const Workspace *ws, const char *target, GError **error)
{
    g_autofree char *named = workspace_getenv(ws, TOOLCHAIN_VARIABLE);
    if (named)
        return named_toolchain(ws, named, target, error);
    const Toolchain *toolchain = toolchain_for(target);
    g_autofree char *path = path_join(ws->root, toolchain->directory, toolchain->install);
    if (!check_setup_has_finished(ws, path, target, error))
        return NULL;
    if (g_file_test(path, G_FILE_TEST_IS_DIR))
        return g_steal_pointer(&path);
    fail(error, ENOENT,
         "the %s toolchain is not installed; run `merlinfs setup toolchain --toolchain-target "
         "%s`, or set " TOOLCHAIN_VARIABLE,
         target, target);
    return NULL;
}

char *require_spacemit_toolchain_file(const Workspace *ws, GError **error)
{
    FOR_EACH_WORD (name, WORDS("riscv.toolchain.cmake", "linux_riscv64.cmake")) {
        g_autofree char *path = path_join(ws->root, IREE_SOURCE, "build_tools/cmake", name);
        if (file_exists(path))
            return g_steal_pointer(&path);
    }
    fail(error, ENOENT,
         IREE_SOURCE
         " has no build_tools/cmake/riscv.toolchain.cmake; run `merlinfs setup submodules`");
    return NULL;
}

char *require_host_tree(const Workspace *ws, const char *config, bool with_plugins, GError **error)
{
    g_autofree char *merlin = g_strconcat("host-merlin-", config, NULL);
    g_autofree char *vanilla = g_strconcat("host-vanilla-", config, NULL);
    g_autoptr(List) names = list_new();
    if (with_plugins)
        list_add_all(names, WORDS(merlin, "host-merlin-release"));
    list_add_all(names, WORDS(vanilla, "host-vanilla-release", "host-merlin-perf"));
    FOR_EACH (const char, name, names) {
        g_autofree char *tools = path_join(ws->root, "build", name, "install/bin");
        if (file_exists(tools))
            return path_join(ws->root, "build", name);
    }
    fail(error, ENOENT,
         "no tree in build/ has the host tools for a cross build; run `merlinfs build --profile "
         "vanilla --config release` or `merlinfs setup prebuilt`");
    return NULL;
}
