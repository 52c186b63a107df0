#include "recipes/backends/chipyard/rtl.h"

#include "core/store/privacy.h"
#include "recipes/chipyard/git/pins.h"
#include "recipes/chipyard/memory.h"
#include "recipes/chipyard/rtl/rtl.h"
#include "recipes/run/option_files.h"
#include "recipes/run/output/ending.h"
#include "recipes/run/play.h"

#define TRACE_TAIL 4096

typedef struct {
    Simulator simulator;
    const char *name;    /* vcs or verilator */
    const char *program; /* a copy whose name make can take, and no other job's output has */
    bool was_stopped;
    bool timed_out;
} Rtl;

static bool read_line(Step *step, const char *line)
{
    const Rtl *rtl = step->data;
    const Run *run = rtl->simulator.batch->runs->pdata[0];
    return console_take_line(step, rtl->simulator.log, line) && run->play;
}

/* With a trace, stderr goes there: the cycles, and the reason of some failures. */
static void read_trace(Step *step, const Simulator *simulator, const char *directory)
{
    const char *trace = plan_string(step->plan, "%s/%s.out", directory, simulator->job_name);
    uartlog_feed_tail(simulator->log, trace, TRACE_TAIL);
    if (file_exists(trace))
        step_fact(step, "trace", trace);
}

/* After the build, the device tree is that of this very simulator. */
static bool learn_hardware(Step *step, Rtl *rtl, GError **error)
{
    Simulator *simulator = &rtl->simulator;
    Chipyard *cy = simulator->cy;
    if (!pins_lock_and_check(step, cy, LOCK_SHARED, error))
        return false;
    const char *device_tree = rtl_device_tree(cy, rtl->name);
    vectors_learn(simulator->vectors, vectors_in_device_tree(device_tree), WORDS(rtl_config(cy)));
    return simulator_learn(simulator, memory_in_device_tree(device_tree), CHIPYARD_MEMORY, error) &&
           rtl_describe(cy, rtl->name, simulator->machine.hardware, error);
}

/* Chipyard's log has a model's outputs, and a trace every value that the program loads. So they are
 * as private as any file that went into it. */
static Readers readers_of_logs(const Run *run, const char *directory)
{
    g_autoptr(List) sources = list_of(WORDS(run->source));
    FOR_EACH_WORD (option, WORDS("input", "parameters"))
        FOR_EACH_WORD (value, arg_words(run->args, option))
            list_add_all(sources, WORDS(option_file(option, value)));
    return privacy_readers(list_words(sources), directory);
}

static bool simulate(Step *step, GError **error)
{
    Rtl *rtl = step->data;
    Simulator *simulator = &rtl->simulator;
    const Run *run = simulator->batch->runs->pdata[0];
    const char *directory = rtl_output_directory(simulator->cy, rtl->name);
    unlink(rtl->program);
    if (!learn_hardware(step, rtl, error) || !batch_check(step, simulator->batch, error) ||
        !file_copy(play_program(run), rtl->program, 0700, error) ||
        !directory_make(directory, error))
        return false;

    mode_t mask = privacy_narrow_umask(readers_of_logs(run, directory));
    int status = 0;
    Spawn spawn = {.status = &status, .trim_lines = true, .take_line = read_line};
    step_set_timeout(arg_seconds(step->plan->args, "timeout"));
    rtl->was_stopped = !step_spawn(step, &spawn, error);
    rtl->timed_out = step_timed_out();
    step_set_timeout(0);
    umask(mask);
    unlink(rtl->program);
    read_trace(step, simulator, directory);

    /* A simulator takes the signal that stops it for a good exit of its program, and passes. */
    uartlog_set_status(simulator->log, rtl->was_stopped ? STATUS_KILLED : status);
    if (!rtl->was_stopped)
        console_report(simulator->batch, simulator->log);
    return !rtl->was_stopped;
}

static bool report_if_stopped(Step *step, GError **error)
{
    const Rtl *rtl = step->data;
    if (rtl->was_stopped)
        console_report_stopped(step, rtl->simulator.batch, rtl->simulator.log, rtl->timed_out);
    return true;
}

static bool plan_rtl(Plan *plan, Machine *machine, Batch *batch, GError **error)
{
    Rtl *rtl = (Rtl *)machine;
    Simulator *simulator = &rtl->simulator;
    Chipyard *cy = simulator->cy;
    simulator->batch = batch;
    rtl->program =
        chipyard_path(cy, "sims/%s/output/merlinfs/%s.elf", rtl->name, simulator->job_name);
    rtl_plan_build(plan, cy, rtl->name, true);
    chipyard_hold(plan, cy, LOCK_SHARED);
    Step *step = plan_call(plan, "simulate", simulate, rtl);
    const char *binary = plan_string(plan, "BINARY=%s", rtl->program);
    const char *limit =
        plan_string(plan, "TIMEOUT_CYCLES=%" G_GINT64_FORMAT, simulator->max_cycles);
    const char *goal = arg_flag(plan->args, "trace") ? "run-binary" : "run-binary-fast";
    rtl_set_make(step, cy, rtl->name,
                 WORDS(binary, "LOADMEM=1", "BREAK_SIM_PREREQ=1", limit, goal));
    if (streq(rtl->name, "vcs")) /* which otherwise exits 0 after $fatal */
        list_add(step->argv, "EXTRA_SIM_FLAGS+=-exitstatus");
    step->cleanup = report_if_stopped;
    step_need(step, NEED_CPU, 1);
    plan_release(plan);
    return true;
}

Machine *rtl_open(Plan *plan, Chipyard *cy, const char *name, GError **error)
{
    Rtl *rtl = plan_new0(plan, Rtl);
    Simulator *simulator = &rtl->simulator;
    if (!simulator_init(plan, simulator, cy, 0, plan->args, error) ||
        !rtl_require(plan, cy, name, error))
        return NULL;
    rtl->name = name;
    simulator->vectors = vectors_new(cy);
    vectors_learn(simulator->vectors, VECTORS_UNKNOWN, WORDS(rtl_config(cy)));
    simulator->machine.knows_isa = simulator->vectors->bits != VECTORS_UNKNOWN;
    simulator->machine.plan = plan_rtl;
    simulator->machine.packing.is_slow = true;
    /* Until the build, the design may have any amount of memory, whatever it had before. */
    return simulator_learn(simulator, UINT64_MAX, CHIPYARD_MEMORY, error) ? &simulator->machine
                                                                          : NULL;
}
