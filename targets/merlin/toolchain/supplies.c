#include "targets/merlin/toolchain/supplies.h"

#include "core/base/text.h"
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

/* Those that are not a Debian package of the same name. */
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

char *supply_program(const Workspace *ws, const char *name, GError **error)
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

char *supply_iree_source(const Workspace *ws, GError **error)
{
    g_autofree char *project = path_join(ws->root, IREE_SOURCE, "CMakeLists.txt");
    if (file_exists(project))
        return g_path_get_dirname(project);
    fail(error, ENOENT, NO_IREE_SOURCE);
    return NULL;
}

char *supply_toolchain(const Workspace *ws, const char *target, GError **error)
{
    const Toolchain *toolchain = toolchains;
    while (!streq(toolchain->target, target))
        toolchain++;
    g_autofree char *named = workspace_getenv(ws, TOOLCHAIN_VARIABLE);
    g_autofree char *path = named ? workspace_resolve(ws, ws->root, named, NULL)
                                  : path_join(ws->root, toolchain->directory, toolchain->install);
    g_autofree char *parent = path ? g_path_get_dirname(path) : NULL;
    if (parent && outdir_is_open(parent))
        fail(error, ENOENT,
             "the setup of %s has not finished; wait for it, or run `merlinfs setup toolchain "
             "--toolchain-target %s` again",
             workspace_short_path(ws, path), target);
    else if (path && g_file_test(path, G_FILE_TEST_IS_DIR))
        return named ? g_canonicalize_filename(named, ws->root) : g_steal_pointer(&path);
    else if (named)
        fail(error, ENOENT,
             TOOLCHAIN_VARIABLE " is %s, which is no directory; correct it, or unset it and run "
                                "`merlinfs setup toolchain --toolchain-target %s`",
             named, target);
    else
        fail(error, ENOENT,
             "the %s toolchain is not installed; run `merlinfs setup toolchain --toolchain-target "
             "%s`, or set " TOOLCHAIN_VARIABLE,
             target, target);
    return NULL;
}

char *supply_spacemit_toolchain_file(const Workspace *ws, GError **error)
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

char *supply_host_tree(const Workspace *ws, const char *config, bool with_plugins, GError **error)
{
    g_autofree char *merlin = g_strconcat("host-merlin-", config, NULL);
    g_autofree char *vanilla = g_strconcat("host-vanilla-", config, NULL);
    Words names =
        WORDS(merlin, "host-merlin-release", vanilla, "host-vanilla-release", "host-merlin-perf");
    FOR_EACH_WORD (name, names + (with_plugins ? 0 : 2)) {
        g_autofree char *tools = path_join(ws->root, "build", name, "install/bin");
        if (file_exists(tools))
            return path_join(ws->root, "build", name);
    }
    fail(error, ENOENT,
         "no tree in build/ has the host tools for a cross build; run `merlinfs build --profile "
         "vanilla --config release` or `merlinfs setup prebuilt`");
    return NULL;
}

bool supply_is_github_name(const char *text)
{
    g_auto(GStrv) names = g_strsplit(text, "/", 3);
    return g_strv_length(names) == 2 && text_is_name(names[0]) && text_is_name(names[1]);
}
