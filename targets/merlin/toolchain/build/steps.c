#include "targets/merlin/toolchain/build/steps.h"

#include "core/plan/step.h"
#include "targets/iree/tool.h"
#include "targets/merlin/toolchain/build/last_build.h"
#include "targets/merlin/toolchain/build/ninja.h"
#include "targets/merlin/toolchain/build/package.h"

#define PROBE_LIMIT_S 60
#define CCACHE_DIRECTORY ".ccache"

/* The data of a step that calls CMake. */
typedef struct {
    Build *build;
    NinjaLog log;
} CmakeCall;

static char *in_tree(Step *step, const Build *build, const char *name)
{
    return plan_string(step->plan, "%s/%s", build->paths.tree, name);
}

static bool probe(Step *step, Words argv, GString *out, GError **error)
{
    Spawn spawn = {.argv = argv, .out = out, .silent = true, .timeout_s = PROBE_LIMIT_S};
    return step_spawn(step, &spawn, error);
}

static bool record_cmake(Step *step, const char *cmake, GError **error)
{
    g_autoptr(GString) version = g_string_new(NULL);
    if (!probe(step, WORDS(cmake, "--version"), version, error))
        return false;
    Json *tool = json_object();
    json_set_text(tool, "path", cmake);
    json_set_text(tool, "version", g_strdelimit(version->str, "\n", '\0'));
    step_record_tool(step, "cmake", tool);
    return true;
}

/* conda's and pip's cmake break easily, so the system's stands in, unless the user named one. */
static bool check_cmake(Step *step, Build *build, GError **error)
{
    const char *cmake = build->paths.cmake;
    g_autoptr(GError) cause = NULL;
    if (record_cmake(step, cmake, &cause))
        return true;
    bool was_named = !streq(arg_text(step->plan->args, "cmake-bin"), "cmake");
    if (was_named || streq(cmake, SYSTEM_CMAKE) || !file_is_program(SYSTEM_CMAKE))
        return fail(error, ENOEXEC, "%s does not work; name another with --cmake-bin: %s", cmake,
                    cause->message);
    step_log(step, "# warning: %s does not work; using " SYSTEM_CMAKE, cmake);
    build->paths.cmake = SYSTEM_CMAKE;
    return check_cmake(step, build, error);
}

/* Python loads the sanitised bindings during the build, and needs the runtime to be there first. */
static void preload_asan(Step *step, Build *build)
{
    g_autofree char *named = workspace_getenv(step->plan->ws, "CC");
    const char *cc = named ? named : "clang";
    g_autoptr(GString) resources = g_string_new(NULL);
    if (!strstr(cc, "clang") || !probe(step, WORDS(cc, "-print-resource-dir"), resources, NULL))
        return;
    if (!g_path_is_absolute(g_strstrip(resources->str)))
        return;
    g_autoptr(List) files = directory_walk(resources->str, "lib");
    FOR_EACH (const char, file, files) {
        if (g_str_has_suffix(file, "/libclang_rt.asan-x86_64.so")) {
            list_addf(build->env, "LD_PRELOAD=%s/%s", resources->str, file);
            return;
        }
    }
}

/* The directory itself stays, since it may be a link to a larger disk. */
static bool clean(Step *step, const Build *build, GError **error)
{
    g_autoptr(List) names = directory_names(build->paths.tree);
    step_progress(step, "emptying build/%s", build->settings.tree);
    FOR_EACH (const char, name, names) {
        bool is_ccache = build->paths.ccache && streq(name, CCACHE_DIRECTORY);
        if (is_ccache || streq(name, TOOL_UNFINISHED))
            continue;
        if (!step_check_stop(error) || !file_remove_tree(in_tree(step, build, name), error))
            return false;
    }
    return true;
}

static bool has_half_a_compiler(Step *step, const Build *build)
{
    FOR_EACH_WORD (name, WORDS("tools/" IREE_COMPILE, "install/bin/" IREE_COMPILE)) {
        Tool tool = {.path = in_tree(step, build, name), .tree = (char *)build->paths.tree};
        if (!tool_check_whole(&tool, NULL))
            return true;
    }
    return false;
}

static bool begin(Step *step, GError **error)
{
    Build *build = step->data;
    const Settings *settings = &build->settings;
    bool cleans = arg_flag(step->plan->args, "clean");
    if (!check_cmake(step, build, error) || !directory_make(build->paths.tree, error))
        return false;
    if (streq(settings->config, "asan"))
        preload_asan(step, build);
    build->facts = plan_own(step->plan, build_source_commits(step->plan->ws), json_delete);
    build->was_broken = !cleans && has_half_a_compiler(step, build);
    if (!last_build_write(step->plan->job, settings->tree, settings->profile, NULL, error))
        return false;
    if (cleans && !clean(step, build, error))
        return false;
    return !build->paths.ccache ||
           directory_make(in_tree(step, build, CCACHE_DIRECTORY "/tmp"), error);
}

static void read_line(Step *step, const char *line)
{
    CmakeCall *call = step->data;
    double now_s = (double)g_get_monotonic_time() / G_USEC_PER_SEC;
    if (!ninja_read_line(&call->log, line, now_s))
        return;
    g_autofree char *progress = ninja_progress(&call->log, now_s);
    step_progress(step, "%s", progress);
}

/* The tree is marked as unfinished while CMake works, and stays so if that may have left half a
 * compiler. The mark of an earlier build that did stays until finish(). */
static bool call_cmake(Step *step, GError **error)
{
    const CmakeCall *call = step->data;
    const Build *build = call->build;
    const NinjaLog *log = &call->log;
    const char *mark = in_tree(step, build, TOOL_UNFINISHED);
    if (!build->was_broken && !file_replace(mark, "", 0666, error))
        return false;
    /* check_cmake() may have chosen another cmake than the planned one. */
    g_autoptr(List) argv = list_of(WORDS(build->paths.cmake));
    list_add_all(argv, list_words(step->argv) + 1);
    g_autoptr(GError) cause = NULL;
    Spawn spawn = {.argv = list_words(argv), .env = list_words(build->env)};
    bool ok = step_spawn(step, &spawn, &cause);
    bool is_whole = ok || (log->gave_up && !log->may_leave_half);
    if (is_whole && !build->was_broken)
        unlink(mark);
    if (ok)
        return true;
    if (!step_check_stop(NULL) || !*log->first_error)
        return fail_with(error, &cause);
    step_fact(step, "first_error", log->first_error);
    int first_line = (int)strcspn(cause->message, "\n");
    return fail(error, EIO, "%.*s\n%s", first_line, cause->message, log->first_error);
}

static bool finish(Step *step, GError **error)
{
    const Build *build = step->data;
    const char *only = arg_text(step->plan->args, "cmake-target");
    if (only && !streq(only, "install"))
        json_set_text(build->facts, "only", only);
    if (!only || g_strv_contains(WORDS("install", "all", IREE_COMPILE), only))
        unlink(in_tree(step, build, TOOL_UNFINISHED));
    step_record_tool(step, "sources", json_copy(build->facts));
    step_log(step, "# built build/%s", build->settings.tree);
    return last_build_write(step->plan->job, build->settings.tree, build->settings.profile,
                            build->facts, error);
}

static bool package(Step *step, GError **error)
{
    const Build *build = step->data;
    return package_make(step, &build->settings, build->paths.tree, error);
}

static List *add_cmake(Plan *plan, Build *build, const char *stage, Words words)
{
    CmakeCall *call = plan_new0(plan, CmakeCall);
    call->build = build;
    Step *step = plan_call(plan, stage, call_cmake, call);
    step->on_line = read_line;
    step->argv = list_of(words);
    return step->argv;
}

static void add_targets(Plan *plan, Build *build, const char *stage, Words targets)
{
    List *argv = add_cmake(plan, build, stage,
                           WORDS(build->paths.cmake, "--build", build->paths.tree, "--target"));
    list_add_all(argv, targets);
    list_add_all(argv, arg_words(plan->args, "cmake-build-arg"));
    if (arg_flag(plan->args, "verbose"))
        list_add(argv, "--verbose");
    if (arg_given(plan->args, "native-build-arg"))
        list_add(argv, "--");
    list_add_all(argv, arg_words(plan->args, "native-build-arg"));
}

void build_add_steps(Plan *plan, Build *build)
{
    const Settings *settings = &build->settings;
    const char *only = arg_text(plan->args, "cmake-target");
    const char *tree = build->paths.tree;
    if (build->paths.ccache) {
        list_addf(build->env, "CCACHE_DIR=%s/" CCACHE_DIRECTORY, tree);
        list_addf(build->env, "CCACHE_TEMPDIR=%s/" CCACHE_DIRECTORY "/tmp", tree);
    }
    /* These variables are unset, so that Ninja's progress and errors can be read. */
    list_add_all(build->env, WORDS("NINJA_STATUS", "CLICOLOR_FORCE"));
    g_autoptr(List) configure = configure_command(plan->args, settings, &build->paths);
    plan_call(plan, "prepare", begin, build);
    add_cmake(plan, build, "configure", list_words(configure));
    const char *usual_target = settings->package ? "all" : "install";
    add_targets(plan, build, "build", WORDS(only ? only : usual_target));
    if (settings->package)
        add_cmake(plan, build, "install", WORDS(build->paths.cmake, "--install", tree, "--strip"));
    else if (settings->is_host && settings->on[COMPILER] && !only)
        add_targets(plan, build, "build LLVM's tools", WORDS("llvm-mca", "llvm-objdump"));
    plan_call(plan, "finish", finish, build);
    if (settings->package)
        plan_call(plan, "package", package, build);
}
