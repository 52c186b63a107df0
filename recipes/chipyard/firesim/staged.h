/* The standing workload as it is on the disk: its record, whether that still holds, and how its
 * last run went. */
#pragma once

#include "recipes/chipyard/firesim/overlay.h"

#define STAGED_RECORD "merlinfs.json" /* in its directory; written last */

const char *staged_record_path(const Design *design);

/* Of the sources as they are now, so make it before copying them. */
Json *staged_record_new(const Overlay *overlay);
bool staged_record_write(const Overlay *overlay, Json *record, GError **error);

/* Those of its directory, its image's directory and its file that are not as staging left them. */
List *staged_edits(const Design *design);

Finding staged_inspect(const Design *design);

typedef struct {
    const char *name;
    bool boots_linux;
    int vector_bits; /* that its code needs */
} Staged;

/* For `run-workload`. Fails unless a workload is staged, and is what staging would make now. */
bool staged_require(Plan *plan, const Design *design, Staged *staged, GError **error);

Finding run_workload_inspect(const Design *design);
