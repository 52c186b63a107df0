/* For a backend whose machine has a console: from its log to the batch's Outcomes. */
#pragma once

#include "recipes/run/batch.h"
#include "recipes/run/output/uartlog.h"

/* Once the machine has stopped by itself. The batch then has at least one Outcome. */
void console_report(Batch *batch, Uartlog *log);

/* In the clean-up of a job that stopped it. A timeout's message will name what was running. */
void console_report_stopped(Step *step, Batch *batch, Uartlog *log, bool timed_out);
