#include "recipes/chipyard/commands/all.h"

#include "core/op/parse.h"
#include "recipes/chipyard/commands/progress.h"
#include "recipes/chipyard/git/pins.h"
#include "recipes/chipyard/rtl/rtl.h"

static bool check_simulator(const Chipyard *cy, const char *simulator, GError **error)
{
    if (!simulator)
        return true;
    bool is_fpga = streq(simulator, "firesim");
    bool has_steps = is_fpga ? streq(cy->mode, "firesim") : rtl_config(cy) != NULL;
    return has_steps || fail(error, EINVAL, "%s has no steps for %s: its recipe lacks %s", cy->name,
                             simulator, is_fpga ? "`mode: firesim`" : "bare_metal.config");
}

/* `simulator` is the value of --sim, and `chosen` has the names of the earlier steps to be done. */
static bool is_wanted(const RecipeStep *step, const char *simulator, const List *chosen)
{
    if (streq(step->name, "checkout"))
        return false;
    if (simulator && step->is_for_fpga != streq(simulator, "firesim"))
        return false;
    FOR_EACH_WORD (earlier, step->follows)
        if (list_has(chosen, earlier))
            return true;
    if (step->output.standing != STANDING_DONE || step->overall.standing == STANDING_RUNNING)
        return true;
    /* The detail of `build-sim` is the path of what it built, which names the simulator. */
    return simulator && !step->is_for_fpga && !strstr(step->output.detail, simulator);
}

static Child *add_child(Plan *plan, const Chipyard *cy, const RecipeStep *step, GError **error)
{
    const Args *args = plan->args;
    g_autoptr(List) words = progress_command(cy, step);
    Args *child_args = parse_command(plan->ws, args->cwd, list_words(words), error);
    if (!child_args)
        return NULL;
    Child *child = plan_child(plan, child_args, step->name, error);
    if (!child)
        return NULL;
    arg_set(child_args, "chipyard-root", arg_text(args, "chipyard-root"));
    if (!step->is_for_fpga && arg_given(args, "sim"))
        arg_set(child_args, "sim", arg_text(args, "sim"));
    return child;
}

/* A child may lack what an earlier one will make. But none of them makes the files that are staged,
 * and the bitstream that comes before staging takes hours. */
static bool check_staging(const Chipyard *cy, const Child *staging, GError **error)
{
    g_autoptr(GError) cause = NULL;
    if (plan_check(staging->args, &cause))
        return true;
    return fail(error, cause->code,
                "stage-workload would fail, so nothing was started: %s. Meanwhile, `merlinfs "
                "chipyard build-bitstream %s`%s needs no workload",
                cause->message, cy->name, rtl_config(cy) ? " or `build-sim`" : "");
}

/* A scan of the work trees takes seconds, for which a caller of the mount must not wait. */
static bool may_scan(const Plan *plan)
{
    return plan->mode == PLAN_JOB || (plan->mode == PLAN_DRY_RUN && !plan->ws->mount_point);
}

/* The FPGA's steps wait for each other, and the simulator is built beside them. A step that is
 * under way gets a child too, which shares the job that is doing it. */
static bool add_children(Plan *plan, Chipyard *cy, GError **error)
{
    const GPtrArray *steps = progress_read(cy, may_scan(plan));
    g_autoptr(List) chosen = list_new();
    bool previous_is_for_fpga = false;
    FOR_EACH (const RecipeStep, step, steps) {
        if (!is_wanted(step, arg_text(plan->args, "sim"), chosen))
            continue;
        Child *child = add_child(plan, cy, step, error);
        if (!child)
            return false;
        if (streq(step->name, "stage-workload") && !check_staging(cy, child, error))
            return false;
        child->after_previous = previous_is_for_fpga;
        previous_is_for_fpga = step->is_for_fpga;
        list_add(chosen, step->name);
    }
    return true;
}

bool plan_all(Plan *plan, const Args *args, GError **error)
{
    Chipyard *cy = chipyard_for_plan(plan, error);
    if (!cy || !check_simulator(cy, arg_text(args, "sim"), error))
        return false;
    bool is_board = !cy->root;
    if (!is_board && (!pins_require(plan, cy, error) || !add_children(plan, cy, error)))
        return false;
    if (!plan->children->len)
        plan_note(plan, "nothing to do for %s", cy->name);
    return true;
}
