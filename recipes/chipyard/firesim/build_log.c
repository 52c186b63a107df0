#include "recipes/chipyard/firesim/build_log.h"

/* The manager puts "[HOST] out: " before each line that it relays from a build host. */
#define RELAYED "] out: "

typedef struct {
    const char *sign;
    const char *name;
    bool anywhere; /* the sign need not begin its line */
} Stage;

/* The stages in order. A log may repeat a sign, and lacks those of stages that are up to date. */
static const Stage stages[] = {
    {STAGE_VERILOG, "verilog"},
    {"chipyard.Generator", "chisel", true},
    {"midas.stage.GoldenGateMain", "golden-gate", true},
    {"Building FPGA driver for ", "driver"},
    {"Running with Vivado", "vivado"},
    {"Command: synth_design", "synth_design"},
    {"Command: opt_design", "opt_design"},
    {"Command: place_design", "place_design"},
    {"Command: phys_opt_design", "phys_opt_design"},
    {"Command: route_design", "route_design"},
    {"Command: write_bitstream", "write_bitstream"},
    {"FireSim FPGA Build Completed", "packing"},
};
enum { FIRST_VIVADO_STAGE = 4 };

/* These count only at the start of a line, since Vivado also echoes the script that prints them. */
static const struct {
    const char *sign, *outcome;
} failures[] = {
    {"ERROR: did not meet timing", MISSED_TIMING},
    {"ERROR: synthesis failed", "synthesis failed"},
    {"ERROR: first normal implementation failed", "implementation failed"},
    {"ERROR: bitstream generation failed", "bitstream generation failed"},
};

static const char *failure_in(const char *line)
{
    for (size_t i = 0; i < G_N_ELEMENTS(failures); i++)
        if (g_str_has_prefix(line, failures[i].sign))
            return failures[i].outcome;
    return NULL;
}

static bool begins_stage(const char *line, const Stage *stage)
{
    return stage->anywhere ? strstr(line, stage->sign) != NULL
                           : g_str_has_prefix(line, stage->sign);
}

void build_log_read_line(BuildLog *log, const char *line)
{
    const char *relayed = strstr(line, RELAYED);
    if (relayed)
        line = relayed + strlen(RELAYED);
    if (!log->outcome)
        log->outcome = failure_in(line);
    if (log->outcome)
        return;
    for (size_t i = log->stages_passed; i < G_N_ELEMENTS(stages); i++) {
        if (!begins_stage(line, &stages[i]))
            continue;
        log->stages_passed = i + 1;
        log->stage = stages[i].name;
        log->is_in_vivado = i >= FIRST_VIVADO_STAGE;
    }
}
