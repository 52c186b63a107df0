/* Reading what a simulator printed, in bounded memory. One log may have several simulations, and a
 * boot of Linux may have several runs, between the lines of markers.h. Each run has an Outcome. */
#pragma once

#include "recipes/run/output/outcome.h"

typedef struct Uartlog Uartlog;

Uartlog *uartlog_new(void);
void uartlog_free(Uartlog *log);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Uartlog, uartlog_free)

/* For a boot of Linux whose command reports its status: without that, a pass is only a power-off.
 */
void uartlog_require_report(Uartlog *log);

void uartlog_feed(Uartlog *log, const char *bytes, size_t size);

/* Feeds it the last `size` bytes of a file, from the first whole line. */
void uartlog_feed_tail(Uartlog *log, const char *path, size_t size);

/* What a player has printed so far in the run that is being read. */
const Report *uartlog_report(const Uartlog *log);

/* The exit status of a simulator whose log does not have it, as a uartlog's last line does. */
void uartlog_set_status(Uartlog *log, int status);

/* Ends the reading, and hands over its Outcomes, of which there may be none. */
GPtrArray *uartlog_finish(Uartlog *log);
