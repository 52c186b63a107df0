#include "recipes/chipyard/commands/status.h"

#include "core/base/text.h"
#include "core/op/parse.h"
#include "recipes/chipyard/commands/progress.h"
#include "recipes/chipyard/git/pins.h"
#include "recipes/chipyard/run/rtl.h"

static const char *const standings[] = {
    [STEP_TO_DO] = "to do",     [STEP_DONE] = "done",     [STEP_STALE] = "stale",
    [STEP_RUNNING] = "running", [STEP_FAILED] = "failed",
};

static void show_step(GString *out, const char *name, Standing standing, const char *detail)
{
    g_autofree char *line = detail ? text_one_line(detail, LINE_LIMIT) : NULL;
    g_string_append_printf(out, "%s %s%s%s\n", name, standings[standing], line ? ": " : "",
                           line ? line : "");
}

static List *step_words(const Chipyard *cy, const Milestone *step)
{
    List *words = list_of(WORDS("chipyard", step->name));
    if (!streq(step->name, "build-firemarshal"))
        list_add_all(words, WORDS(cy->name, step->output.argument));
    return words;
}

static char *next_command(const Chipyard *cy, const GPtrArray *steps)
{
    if (!cy->root)
        return g_strdup("chipyard set-path /path/to/chipyard");
    FOR_EACH (const Milestone, step, steps)
        if (step->shown.standing == STEP_RUNNING)
            return step->job ? g_strdup_printf("jobs wait " JOB_ID, step->job)
                             : g_strconcat("chipyard status ", cy->name, NULL);
    FOR_EACH (const Milestone, step, steps) {
        if (step->output.standing == STEP_DONE)
            continue;
        g_autoptr(List) words = step_words(cy, step);
        return text_join_words(list_words(words));
    }
    return g_strdup_printf("chipyard run %s PROGRAM", cy->name);
}

bool show_recipe_status(const Args *args, GString *out, GError **error)
{
    g_autoptr(Chipyard) cy = chipyard_new(args->ws);
    if (!chipyard_choose(cy, arg_text(args, "recipe"), error))
        return false;
    text_pair(out, "recipe", cy->name);
    text_pair(out, "mode", cy->mode);
    if (streq(cy->mode, "board")) {
        text_pairf(out, "next", "merlinfs backend check %s", cy->name);
        return true;
    }
    g_autoptr(GError) cause = NULL;
    if (chipyard_locate(cy, args, &cause))
        show_step(out, "set-path", STEP_DONE, cy->root);
    else
        show_step(out, "set-path", STEP_TO_DO, cause->message);
    const GPtrArray *steps = progress_read(cy, false);
    FOR_EACH (const Milestone, step, steps)
        show_step(out, step->name, step->shown.standing, step->shown.detail);
    g_autofree char *next = next_command(cy, steps);
    text_pairf(out, "next", "merlinfs %s", next);
    return true;
}

static bool is_wanted(const Args *args, const Milestone *step, const List *chosen)
{
    const char *simulator = arg_text(args, "sim");
    if (streq(step->name, "checkout") ||
        (simulator && streq(simulator, "firesim") != step->is_for_fpga))
        return false;
    FOR_EACH_WORD (earlier, step->follows)
        if (list_has(chosen, earlier))
            return true;
    return step->output.standing != STEP_DONE || step->shown.standing == STEP_RUNNING ||
           (simulator && !step->is_for_fpga && !strstr(step->output.detail, simulator));
}

static bool check_simulator(const Chipyard *cy, const char *simulator, GError **error)
{
    bool is_fpga = streq(simulator, "firesim");
    return !simulator || (is_fpga ? streq(cy->mode, "firesim") : rtl_config(cy) != NULL) ||
           fail(error, EINVAL, "%s has no steps for %s: its recipe lacks %s", cy->name, simulator,
                is_fpga ? "`mode: firesim`" : "bare_metal.config");
}

static Child *add_step(Plan *plan, const Chipyard *cy, const Milestone *step, GError **error)
{
    const Args *args = plan->args;
    g_autoptr(List) words = step_words(cy, step);
    Args *own = parse_command(plan->ws, args->cwd, list_words(words), error);
    Child *child = own ? plan_child(plan, own, step->name, error) : NULL;
    if (!child)
        return NULL;
    arg_set(own, "chipyard-root", arg_text(args, "chipyard-root"));
    if (!step->is_for_fpga && arg_given(args, "sim"))
        arg_set(own, "sim", arg_text(args, "sim"));
    return child;
}

/* A link of a chain may lack what an earlier one makes. But none of them makes what is staged, and
 * the bitstream before it takes hours. */
static bool check_staging(const Chipyard *cy, const Child *child, GError **error)
{
    g_autoptr(GError) cause = NULL;
    return !streq(child->title, "stage-workload") || plan_check(child->args, &cause) ||
           fail(error, cause->code,
                "stage-workload would fail, so nothing was started: %s. Meanwhile, `merlinfs "
                "chipyard build-bitstream %s`%s needs no workload",
                cause->message, cy->name, rtl_config(cy) ? " or `build-sim`" : "");
}

/* The simulator and the FPGA have a chain each. A step under way is shared, not repeated. */
bool plan_all(Plan *plan, const Args *args, GError **error)
{
    Chipyard *cy = chipyard_for_plan(plan, error);
    if (!cy || !check_simulator(cy, arg_text(args, "sim"), error) ||
        (cy->root && !pins_require(plan, cy, error)))
        return false;
    bool may_scan =
        plan->mode == PLAN_JOB || (plan->mode == PLAN_DRY_RUN && !plan->ws->mount_point);
    const GPtrArray *steps = cy->root ? progress_read(cy, may_scan) : NULL;
    g_autoptr(List) chosen = list_new();
    const Milestone *previous = NULL;
    FOR_EACH (const Milestone, step, steps) {
        if (!is_wanted(args, step, chosen))
            continue;
        Child *child = add_step(plan, cy, step, error);
        if (!child || !check_staging(cy, child, error))
            return false;
        child->after_previous = previous && previous->is_for_fpga;
        previous = step;
        list_add(chosen, step->name);
    }
    if (!chosen->len)
        plan_note(plan, "nothing to do for %s", cy->name);
    return true;
}
