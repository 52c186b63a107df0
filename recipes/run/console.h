/* For a backend whose machine has a console: from its log to the batch's Outcomes. */
#pragma once

#include "recipes/run/batch.h"
#include "recipes/run/output/uartlog.h"

/* Has the job's status name a dispatch that the player says is taking long. */
void console_show_progress(Step *step, const Uartlog *log);

/* Feeds the log a line. True for a player's, which the result says better than the job's log. */
bool console_take_line(Step *step, Uartlog *log, const char *line);

/* Once the machine has stopped by itself. The batch then has at least one Outcome. */
void console_report(Batch *batch, Uartlog *log);

/* In the clean-up of a job that stopped it. A timeout's message will name what was running. */
void console_report_stopped(Step *step, Batch *batch, Uartlog *log, bool timed_out);
