/* What FireSim and Vivado print on the way to a bitstream. */
#pragma once

#include "core/base/base.h"

#define STAGE_VERILOG "Building Verilog for " /* followed by the quintuplet */
#define MISSED_TIMING "missed timing"

/* Zeroed, it is at the beginning. */
typedef struct {
    size_t passed;
    const char *stage;   /* NULL before the first */
    bool is_in_vivado;   /* which works on a copy of the sources */
    const char *outcome; /* if Vivado has failed */
} BuildLog;

void build_log_read_line(BuildLog *log, const char *line);
