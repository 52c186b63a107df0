#include "recipes/chipyard/firesim/build_log.h"

#define RELAYED "] out: "

/* In order. Some repeat, and those that are up to date are left out. */
static const struct {
    const char *sign, *name;
    bool anywhere; /* in its line */
} signs[] = {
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

/* At the start of a line only: Vivado also echoes the script that would print them. */
static const struct {
    const char *sign, *outcome;
} failures[] = {
    {"ERROR: did not meet timing", MISSED_TIMING},
    {"ERROR: synthesis failed", "synthesis failed"},
    {"ERROR: first normal implementation failed", "implementation failed"},
    {"ERROR: bitstream generation failed", "bitstream generation failed"},
};

void build_log_read_line(BuildLog *log, const char *line)
{
    if (strstr(line, RELAYED))
        line = strstr(line, RELAYED) + strlen(RELAYED);
    for (size_t i = 0; !log->outcome && i < G_N_ELEMENTS(failures); i++)
        if (g_str_has_prefix(line, failures[i].sign))
            log->outcome = failures[i].outcome;
    for (size_t i = log->passed; !log->outcome && i < G_N_ELEMENTS(signs); i++)
        if (signs[i].anywhere ? strstr(line, signs[i].sign) != NULL
                              : g_str_has_prefix(line, signs[i].sign))
            *log = (BuildLog){i + 1, signs[i].name, i >= FIRST_VIVADO_STAGE};
}
