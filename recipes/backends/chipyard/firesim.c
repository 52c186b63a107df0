#include "recipes/backends/chipyard/firesim.h"

#include "core/store/objects.h"
#include "recipes/backends/chipyard/simulation.h"
#include "recipes/chipyard/firesim/bitstream.h"
#include "recipes/chipyard/firesim/guest_runtime.h"
#include "recipes/chipyard/firesim/permissions.h"
#include "recipes/chipyard/firesim/staged.h"
#include "recipes/chipyard/firesim/workload.h"
#include "recipes/chipyard/git/pins.h"
#include "recipes/run/play.h"

#define FIRESIM_MEMORY "16G" /* of its default designs */

typedef struct {
    Simulator simulator;
    Simulation *simulation;
    Guest *guest; /* NULL for the standing workload */
} Firesim;

static bool begin_workload(const Guest *guest, GError **error)
{
    Chipyard *cy = guest->design->cy;
    return workload_remove(cy, guest->workload, error) &&
           permissions_begin(cy, guest->workload, guest->readers, error);
}

static bool remove_workload(Step *step, GError **error)
{
    const Firesim *firesim = step->data;
    g_autoptr(GError) cause = NULL;
    if (!workload_remove(firesim->simulator.cy, firesim->guest->workload, &cause))
        step_log(step, "# warning: %s", cause->message);
    return true;
}

static bool stage_bare(Step *step, GError **error)
{
    const Firesim *firesim = step->data;
    Batch *batch = firesim->simulator.batch;
    const Run *run = batch->runs->pdata[0];
    return batch_check(step, batch, error) && begin_workload(firesim->guest, error) &&
           guest_make_bare(firesim->guest, play_program(run), error);
}

static bool stage_linux(Step *step, GError **error)
{
    const Firesim *firesim = step->data;
    Chipyard *cy = firesim->simulator.cy;
    Batch *batch = firesim->simulator.batch;
    Guest *guest = firesim->guest;
    if (!batch_check(step, batch, error) || !begin_workload(guest, error))
        return false;
    FOR_EACH (const Run, run, batch->runs) {
        g_autofree char *variant = compilation_variant(run->args, run->hw);
        if (!guest_add(step->plan, guest, run, variant, error))
            return false;
    }
    return pins_lock_and_check(step, cy, LOCK_ELABORATION, error) &&
           guest_make_linux(step, guest, GUEST_SCRIPT, error) &&
           artifact_add_text(step, "run.sh", guest->script->str, error) &&
           chipyard_lock(step, cy, 0, error);
}

static bool plan_staging(Plan *plan, Firesim *firesim, GError **error)
{
    Chipyard *cy = firesim->simulator.cy;
    if (!(firesim->simulator.machine.can & CAN_RUN_LINUX)) {
        Step *step = plan_call(plan, "stage", stage_bare, firesim);
        step->flags = STEP_PREPARES;
        step->cleanup = remove_workload;
        return true;
    }
    uartlog_require_report(firesim->simulator.log);
    workload_print_marshal(plan, cy, firesim->guest->workload);
    chipyard_hold(plan, cy, LOCK_ELABORATION);
    Step *step = plan_call(plan, "marshal", stage_linux, firesim);
    step->cleanup = remove_workload;
    plan_release(plan);
    return marshal_require(plan, cy, error);
}

static bool plan_firesim(Plan *plan, Machine *machine, Batch *batch, GError **error)
{
    Firesim *firesim = (Firesim *)machine;
    firesim->simulator.batch = batch;
    if (firesim->guest && !plan_staging(plan, firesim, error))
        return false;
    simulation_plan(plan, firesim->simulation);
    if (firesim->guest)
        plan_call(plan, "tidy up", remove_workload, firesim);
    return true;
}

static const Tool *find_tool(Plan *plan, Machine *machine, const Run *run, const char *name,
                             GError **error)
{
    const Design *design = ((Firesim *)machine)->guest->design;
    Json *overlays = recipe_overlays(design, error);
    return overlays ? guest_runtime_find(plan, design, overlays, name, error) : NULL;
}

/* Without a `workload`, it has one of the job's own. */
static Firesim *firesim_new(Plan *plan, Chipyard *cy, unsigned can, const Args *args,
                            const char *workload, GError **error)
{
    Firesim *firesim = plan_new0(plan, Firesim);
    Simulator *simulator = &firesim->simulator;
    if (!simulator_init(plan, simulator, cy, can, args, error))
        return NULL;
    const Design *design = design_read(cy, error);
    if (!design)
        return NULL;
    if (!workload) {
        workload = simulator->job_name;
        firesim->guest = guest_new(plan, design, workload);
    }
    simulator->machine.knows_isa = true;
    simulator->machine.plan = plan_firesim;
    simulator->machine.find_tool = find_tool;
    firesim->simulation = simulation_new(plan, simulator, design, workload, error);
    if (!firesim->simulation)
        return NULL;
    const char *entry = simulator->hw_config ? simulator->hw_config : design->hw_config;
    uint64_t memory = bitstream_memory(design, entry);
    return simulator_learn(simulator, memory, FIRESIM_MEMORY, error) ? firesim : NULL;
}

Machine *firesim_open(Plan *plan, Chipyard *cy, bool is_bare, GError **error)
{
    Firesim *firesim = firesim_new(plan, cy, is_bare ? 0 : GUEST_CAN, plan->args, NULL, error);
    return firesim ? &firesim->simulator.machine : NULL;
}

Machine *firesim_open_staged(Plan *plan, const Design *design, GError **error)
{
    Staged staged;
    if (!staged_require(plan, design, &staged, error))
        return NULL;
    Firesim *firesim = firesim_new(plan, design->cy, 0, plan->args, staged.name, error);
    if (!firesim)
        return NULL;
    if (staged.boots_linux)
        uartlog_require_report(firesim->simulator.log);
    Machine *machine = &firesim->simulator.machine;
    Isa needs = {.vector_bits = staged.vector_bits};
    return machine_check_code(machine, "the staged workload", needs, error) ? machine : NULL;
}

bool firesim_require(Plan *plan, Chipyard *cy, GError **error)
{
    return firesim_new(plan, cy, 0, NULL, NULL, error) != NULL;
}
