#include "recipes/backends/chipyard/benchmarks.h"

#include "core/op/parse.h"
#include "recipes/chipyard/program.h"

#include <fnmatch.h>

#define TREE "build/firesim-merlin-release"
#define SAMPLES "runtime/plugins/merlin-samples/SaturnOPU/simple_embedding_ukernel"

static void add_if_program(List *programs, const char *directory, const char *name)
{
    g_autofree char *path = g_canonicalize_filename(name, directory);
    if (program_kind(path) == PROGRAM_BARE_METAL)
        list_add(programs, path);
}

static void add_from_line(List *programs, const char *tree, const char *start, const char *end)
{
    const char *newline = memchr(start, '\n', (size_t)(end - start));
    g_autofree char *line = g_strndup(start, (size_t)((newline ? newline : end) - start));
    g_auto(GStrv) names = g_strsplit(line, " ", -1);
    FOR_EACH_WORD (name, names)
        add_if_program(programs, tree, name);
}

/* CMake writes `build [DIRECTORY/]TARGET: phony FILES...` for each target. */
static void add_from_ninja(List *programs, const char *tree, const char *target)
{
    g_autofree char *path = path_join(tree, "build.ninja");
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, NULL);
    if (!file || !g_mapped_file_get_length(file))
        return;
    g_autofree char *rule = g_strconcat(target, ": phony ", NULL);
    const char *text = g_mapped_file_get_contents(file);
    const char *end = text + g_mapped_file_get_length(file);
    const char *at = memmem(text, (size_t)(end - text), rule, strlen(rule));
    while (at) {
        bool is_whole_name = at > text && (at[-1] == ' ' || at[-1] == '/');
        at += strlen(rule);
        if (is_whole_name)
            add_from_line(programs, tree, at, end);
        at = memmem(at, (size_t)(end - at), rule, strlen(rule));
    }
}

/* Those that Ninja names, else the sample of the target's name, else all the samples. */
static List *find_programs(const char *tree, const char *target)
{
    List *programs = list_new();
    g_autofree char *samples = path_join(tree, SAMPLES);
    add_from_ninja(programs, tree, target);
    if (!programs->len)
        add_if_program(programs, samples, target);
    if (!programs->len) {
        g_autoptr(List) names = directory_list(samples, "");
        FOR_EACH (const char, name, names)
            add_if_program(programs, samples, name);
    }
    list_sort(programs);
    return programs;
}

static Args *command_for_program(const Args *args, const char *path)
{
    Args *command = args_copy(args);
    FOR_EACH_WORD (option, WORDS("cmake-target", "only", "no-build", "after"))
        arg_set(command, option, NULL);
    arg_set(command, "model", path);
    return command;
}

static bool plan_sweep(Plan *plan, const Args *args, GError **error)
{
    const char *target = arg_text(args, "cmake-target");
    const char *only = arg_text(args, "only");
    const char *tree = plan_string(plan, "%s/" TREE, plan->ws->root);
    g_autoptr(List) programs = find_programs(tree, target);
    FOR_EACH (const char, path, programs) {
        const char *name = strrchr(path, '/') + 1;
        if (only && fnmatch(only, name, 0) != 0)
            continue;
        if (!plan_child(plan, command_for_program(args, path), name, error))
            return false;
    }
    if (plan->children->len)
        return true;
    GError *lack = NULL;
    const char *filter = only ? plan_string(plan, ", and none matches --only %s", only) : "";
    fail(&lack, ENOENT, "%s has %u bare-metal programs in %s%s", target, programs->len, tree,
         filter);
    return plan_tolerate(plan, &lack, error);
}

/* Which programs there are is known only after the build, so a second child makes the sweep. */
static bool plan_build_first(Plan *plan, const Args *args, GError **error)
{
    const char *target = arg_text(args, "cmake-target");
    Args *build = parse_command(plan->ws, args->cwd,
                                WORDS("build", "--profile", "firesim", "--config", "release",
                                      plan_string(plan, "--cmake-target=%s", target)),
                                error);
    if (!build)
        return false;
    arg_set(build, "chipyard-root", arg_text(args, "chipyard-root"));
    if (!plan_child(plan, build, "build", error))
        return false;
    arg_set(build, "timeout", NULL); /* which is each simulation's */
    Args *sweep = args_copy(args);
    arg_set(sweep, "no-build", "true");
    arg_set(sweep, "after", NULL);
    Child *child = plan_child(plan, sweep, target, error);
    if (!child)
        return false;
    child->after_previous = true;
    return true;
}

bool plan_benchmarks(Plan *plan, const Args *args, GError **error)
{
    if (!arg_flag(args, "no-build"))
        return plan_build_first(plan, args, error);
    /* build.ninja is too large to read while a submitter waits. */
    return plan->mode == PLAN_CHECK || plan_sweep(plan, args, error);
}
