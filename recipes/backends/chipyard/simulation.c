/* The manager's status says nothing of a run, and a simulation outlives the manager. So the uartlog
 * decides, and every way out but the log's own end goes through `firesim kill`. */
#include "recipes/backends/chipyard/simulation.h"

#include "core/base/text.h"
#include "core/store/objects.h"
#include "recipes/backends/chipyard/fpga.h"
#include "recipes/chipyard/firesim/bitstream.h"
#include "recipes/chipyard/firesim/by_hand.h"
#include "recipes/chipyard/firesim/config.h"
#include "recipes/chipyard/firesim/hwdb.h"
#include "recipes/chipyard/firesim/permissions.h"
#include "recipes/chipyard/firesim/workload.h"
#include "recipes/chipyard/git/pins.h"

#include <stdio.h>

#define CHUNK (1 << 20)
#define CHUNKS_PER_TICK 16
#define MANAGER_TAIL 4096
#define KILL_LIMIT_S 90
#define LAUNCH_ALLOWANCE_S 60
#define CLOCK_SKEW_S 120
#define STARTED "Script started on "
#define DONE "Script done"

struct Simulation {
    Simulator *simulator;
    const Design *design;
    Fpga fpga;
    const char *workload;
    Json *files[CONFIG_KINDS]; /* the job's own copies of FireSim's configuration */
    Farm farm;

    const char *live_log; /* the uartlog while it grows, if this machine can see it */
    const char *open_log; /* the uartlog that is open as `fd` */
    Fd fd;
    GString *manager_output; /* its end */
    int64_t began;
    bool may_be_running;
    bool timed_out;
};

static void simulation_free(Simulation *simulation)
{
    fd_close(&simulation->fd);
    g_string_free(simulation->manager_output, TRUE);
    g_free(simulation);
}

static Spawn manager_task(const Plan *plan, const Simulation *simulation, const char *name)
{
    return (Spawn){
        .argv = config_task(plan, simulation->design, WORDS(name), simulation->files),
        .cwd = chipyard_path(simulation->design->cy, FIRESIM),
    };
}

static bool spawn_task(Step *step, const Spawn *spawn, const char *name, GError **error)
{
    if (step_spawn(step, spawn, error))
        return true;
    g_prefix_error(error, "firesim %s failed: ", name);
    return false;
}

/* `firesim kill` waits for as long as any screen's name looks like FireSim's, perhaps for ever. */
static bool kill_simulation(Step *step, GError **error)
{
    Spawn spawn = manager_task(step->plan, step->data, "kill");
    spawn.timeout_s = KILL_LIMIT_S;
    return spawn_task(step, &spawn, "kill", error);
}

static bool open_log(Simulation *simulation, const char *path)
{
    simulation->fd = path ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    simulation->open_log = simulation->fd >= 0 ? path : NULL;
    return simulation->fd >= 0;
}

/* Gives the new size. */
static size_t drop_crs_and_nuls(char *bytes, size_t size)
{
    size_t kept = 0;
    for (size_t i = 0; i < size; i++)
        if (bytes[i] && bytes[i] != '\r')
            bytes[kept++] = bytes[i];
    return kept;
}

/* Gives up to `chunks` more of the uartlog to its reader and to the job's log. */
static bool read_on(Step *step, Simulation *simulation, int chunks, GError **error)
{
    static char chunk[CHUNK];
    for (int i = 0; i < chunks; i++) {
        ssize_t count = read(simulation->fd, chunk, sizeof chunk);
        if (count <= 0)
            break;
        uartlog_feed(simulation->simulator->log, chunk, (size_t)count);
        size_t kept = drop_crs_and_nuls(chunk, (size_t)count);
        if (!step_log_text(step, chunk, kept, error) || !step_check_stop(error))
            return false;
    }
    return true;
}

static bool follow_log(Step *step, GError **error)
{
    Simulation *simulation = step->data;
    GString *output = simulation->manager_output;
    if (output->len > 2 * MANAGER_TAIL)
        g_string_erase(output, 0, (gssize)(output->len - MANAGER_TAIL));
    if (simulation->fd < 0 && open_log(simulation, simulation->live_log)) {
        step_set_timeout(arg_seconds(step->plan->args, "timeout"));
        step_set_stage(step, "simulate");
    }
    console_show_progress(step, simulation->simulator->log);
    return read_on(step, simulation, CHUNKS_PER_TICK, error);
}

/* When the recording that begins with this text began; 0 if it does not say. */
static int64_t start_of_recording(const GString *start)
{
    g_autoptr(Uartlog) log = uartlog_new();
    uartlog_feed(log, start->str, start->len);
    g_autoptr(GPtrArray) outcomes = uartlog_finish(log);
    const Outcome *first = array_item(outcomes, 0);
    return first ? text_parse_time(first->result->time) : 0;
}

/* The copy of the uartlog that the manager makes at the end, unless it is of an earlier run. */
static const char *collected_log(const Simulation *simulation)
{
    Chipyard *cy = simulation->design->cy;
    const char *path =
        workload_newest_log(cy, simulation->workload, simulation->simulator->job_name);
    g_autoptr(GString) start = path ? file_read_start(path, MANAGER_TAIL, NULL) : NULL;
    if (!start || !g_str_has_prefix(start->str, STARTED))
        return NULL;
    int64_t began = start_of_recording(start);
    if (!began)
        return simulation->farm.is_local ? NULL : path;
    int64_t skew_s = simulation->farm.is_local ? 1 : CLOCK_SKEW_S;
    return began + skew_s * G_USEC_PER_SEC >= simulation->began ? path : NULL;
}

static bool require_log(Simulation *simulation, GError **error)
{
    if (simulation->fd >= 0 || open_log(simulation, simulation->live_log) ||
        open_log(simulation, collected_log(simulation)))
        return true;
    return fail(error, EIO,
                "the simulation never started: there is no fresh uartlog, whatever the manager "
                "says; see its newest log in %s",
                chipyard_path(simulation->design->cy, DEPLOY "/logs"));
}

static bool keep_log(Step *step, Simulation *simulation, GError **error)
{
    return read_on(step, simulation, G_MAXINT, error) &&
           artifact_add_file(step, "uartlog", simulation->open_log, false, NULL, error);
}

static bool log_has_ended(const Simulation *simulation)
{
    char tail[256] = {0};
    off_t end = lseek(simulation->fd, 0, SEEK_CUR);
    return pread(simulation->fd, tail, sizeof tail, MAX(0, end - (off_t)sizeof tail)) > 0 &&
           memmem(tail, sizeof tail, DONE, strlen(DONE));
}

static bool launch(Step *step, GError **error)
{
    Simulation *simulation = step->data;
    const char *live_log = simulation->live_log;
    if (!chipyard_lock(step, simulation->design->cy, LOCK_SHARED, error))
        return false;
    (void)rename(live_log, plan_string(step->plan, "%s.previous", live_log));
    if (file_exists(live_log))
        return fail_errno(error, "cannot move the last run's %s aside", live_log);

    /* Where the uartlog can be seen, the clock starts again when that appears. */
    double timeout = arg_seconds(step->plan->args, "timeout");
    if (timeout > 0 && simulation->farm.is_local)
        timeout += LAUNCH_ALLOWANCE_S;
    step_set_timeout(timeout);
    Spawn spawn = manager_task(step->plan, simulation, "runworkload");
    spawn.out = simulation->manager_output;
    spawn.tick = follow_log;
    simulation->began = g_get_real_time();
    simulation->may_be_running = true;
    bool ended_well = spawn_task(step, &spawn, "runworkload", error);
    simulation->timed_out = step_timed_out();
    step_set_timeout(0);

    if (ended_well && require_log(simulation, error))
        return keep_log(step, simulation, error);
    if (step_check_stop(NULL))
        step_log(step, "# the manager's last words:\n%s", simulation->manager_output->str);
    return false;
}

static bool collect(Step *step, GError **error)
{
    Simulation *simulation = step->data;
    if (!log_has_ended(simulation) && !kill_simulation(step, error))
        return false;
    simulation->may_be_running = false;
    console_report(simulation->simulator->batch, simulation->simulator->log);
    return true;
}

static bool stop(Step *step, GError **error)
{
    Simulation *simulation = step->data;
    const Simulator *simulator = simulation->simulator;
    if (!simulation->may_be_running)
        return true;
    if (simulation->began && simulation->fd < 0)
        open_log(simulation, simulation->live_log);
    read_on(step, simulation, G_MAXINT, NULL);
    bool is_killed = kill_simulation(step, error);
    if (simulation->fd >= 0 && keep_log(step, simulation, NULL))
        console_report_stopped(step, simulator->batch, simulator->log, simulation->timed_out);
    return is_killed;
}

static bool check_fpga_is_free(const char *slot, GError **error)
{
    pid_t other = by_hand_process(slot, "+prog0=");
    return !other || fail(error, EBUSY,
                          "a simulation that was started by hand is on the FPGA, as process %d; "
                          "wait for it, or run `firesim kill`",
                          other);
}

static bool flash(Step *step, GError **error)
{
    Simulation *simulation = step->data;
    Chipyard *cy = simulation->design->cy;
    g_autofree char *slot = g_path_get_dirname(simulation->live_log);
    if (!pins_lock_and_check(step, cy, LOCK_ELABORATION, error) ||
        !check_fpga_is_free(slot, error) ||
        !fpga_examine(step, &simulation->fpga, simulation->simulator->machine.hardware, error) ||
        !permissions_limit_slot(cy, simulation->workload, slot, error))
        return false;
    Spawn spawn = manager_task(step->plan, simulation, "infrasetup");
    bool is_flashed = spawn_task(step, &spawn, "infrasetup", error);
    simulation->may_be_running = !step_check_stop(NULL);
    return is_flashed;
}

/* This comes before the device is taken, since cleaning up after a dead holder needs the files. */
static bool write_configuration(Step *step, GError **error)
{
    const Simulation *simulation = step->data;
    step_set_timeout(0);
    return config_keep_private(step, simulation->files, error);
}

static void limit_cycles(Json *target_config, int64_t max_cycles)
{
    const char *given = json_get_text(target_config, "plusarg_passthrough");
    g_autoptr(GString) plusargs = g_string_new(given);
    g_string_append_printf(plusargs, "%s+max-cycles=%" G_GINT64_FORMAT, plusargs->len ? " " : "",
                           max_cycles);
    json_set_text(target_config, "plusarg_passthrough", plusargs->str);
}

static bool configure_runtime(Simulation *simulation, GError **error)
{
    const Simulator *simulator = simulation->simulator;
    Json *runtime = config_for_design(simulation->design, CONFIG_RUNTIME, &simulation->farm, error);
    if (!runtime)
        return false;
    Json *target_config = json_object_get(runtime, "target_config");
    json_set_text(target_config, "default_hw_config", simulation->fpga.name);
    if (simulator->max_cycles)
        limit_cycles(target_config, simulator->max_cycles);
    json_set_bool(json_object_get(runtime, "metasimulation"), "metasimulation_enabled", false);
    Json *workload = json_object_get(runtime, "workload");
    json_set_text(workload, "workload_name",
                  chipyard_text(simulator->cy, "%s.json", simulation->workload));
    json_set_text(workload, "suffix_tag", simulator->job_name);
    simulation->files[CONFIG_RUNTIME] = runtime;
    return true;
}

static bool choose_entry(Plan *plan, Simulation *simulation, GError **error)
{
    const Design *design = simulation->design;
    const char *asked = simulation->simulator->hw_config;
    const char *name = asked ? asked : design->hw_config;
    GError *lack = NULL;
    Json *entry = hwdb_entry(design, name, &lack);
    if (!plan_tolerate(plan, &lack, error) ||
        !chipyard_check_unquoted("the hwdb entry", name, error))
        return false;
    simulation->fpga =
        (Fpga){.design = design, .name = name, .entry = entry, .was_named = asked != NULL};
    simulation->files[CONFIG_HWDB] = chipyard_own_json(design->cy, json_pack("{sO?}", name, entry));
    simulation->simulator->vectors = bitstream_vectors(design, name);
    return true;
}

static const char *live_log_path(Plan *plan, const Farm *farm)
{
    g_autofree char *home = workspace_getenv(plan->ws, "HOME");
    if (home && g_str_has_prefix(farm->directory, "~/"))
        return plan_string(plan, "%s%s/sim_slot_0/uartlog", home, farm->directory + 1);
    return plan_string(plan, "%s/sim_slot_0/uartlog", farm->directory);
}

Simulation *simulation_new(Plan *plan, Simulator *simulator, const Design *design,
                           const char *workload, GError **error)
{
    if (simulator->max_cycles > G_MAXINT32) {
        fail(error, ERANGE, "FireSim takes at most %d for --max-cycles; use --timeout", G_MAXINT32);
        return NULL;
    }
    Simulation *simulation = plan_own(plan, g_new(Simulation, 1), simulation_free);
    *simulation = (Simulation){
        .simulator = simulator,
        .design = design,
        .workload = workload,
        .fd = -1,
        .manager_output = g_string_new(NULL),
    };
    if (!pins_require(plan, design->cy, error) || !design_require_manager(plan, design, error) ||
        !choose_entry(plan, simulation, error) || !configure_runtime(simulation, error))
        return NULL;
    simulation->files[CONFIG_RECIPES] = chipyard_own_json(design->cy, json_object());
    simulation->live_log = live_log_path(plan, &simulation->farm);
    return simulation;
}

void simulation_plan(Plan *plan, Simulation *simulation)
{
    Chipyard *cy = simulation->design->cy;
    Step *configuring = plan_call(plan, "configure", write_configuration, simulation);
    configuring->flags = STEP_PREPARES;

    plan_hold_device(plan, FPGA_DEVICE, kill_simulation, simulation);
    chipyard_hold(plan, cy, LOCK_ELABORATION);
    Step *flashing = plan_call(plan, "infrasetup", flash, simulation);
    flashing->argv = list_of(manager_task(plan, simulation, "infrasetup").argv);
    flashing->cleanup = stop;
    chipyard_unhold(plan, cy, LOCK_ELABORATION);
    Step *launching = plan_call(plan, "launch", launch, simulation);
    launching->argv = list_of(manager_task(plan, simulation, "runworkload").argv);
    plan_call(plan, "collect", collect, simulation);
    plan_release(plan);
}
