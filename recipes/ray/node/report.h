/* Writing a batch's events and outputs into the node's log directory; see protocol/node.h. */
#pragma once

#include "recipes/ray/protocol/event.h"

typedef struct Report Report;

/* Works only in a Ray job. Also removes the reports that earlier batches left long ago. */
Report *report_open(const char *batch, const char *public_key, GError **error);
void report_free(Report *report);

void report_add(Report *report, const TaskEvent *event);

/* Makes the content of `path` reach the sender, by setting the output's `data` or `beside`. */
bool report_attach(Report *report, TaskOutput *output, const char *path, GError **error);

/* Makes a part of the events so far, unless the previous one is too recent. */
bool report_flush(Report *report, GError **error);
bool report_close(Report *report, GError **error);

/* In a later Ray job on the same node: removes all of the batch's report. */
bool report_discard(const char *batch, GError **error);

/* Removes what begins with `prefix` in a directory and has been left for a week. */
void remove_abandoned(const char *directory, const char *prefix);
