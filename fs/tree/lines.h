/* Cuts what is written to one open trigger into lines, however the writes fall. */
#pragma once

#include "core/base/base.h"

typedef bool (*LineTaker)(void *data, const char *line, GError **error);

typedef struct {
    LineTaker take; /* gets each line, cleaned, that is not blank or a comment */
    void *data;
    GString *partial;
    bool skipping; /* the rest of a line that was refused */
} Lines;

/* Gives how many bytes were accepted. That is fewer than `size` exactly if a line failed: it stops
 * before that line, so a writer that tries again repeats no job. */
size_t lines_feed(Lines *lines, const char *bytes, size_t size, GError **error);

/* Takes a last line that has no end, and frees the rest. */
bool lines_finish(Lines *lines, GError **error);
