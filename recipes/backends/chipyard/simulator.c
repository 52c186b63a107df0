#include "recipes/backends/chipyard/simulator.h"

#include "core/hash/hash.h"
#include "recipes/chipyard/memory.h"

const Option simulator_options[] = {
    {"hw-config", OPTION_TEXT, .value = "ENTRY", .help = "run on this entry of FireSim's hwdb"},
    {"max-cycles", OPTION_TEXT, .value = "N", .help = "end the simulation after this many cycles"},
    {0},
};

static const char *name_job(Plan *plan)
{
    if (plan->mode != PLAN_JOB)
        return "merlinfs-JOB";
    g_autofree char *tag = job_tag(plan->job);
    return plan_string(plan, "merlinfs-%.6s-" JOB_ID, hash_text(tag).hex, plan->job->id);
}

static bool check_code(Machine *machine, const char *what, Isa needs, GError **error)
{
    return vectors_check(((Simulator *)machine)->vectors, what, needs, error);
}

static bool read_options(Simulator *simulator, const Args *args, GError **error)
{
    const char *limit = arg_text(args, "max-cycles");
    guint64 cycles = 0;
    if (limit && !g_ascii_string_to_unsigned(limit, 10, 0, G_MAXINT64, &cycles, NULL))
        return fail_syntax(error, "--max-cycles takes a whole number, not '%s'", limit);
    simulator->max_cycles = (int64_t)cycles;
    simulator->hw_config = arg_text(args, "hw-config");
    return true;
}

static void describe_for_player(Plan *plan, Simulator *simulator)
{
    Machine *machine = &simulator->machine;
    if (!(machine->can & CAN_RUN_LINUX))
        machine->can |= USES_PLAYER;
    machine->may_have_accelerator = true;
    machine->packing.console = CONSOLE_FESVR;
    machine->packing.counter = COUNTER_CYCLES;
    machine->packing.processor_word = recipe_processor_word(simulator->cy->recipe);
    machine->more_memory =
        plan_string(plan, "if it has more, say so with `merlinfs backend config %s memory=SIZE`",
                    machine->name);
}

bool simulator_learn(Simulator *simulator, uint64_t elaborated_memory, const char *usual_memory,
                     GError **error)
{
    Machine *machine = &simulator->machine;
    machine->isa = (Isa){.arch = "riscv64", .vector_bits = MAX(0, simulator->vectors->bits)};
    return memory_of_design(simulator->cy, elaborated_memory, usual_memory,
                            &machine->packing.memory, error);
}

bool simulator_init(Plan *plan, Simulator *simulator, Chipyard *cy, unsigned can, const Args *args,
                    GError **error)
{
    *simulator = (Simulator){
        .cy = cy,
        .job_name = name_job(plan),
        .log = plan_own(plan, uartlog_new(), uartlog_free),
    };
    machine_init(plan, &simulator->machine, cy->name, can | CAN_TIME | HAS_CONSOLE);
    describe_for_player(plan, simulator);
    simulator->machine.check_code = check_code;
    return !args || read_options(simulator, args, error);
}
