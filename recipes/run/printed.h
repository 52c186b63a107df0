/* What Merlin's sample programs print: `[stats]` lines, `key=value` totals after `Run complete:`,
 * a line for each dispatch, and CSV_HEADER with CSV_ROW. */
#pragma once

#include "core/base/json.h"

typedef struct {
    Json *stats;      /* the last of them */
    Json *totals;     /* every `key=value` line */
    Json *reported;   /* the stats, the CSV row and the totals after `Run complete:` */
    Json *samples;    /* of those totals that are times; see samples_add() */
    Json *dispatches; /* likewise */
    char *csv_header;
    bool complete;
} Printed;

Printed *printed_new(void);
void printed_free(Printed *printed);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Printed, printed_free)

void printed_take_line(Printed *printed, const char *raw);
