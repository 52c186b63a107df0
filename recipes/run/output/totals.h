/* What Merlin's sample programs for Linux print: `[stats]` lines, `key=value` totals after `Run
 * complete:`, a line for each dispatch, and CSV_HEADER with CSV_ROW. */
#pragma once

#include "recipes/results/measurement.h"

typedef struct {
    Json *stats;    /* the last `[stats]` line */
    Json *pairs;    /* every `key=value` line */
    Json *reported; /* the stats, the CSV row and the totals after `Run complete:` */
    Timings *times; /* those totals that are times */
    Timings *dispatches;
    char *csv_header;
    bool is_complete; /* the process has printed `Run complete:` */
} Totals;

Totals *totals_new(void);
void totals_free(Totals *totals);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Totals, totals_free)

void totals_take_line(Totals *totals, const char *raw);
