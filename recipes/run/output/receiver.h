/* Receiving what the staged script sends over a console for its runs: their captured outputs, their
 * files and their peak memory, in the lines of markers.h. */
#pragma once

#include "recipes/run/output/outcome.h"

/* All zeros to begin with. */
typedef struct {
    GString *encoded;     /* NULL outside a captured output or a file */
    size_t encoded_count; /* in the whole log */
    int64_t unsent_bytes; /* of the run's files, if they were too large */
} Receiver;

/* Each is false for a line that is not its own. The first takes it untrimmed. */
bool receiver_take_encoded(Receiver *receiver, const char *line);
bool receiver_take_marker(Receiver *receiver, Outcome *outcome, const char *line);

/* Completes the Outcome, once that has its status and its timings. The next run may follow. */
void receiver_end_run(Receiver *receiver, Outcome *outcome);

void receiver_clear(Receiver *receiver);
