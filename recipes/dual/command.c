/* A target in ROOT/config/targets.json has scripts of its own; spacemitx60 is built in. */
#include "core/base/text.h"
#include "core/op/parse.h"
#include "recipes/dual/dual.h"

#define TARGETS_FILE "config/targets.json"
#define BUILT_IN "spacemitx60"

typedef struct {
    const char *script_key;
    Operation built_in; /* reads the words after the action */
} Action;

static const Action compiling = {.script_key = "compile_vmfb_script",
                                 .built_in = {.name = "compile-dual-vmfb",
                                              .options = {dual_compile_options},
                                              .plan = dual_plan_compile}};
static const Action running = {.script_key = "run_remote_script",
                               .built_in = {.name = "run-dual-remote",
                                            .options = {dual_remote_options},
                                            .plan = dual_plan_remote}};

static bool plan_script(Plan *plan, const Json *target, const Action *action, GError **error)
{
    const char *script = json_get_text(target, action->script_key);
    if (!script)
        return fail_syntax(error, "%s has no %s in " TARGETS_FILE "; add one",
                           arg_text(plan->args, "benchmark"), action->script_key);
    g_autofree char *path = g_canonicalize_filename(script, plan->ws->root);
    if (!file_exists(path))
        return fail_syntax(error, "the script %s, which " TARGETS_FILE " names, does not exist",
                           path);
    Step *step = plan_command(plan, action->built_in.name, WORDS("bash", path));
    list_add_all(step->argv, arg_words(plan->args, "words"));
    step->flags = STEP_PASSES_STATUS;
    return true;
}

static bool plan_built_in(Plan *plan, const Action *action, GError **error)
{
    g_autoptr(Args) begun = args_copy(plan->args);
    g_autoptr(GError) cause = NULL;
    begun->op = &action->built_in;
    Args *args =
        plan_own(plan, parse_rest(begun, arg_words(plan->args, "words"), &cause), args_free);
    if (!args)
        return fail(error, EINVAL, "%s", cause->message); /* status 1, as Merlin's scripts give */
    FOR_EACH_ROW (Option, common, job_options, name)
        if (arg_given(args, common->name) && !arg_given(begun, common->name))
            return fail_syntax(error, "--%s goes before " BUILT_IN, common->name);
    return action->built_in.plan(plan, args, error);
}

static bool plan_action(Plan *plan, const Action *action, GError **error)
{
    const char *name = arg_text(plan->args, "benchmark");
    g_autofree char *path = path_join(plan->ws->root, TARGETS_FILE);
    g_autoptr(Json) file = file_exists(path) ? json_read_file(path, error) : json_object();
    if (!file)
        return false;
    Json *targets = json_object_get(file, "benchmark_targets");
    if (json_object_get(targets, name))
        return plan_script(plan, json_object_get(targets, name), action, error);
    if (g_strv_contains(WORDS(BUILT_IN, "spacemit_x60"), name))
        return plan_built_in(plan, action, error);
    g_autoptr(List) names = list_of(WORDS(BUILT_IN));
    g_autoptr(GError) unknown = NULL;
    const char *known = NULL;
    Json *unused = NULL;
    json_object_foreach (targets, known, unused)
        list_add(names, known);
    error_set_unknown(&unknown, "benchmark target", name, list_words(names));
    return fail_syntax(error, "%s", unknown->message);
}

static bool plan_compiling(Plan *plan, const Args *args, GError **error)
{
    return plan_action(plan, &compiling, error);
}

static bool plan_running(Plan *plan, const Args *args, GError **error)
{
    return plan_action(plan, &running, error);
}

static const Option positionals[] = {
    {"benchmark", OPTION_TEXT, POSITIONAL | REQUIRED, "TARGET",
     BUILT_IN ", or a name from " TARGETS_FILE},
    {"words", OPTION_TEXT, POSITIONAL | REMAINDER, "ARGS",
     "for that target's script, or the action's options for " BUILT_IN},
    {0},
};

static const Operation operations[] = {
    {"benchmark TARGET compile-dual-vmfb",
     "Compile dronet and mlp so that one process can load both",
     "benchmark/compile-dual-vmfb",
     OP_WRITE,
     {positionals, dual_compile_options},
     plan_compiling},
    {"benchmark TARGET run-dual-remote",
     "Run a program with those two modules on the board, and keep what it prints",
     "benchmark/run-dual-remote",
     OP_WRITE,
     {positionals, dual_remote_options},
     plan_running},
    {0},
};

static const View views[] = {{"benchmark", "Two models at once on the SpacemiT board"}, {0}};

const Subject dual_subject = {.operations = operations, .views = views};
