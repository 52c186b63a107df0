#include "targets/merlin/toolchain/build/steps.h"

#include "core/archive/archive.h"
#include "core/base/module.h"
#include "core/base/text.h"
#include "core/plan/step.h"
#include "core/store/outfile.h"
#include "core/store/privacy.h"
#include "targets/iree/tool.h"
#include "targets/merlin/toolchain/build/ledger.h"
#include "targets/merlin/toolchain/build/ninja.h"

#define PROBE_LIMIT_S 60
#define CCACHE_DIRECTORY ".ccache"

typedef struct {
    Build *build;
    NinjaLog log;
} Command;

static char *in_tree(Step *step, const Build *build, const char *name)
{
    return plan_string(step->plan, "%s/%s", build->places.tree, name);
}

static bool probe(Step *step, Words argv, GString *out, GError **error)
{
    return step_spawn(step, &(Spawn){argv, .out = out, .silent = true, .timeout_s = PROBE_LIMIT_S},
                      error);
}

/* conda's and pip's cmake break easily. Only a cmake that nobody named gives way to the system's.
 */
static bool check_cmake(Step *step, Build *build, GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(GString) version = g_string_new(NULL);
    if (probe(step, WORDS(build->places.cmake, "--version"), version, &cause)) {
        step_record(step, "tools", "cmake",
                    json_pack("{so so}", "path", json_text(build->places.cmake), "version",
                              json_text(g_strdelimit(version->str, "\n", '\0'))));
        return true;
    }
    if (!streq(arg_text(step->plan->args, "cmake-bin"), "cmake") ||
        streq(build->places.cmake, SYSTEM_CMAKE) || !file_is_program(SYSTEM_CMAKE))
        return fail(error, ENOEXEC, "%s does not work; name another with --cmake-bin: %s",
                    build->places.cmake, cause->message);
    step_log(step, "# warning: %s does not work; using " SYSTEM_CMAKE, build->places.cmake);
    build->places.cmake = SYSTEM_CMAKE;
    return check_cmake(step, build, error);
}

/* Python loads the sanitised bindings during the build, and needs the runtime to be there first. */
static void preload_asan(Step *step, Build *build)
{
    g_autofree char *named = workspace_getenv(step->plan->ws, "CC");
    const char *cc = named ? named : "clang";
    g_autoptr(GString) resources = g_string_new(NULL);
    if (!strstr(cc, "clang") || !probe(step, WORDS(cc, "-print-resource-dir"), resources, NULL) ||
        *g_strstrip(resources->str) != '/')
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
    g_autoptr(GDir) listing = g_dir_open(build->places.tree, 0, NULL);
    step_progress(step, "emptying build/%s", build->settings.tree);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        bool kept =
            streq(name, TOOL_UNFINISHED) || (build->places.ccache && streq(name, CCACHE_DIRECTORY));
        if (!kept &&
            (!step_check_stop(error) || !file_remove_tree(in_tree(step, build, name), error)))
            return false;
    }
    return true;
}

static bool has_half_a_compiler(Step *step, const Build *build)
{
    FOR_EACH_WORD (place, WORDS("tools/" IREE_COMPILE, "install/bin/" IREE_COMPILE)) {
        Tool tool = {in_tree(step, build, place), .tree = (char *)build->places.tree};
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
    if (!check_cmake(step, build, error) || !directory_make(build->places.tree, error))
        return false;
    if (streq(settings->config, "asan"))
        preload_asan(step, build);
    build->facts =
        plan_own(step->plan, ledger_commits(step->plan->ws), (GDestroyNotify)json_delete);
    build->was_broken = !cleans && has_half_a_compiler(step, build);
    return ledger_begin(step->plan->job, settings->tree, settings->profile, error) &&
           (!cleans || clean(step, build, error)) &&
           (!build->places.ccache ||
            directory_make(in_tree(step, build, CCACHE_DIRECTORY "/tmp"), error));
}

static void read_line(Step *step, const char *line)
{
    Command *command = step->data;
    double now_s = (double)g_get_monotonic_time() / G_USEC_PER_SEC;
    if (!ninja_read_line(&command->log, line, now_s))
        return;
    g_autofree char *progress = ninja_progress(&command->log, now_s);
    step_progress(step, "%s", progress);
}

/* The tree is marked while a command runs. An earlier build's mark stays until finish(). */
static bool run_cmake(Step *step, GError **error)
{
    const Command *command = step->data;
    const Build *build = command->build;
    const NinjaLog *log = &command->log;
    const char *mark = in_tree(step, build, TOOL_UNFINISHED);
    if (!build->was_broken && !file_replace(mark, "", 0666, error))
        return false;
    g_autoptr(List) argv = list_of(WORDS(build->places.cmake));
    list_add_all(argv, list_words(step->argv) + 1);
    g_autoptr(GError) cause = NULL;
    bool ok = step_spawn(step, &(Spawn){list_words(argv), .env = list_words(build->env)}, &cause);
    if (!build->was_broken && (ok || (log->gave_up && !log->may_leave_half)))
        unlink(mark);
    if (ok || !step_check_stop(NULL) || !*log->first_error)
        return ok || fail_with(error, &cause);
    step_fact(step, "first_error", log->first_error);
    return fail(error, EIO, "%.*s\n%s", (int)strcspn(cause->message, "\n"), cause->message,
                log->first_error);
}

static bool finish(Step *step, GError **error)
{
    const Build *build = step->data;
    const char *only = arg_text(step->plan->args, "cmake-target");
    if (only && !streq(only, "install"))
        json_set_text(build->facts, "only", only);
    if (!only || g_strv_contains(WORDS("install", "all", IREE_COMPILE), only))
        unlink(in_tree(step, build, TOOL_UNFINISHED));
    step_record(step, "tools", "sources", json_copy(build->facts));
    step_log(step, "# built build/%s", build->settings.tree);
    return ledger_finish(step->plan->job, build->settings.tree, build->settings.profile,
                         json_copy(build->facts), error);
}

static bool pack(Step *step, const Build *build, const char *path, GError **error)
{
    const ArchiveModule *archives = module_load("archive", error);
    if (!archives || !directory_make_parent(path, error))
        return false;
    Words parts = build->settings.package;
    g_autoptr(List) sources = list_new();
    FOR_EACH_WORD (part, parts)
        list_add(sources, in_tree(step, build, part));
    Readers readers = privacy_readers(list_words(sources), path);
    bool is_lone = !parts[1]; /* and so is packed without its own name */
    mode_t mask = privacy_narrow_umask(readers);
    bool ok = archives->pack(step, path, build->settings.tree,
                             in_tree(step, build, is_lone ? parts[0] : ""),
                             is_lone ? WORDS("") : parts, error);
    umask(mask);
    return ok && privacy_share(path, 0666, readers, error);
}

static bool package(Step *step, GError **error)
{
    const Build *build = step->data;
    Words parts = build->settings.package;
    const char *tree = build->settings.tree;
    FOR_EACH_WORD (part, parts)
        if (!file_exists(in_tree(step, build, part)))
            return fail(error, ENOENT,
                        "build/%s has no %s to package; use the profile without options that "
                        "leave that out",
                        tree, part);
    const char *path = plan_string(step->plan, "%s/dist/%s.tar.gz", step->plan->ws->root, tree);
    const char *draft = plan_string(step->plan, "%s.new", path);
    g_autoptr(GString) notes = g_string_new(NULL);
    if (!pack(step, build, draft, error) ||
        !outfile_put(step->plan->ws, draft, path, notes, error) ||
        !step_log_text(step, notes->str, notes->len, error))
        return false;
    step_fact(step, "output", path);
    step_log(step, "# packed dist/%s.tar.gz", tree);
    return true;
}

static List *add_cmake(Plan *plan, Build *build, const char *stage, Words words)
{
    Command *command = plan_new0(plan, Command);
    command->build = build;
    Step *step = plan_call(plan, stage, run_cmake, command);
    step->on_line = read_line;
    step->argv = list_of(words);
    return step->argv;
}

static void add_targets(Plan *plan, Build *build, const char *stage, Words targets)
{
    List *argv = add_cmake(plan, build, stage,
                           WORDS(build->places.cmake, "--build", build->places.tree, "--target"));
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
    const char *only = arg_text(plan->args, "cmake-target"), *tree = build->places.tree;
    if (build->places.ccache) {
        list_addf(build->env, "CCACHE_DIR=%s/" CCACHE_DIRECTORY, tree);
        list_addf(build->env, "CCACHE_TEMPDIR=%s/" CCACHE_DIRECTORY "/tmp", tree);
    }
    /* Unset, so that Ninja's progress and errors can be read. */
    list_add_all(build->env, WORDS("NINJA_STATUS", "CLICOLOR_FORCE"));
    g_autoptr(List) configure = configure_command(plan->args, settings, &build->places);
    plan_call(plan, "prepare", begin, build);
    add_cmake(plan, build, "configure", list_words(configure));
    add_targets(plan, build, "build", WORDS(only ? only : settings->package ? "all" : "install"));
    if (settings->package)
        add_cmake(plan, build, "install", WORDS(build->places.cmake, "--install", tree, "--strip"));
    else if (settings->is_host && settings->on[COMPILER] && !only)
        add_targets(plan, build, "build LLVM's tools", WORDS("llvm-mca", "llvm-objdump"));
    plan_call(plan, "finish", finish, build);
    if (settings->package)
        plan_call(plan, "package", package, build);
}
