/* What IREE's tools print on stderr for --print_statistics: the most that their buffers held. */
#pragma once

#include "core/base/base.h"

#define STATISTICS_FLAG "--print_statistics"

/* All zeros to begin with. */
typedef struct {
    int64_t peak;       /* in bytes; 0 from a run-time that was built without statistics */
    bool is_incomplete; /* since the device keeps most of its buffers in pools of its own */
} Statistics;

/* False for a line that is not part of them. */
bool statistics_take_line(Statistics *statistics, const char *line);
