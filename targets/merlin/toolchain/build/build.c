#include "targets/merlin/toolchain/build/build.h"

#include "targets/merlin/chipyard_root.h"
#include "targets/merlin/toolchain/build/last_build.h"
#include "targets/merlin/toolchain/build/status.h"
#include "targets/merlin/toolchain/build/steps.h"
#include "targets/merlin/toolchain/prerequisites.h"

#define FIRESIM_TOOLCHAIN_FILE "build_tools/firesim/riscv_firesim.toolchain.cmake"

/* A build looks for all that it needs before it fails, so as to name all that is missing. */
typedef struct {
    Plan *plan;
    GError *cause; /* from the last search */
    List *missing; /* the messages of those that failed */
} Search;

/* Takes the path that was found. Without one, gives a placeholder for a dry run to print. */
static const char *found_or(Search *search, char *found, const char *placeholder)
{
    if (search->cause)
        list_add(search->missing, search->cause->message);
    g_clear_error(&search->cause);
    return found ? plan_own(search->plan, found, g_free) : placeholder;
}

static char *find_cmake(const Args *args, GError **error)
{
    const char *name =
        arg_flag(args, "use-system-cmake") ? SYSTEM_CMAKE : arg_text(args, "cmake-bin");
    if (!strchr(name, '/'))
        return require_program(args->ws, name, error);
    g_autofree char *real = workspace_find_input(args->ws, args->cwd, name, NULL);
    if (real && file_is_program(real))
        return name[0] == '/' ? g_strdup(name) : g_steal_pointer(&real);
    fail(error, ENOENT, "%s is not a program; give --cmake-bin the path of a cmake", name);
    return NULL;
}

/* Merlin passes its own interpreter, which is that of the environment that `setup env` makes. */
static char *find_python(const Workspace *ws)
{
    g_autofree char *own = path_join(ws->root, ".venv/bin/python3");
    if (file_is_program(own))
        return g_steal_pointer(&own);
    char *found = workspace_find_program(ws, "python3");
    return found ? found : g_strdup("/usr/bin/python3");
}

static void find_cross_paths(Search *search, const Settings *settings, BuildPaths *paths)
{
    const Workspace *ws = search->plan->ws;
    char *host_tree =
        require_host_tree(ws, settings->config, settings->with_plugins, &search->cause);
    paths->host_tree = found_or(search, host_tree, "HOST_TREE");
    char *toolchain = require_toolchain(ws, settings->target, &search->cause);
    paths->toolchain = found_or(search, toolchain, "TOOLCHAIN");
    if (streq(settings->target, "firesim")) {
        paths->toolchain_file = plan_string(search->plan, "%s/" FIRESIM_TOOLCHAIN_FILE, ws->root);
    } else {
        char *file = require_spacemit_toolchain_file(ws, &search->cause);
        paths->toolchain_file = found_or(search, file, "TOOLCHAIN_FILE");
    }
}

/* A dry run only warns of what is missing. */
static bool find_paths(Plan *plan, const Settings *settings, BuildPaths *paths, GError **error)
{
    const Workspace *ws = plan->ws;
    g_autoptr(List) missing = list_new();
    Search search = {.plan = plan, .missing = missing};
    paths->tree = plan_string(plan, "%s/build/%s", ws->root, settings->tree);
    paths->python = plan_own(plan, find_python(ws), g_free);
    if (arg_flag(plan->args, "use-ccache"))
        paths->ccache = plan_own(plan, workspace_find_program(ws, "ccache"), g_free);
    char *cmake = find_cmake(plan->args, &search.cause);
    paths->cmake = found_or(&search, cmake, "cmake");
    char *source = require_iree_source(ws, &search.cause);
    paths->source = found_or(&search, source, plan_string(plan, "%s/" IREE_SOURCE, ws->root));
    if (!settings->is_host)
        find_cross_paths(&search, settings, paths);
    if (missing->len && plan->mode != PLAN_DRY_RUN) {
        g_autofree char *all = list_join(missing, "\n");
        return fail(error, ENOENT, "%s", all);
    }
    FOR_EACH (const char, message, missing)
        plan_note(plan, "warning: %s", message);
    return true;
}

/* FireSim's toolchain file reads the environment, and finds newlib in Chipyard. */
static void set_firesim_environment(Plan *plan, Build *build)
{
    g_autofree char *riscv = workspace_getenv(plan->ws, "RISCV");
    g_autofree char *sysroot = workspace_getenv(plan->ws, "RISCV_NEWLIB_SYSROOT");
    g_autoptr(GError) cause = NULL;
    g_autofree char *chipyard = arg_given(plan->args, "chipyard-root")
                                    ? g_strdup(arg_text(plan->args, "chipyard-root"))
                                    : chipyard_root_find(plan->ws, &cause);
    list_addf(build->env, TOOLCHAIN_VARIABLE "=%s", build->paths.toolchain);
    if (!riscv)
        list_addf(build->env, "RISCV=%s", build->paths.toolchain);
    if (chipyard)
        list_addf(build->env, CHIPYARD_VARIABLE "=%s", chipyard);
    if (cause && !sysroot)
        plan_note(plan, "warning: this build takes its C library from Chipyard, but %s",
                  cause->message);
}

static void add_notes(Plan *plan, const Settings *settings)
{
    g_autoptr(LastBuild) last = last_build_read(plan->ws, settings->tree);
    const char *before = last ? last->profile : NULL;
    if (arg_flag(plan->args, "clean"))
        plan_note(plan, "build/%s %s emptied first", settings->tree,
                  plan->mode == PLAN_DRY_RUN ? "would be" : "is");
    else if (before && !streq(before, settings->profile))
        plan_note(plan,
                  "warning: build/%s was last built with the profile %s; this replaces that build, "
                  "and without --clean keeps any CMake setting that it does not name",
                  settings->tree, before);
    if (plan->mode == PLAN_DRY_RUN && settings->package)
        plan_note(plan, "the result would be packed as dist/%s.tar.gz", settings->tree);
}

static void hold_directories(Plan *plan, const Build *build)
{
    plan_hold_directory(plan, NEED_ALL, build->paths.tree);
    plan_hold_directory(plan, NEED_SHARED, build->paths.source);
    if (build->paths.host_tree)
        plan_hold_directory(plan, NEED_SHARED, build->paths.host_tree);
    const Toolchain *toolchain = toolchain_for(build->settings.target);
    if (toolchain)
        plan_hold_directory(plan, NEED_SHARED, toolchain->directory);
}

static bool plan_build(Plan *plan, const Args *args, GError **error)
{
    Build *build = plan_new0(plan, Build);
    build->settings = settings_of(args);
    build->env = plan_list(plan);
    if (!find_paths(plan, &build->settings, &build->paths, error))
        return false;
    if (streq(build->settings.target, "firesim"))
        set_firesim_environment(plan, build);
    add_notes(plan, &build->settings);
    hold_directories(plan, build);
    build_add_steps(plan, build);
    return true;
}

static const Option options[] = {
    {"cmake-target", .value = "TARGET", .help = "build only this, instead of `install`"},
    {"enable-tracy", OPTION_FLAG, .help = "trace the runtime with Tracy, in any configuration"},
    {"cmake-bin", .value = "CMAKE", .help = "the name or path of cmake", .fallback = "cmake"},
    {"use-system-cmake", OPTION_FLAG, .help = "use " SYSTEM_CMAKE},
    {"use-ccache", OPTION_SWITCH, .help = "compile through ccache, if it is on PATH",
     .fallback = "true"},
    {"cmake-arg", OPTION_TEXT, REPEATED, "ARG", "a further word for the configure command",
     .alias = "configure-custom-arg"},
    {"cmake-build-arg", OPTION_TEXT, REPEATED, "ARG", "a further word for `cmake --build`",
     .alias = "build-custom-arg"},
    {"native-build-arg", OPTION_TEXT, REPEATED, "ARG", "a further word for Ninja"},
    {"clean", OPTION_FLAG, .help = "empty the build tree first, except for its ccache"},
    {"verbose", OPTION_FLAG, .help = "log every command in full"},
    {"chipyard-root", OPTION_INPUT, .value = "PATH",
     .help = "for firesim: the Chipyard checkout, instead of the saved one"},
    {0},
};

static const Operation operations[] = {
    {"build",
     "Configure and build IREE with Merlin's plugins, for the host or a board",
     "build/{profile}/start",
     OP_TOUCH,
     {profile_options, switch_options, options},
     plan_build},
    {0},
};

static const View views[] = {
    {"build", "Building IREE and Merlin's plugins, by profile"},
    {"build/{profile}", "Builds with this profile"},
    {"build/{profile}/status",
     "Whether the tree is built and from which commit; a build's progress, or its first error",
     build_show_status},
    {0},
};

static List *list_profiles(const Args *args)
{
    return list_of(profile_options[0].choices);
}

static const Collection collections[] = {{"profile", list_profiles}, {0}};

const Subject build_subject = {
    .operations = operations, .views = views, .collections = collections};
