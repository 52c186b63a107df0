#include "recipes/backends/chipyard/commands.h"

#include "recipes/backends/chipyard/backend.h"
#include "recipes/backends/chipyard/firesim.h"
#include "recipes/chipyard/commands/subject.h"
#include "recipes/run/pipeline.h"

static const Backend *backend_of(Plan *plan, const Chipyard *cy, GError **error)
{
    Recipe *recipe = recipe_load(plan->ws, cy->name, error);
    if (!recipe)
        return NULL;
    return plan_own(plan, backend_new(plan->ws, cy->name, &chipyard_kind, recipe), backend_free);
}

static bool plan_run(Plan *plan, const Args *args, GError **error)
{
    const Chipyard *cy = chipyard_for_plan(plan, error);
    if (!cy)
        return false;
    if (!cy->root)
        return fail(error, EINVAL, "%s is a board; use `merlinfs run %s`", cy->name, cy->name);
    const Backend *backend = backend_of(plan, cy, error);
    return backend && pipeline_plan(plan, backend, error);
}

static bool plan_run_workload(Plan *plan, const Args *args, GError **error)
{
    const Design *design = design_for_plan(plan, error);
    if (!design)
        return false;
    const Backend *backend = backend_of(plan, design->cy, error);
    if (!backend)
        return false;
    Machine *machine = firesim_open_staged(plan, design, error);
    return machine && pipeline_finish(plan, batch_new(plan, backend, machine), error);
}

static const Operation operations[] = {
    RECIPE_STEP("run-workload", "Flash the FPGA, run the staged workload and publish its results",
                plan_run_workload, simulator_options),
    {"chipyard run",
     "Run bare-metal programs or models in simulation, and publish the results",
     "chipyard/{recipe}/run",
     OP_WRITE,
     {chipyard_recipe_option, input_options, call_options, run_options, compile_options,
      chipyard_run_options, simulator_options, chipyard_root_option},
     plan_run},
    {0},
};

const Subject chipyard_run_subject = {.operations = operations};
