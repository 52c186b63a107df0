/* `setup all`. As in Merlin, one component's failure does not stop the next, so a single step plans
 * and executes each in turn. */
#include "core/plan/step.h"
#include "targets/merlin/toolchain/setup/setup.h"

static const struct {
    const char *name;
    PlanFunc plan;
} components[] = {{"env", setup_plan_env}, {"toolchain", setup_plan_toolchains}};

/* Executes the steps that the component adds, and takes them out of the plan again. */
static bool execute_component(Plan *plan, PlanFunc add_steps, GError **error)
{
    guint first = plan->next_position;
    bool ok = add_steps(plan, plan->args, error);
    for (guint i = first; ok && i < plan->next_position; i++) {
        Step *step = plan->steps->pdata[i];
        step_set_stage(step, step->stage);
        ok = step_execute(step, error);
    }
    g_ptr_array_remove_range(plan->steps, first, plan->next_position - first);
    plan->next_position = first;
    return ok;
}

/* Merlin combines the exit statuses with a bitwise or. */
static bool execute_all(Step *step, GError **error)
{
    g_autoptr(List) failures = list_new();
    int status = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(components); i++) {
        g_autoptr(GError) cause = NULL;
        if (execute_component(step->plan, components[i].plan, &cause))
            continue;
        if (!step_check_stop(error))
            return false;
        step_log(step, "# setup %s failed: %s", components[i].name, cause->message);
        list_addf(failures, "%s: %s", components[i].name, cause->message);
        status |= error_to_exit_status(cause);
    }
    g_autofree char *why = list_join(failures, "\n");
    return !status || fail_status(error, status, "%s", why);
}

bool setup_plan_all(Plan *plan, const Args *args, GError **error)
{
    if (plan->mode == PLAN_DRY_RUN)
        return setup_plan_env(plan, args, error) && setup_plan_toolchains(plan, args, error);
    toolchains_hold(plan);
    plan_call(plan, "set up", execute_all, NULL);
    return true;
}
