#include "recipes/backends/emulated.h"

#include "core/base/text.h"
#include "recipes/chipyard/program.h"
#include "recipes/player/emulation/rehearsal.h"
#include "recipes/run/console.h"
#include "recipes/run/output/ending.h"
#include "recipes/run/play.h"
#include "recipes/run/scratch.h"

#define MEMORY_FOR_PROGRAMS (UINT64_C(2) << 30) /* as Spike has by default */
#define CHECKING_LIMIT_S 30

typedef struct {
    Machine machine;
    Batch *batch;
    Uartlog *log;
    bool was_stopped;
    bool timed_out;
} Emulated;

char *emulated_check_vlen(const Args *args, const char *value, GError **error)
{
    if (g_strv_contains(WORDS("0", "128", "256", "512", "1024"), value))
        return g_strdup(value);
    fail(error, EINVAL, "`vlen` takes 128, 256, 512 or 1024, or 0 for no vectors; not '%.100s'",
         value);
    return NULL;
}

int emulated_vector_bits(const Backend *backend)
{
    const char *isa = json_get_text(backend->config, "isa");
    const char *vlen = json_get_text(backend->config, "vlen");
    if (isa)
        return isa_vector_bits(isa);
    return vlen ? (int)strtol(vlen, NULL, 10) : EMULATED_VLEN;
}

void emulated_show(const Backend *backend, GString *out)
{
    text_pairf(out, "vlen", "%d", emulated_vector_bits(backend));
}

void emulated_describe(Machine *machine, const Backend *backend, const char *program)
{
    int bits = emulated_vector_bits(backend);
    machine->isa = (Isa){.arch = "riscv64", .vector_bits = bits};
    machine->knows_isa = true;
    machine->hardware->name = g_strdup_printf("%s-vlen%d", backend->name, bits);
    machine->hardware->cpu = g_strdup(program);
    if (bits)
        json_set_int(machine->hardware->details, "vector_bits", bits);
}

static bool read_line(Step *step, const char *line)
{
    const Emulated *emulated = step->data;
    const Run *run = emulated->batch->runs->pdata[0];
    return console_take_line(step, emulated->log, line) && run->play;
}

/* An emulator's only verdict is its exit status. */
static void report(Emulated *emulated, const GError *failure)
{
    uartlog_set_status(emulated->log, failure ? failure->code : 0);
    console_report(emulated->batch, emulated->log);
    Outcome *outcome = emulated->batch->outcomes->pdata[0];
    outcome->result->verdict = failure ? VERDICT_FAILED : VERDICT_PASSED;
    if (failure && !outcome->complaint)
        outcome->complaint = g_strdup(failure->message);
}

static bool emulate(Step *step, GError **error)
{
    Emulated *emulated = step->data;
    Machine *machine = &emulated->machine;
    const Run *run = emulated->batch->runs->pdata[0];
    if (!emulator_prepare(step, machine->emulator, error))
        return false;
    emulator_fit_packing(machine->emulator, &machine->packing);
    if (!batch_check(step, emulated->batch, error))
        return false;
    uint64_t memory = run->play ? run->play->packed.memory_spanned : MEMORY_FOR_PROGRAMS;
    g_autoptr(List) argv = emulator_command(machine->emulator, play_program(run), memory);
    Spawn spawn = {.argv = list_words(argv), .trim_lines = true, .take_line = read_line};
    g_autoptr(GError) failure = NULL;
    step_spawn(step, &spawn, &failure);
    emulated->was_stopped = !step_check_stop(NULL);
    emulated->timed_out = step_timed_out();
    if (failure && (emulated->was_stopped || failure->domain != EXIT_STATUS))
        return fail_with(error, &failure);
    if (failure && run->play && !report_has_begun(uartlog_report(emulated->log)))
        return fail_with(error, &failure); /* which says nothing about the model */
    emulated->was_stopped = false;
    report(emulated, failure);
    return true;
}

static bool report_if_stopped(Step *step, GError **error)
{
    const Emulated *emulated = step->data;
    if (!emulated->was_stopped)
        return true;
    uartlog_set_status(emulated->log, STATUS_KILLED);
    console_report_stopped(step, emulated->batch, emulated->log, emulated->timed_out);
    return true;
}

static bool plan_emulation(Plan *plan, Machine *machine, Batch *batch, GError **error)
{
    Emulated *emulated = (Emulated *)machine;
    const Run *run = batch->runs->pdata[0];
    if (run->is_program && program_kind(run->source) != PROGRAM_BARE_METAL)
        return fail(error, ENOEXEC, "%s runs only models and bare-metal programs, and %s is none",
                    machine->name, run->source);
    emulated->batch = batch;
    Step *step = plan_call(plan, "emulate", emulate, emulated);
    step->cleanup = report_if_stopped;
    step_need(step, NEED_MACHINE, NEED_SHARED);
    step_need(step, NEED_CPU, 1);
    if (plan->mode == PLAN_DRY_RUN)
        step->argv = emulator_command(machine->emulator, run->play ? run->play->path : run->source,
                                      MEMORY_FOR_PROGRAMS);
    return true;
}

Machine *emulated_open(Plan *plan, const Backend *backend, Emulator *emulator)
{
    Emulated *emulated = plan_new0(plan, Emulated);
    emulated->log = plan_own(plan, uartlog_new(), uartlog_free);
    Machine *machine = &emulated->machine;
    machine_init(plan, machine, backend->name, USES_PLAYER);
    emulated_describe(machine, backend, emulator->name);
    machine->emulator = emulator;
    machine->may_have_accelerator = emulator_has_extensions(emulator);
    machine->plan = plan_emulation;
    return machine;
}

/* A player with nothing to do shows that the emulator starts, prints and ends. */
static bool check(Step *step, GError **error)
{
    const Machine *machine = step->data;
    Emulator *emulator = machine->emulator;
    step_log(step, "%s %s\nvlen %d", machine->name, emulator->program, emulator->vector_bits);
    Rehearsal rehearsal = {
        .emulator = emulator,
        .path = scratch_path(step->plan, "check.elf"),
        .limit_s = CHECKING_LIMIT_S,
    };
    g_autoptr(Schedule) nothing = schedule_new();
    nothing->isa = machine->isa;
    g_autoptr(Report) report = rehearse(step, &rehearsal, nothing, error);
    if (!scratch_remove(step->plan, report ? error : NULL) || !report)
        return false;
    g_autofree char *fault = report_fault(report);
    if (!report_has_ended(report))
        return fail(error, EIO, "%s does not run the player: %s", emulator->program,
                    fault ? fault : "it printed no whole report");
    step_log(step, "runtime " RUNTIME_PLAYER);
    return true;
}

bool emulated_plan_check(Plan *plan, Machine *machine)
{
    if (machine)
        plan_call(plan, "check", check, machine);
    return machine != NULL;
}
