/* What FireSim and Vivado print on the way to a bitstream. */
#pragma once

#include "core/base/base.h"

#define STAGE_VERILOG "Building Verilog for " /* followed by the quintuplet */
#define MISSED_TIMING "missed timing"

/* What a log has told so far. It starts out zeroed. */
typedef struct {
    size_t stages_passed;
    const char *stage;   /* NULL before the first */
    bool is_in_vivado;   /* which works on a copy of the sources */
    const char *outcome; /* NULL unless Vivado has failed */
} BuildLog;

void build_log_read_line(BuildLog *log, const char *line);
