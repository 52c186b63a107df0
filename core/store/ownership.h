/* Whether merlinfs wrote a file of an output directory.
 *
 * The proof is the file's hash, noted with its name twice. The state directory's note outlasts an
 * editor or a copy; an extended attribute of the file serves other state directories. */
#pragma once

#include "core/hash/hash.h"
#include "core/op/workspace.h"

typedef struct {
    const Workspace *ws;
    const char *directory;
    const char *name;
} OutputFile;

typedef enum {
    OWNER_UNKNOWN,
    OWNER_LIKELY_US, /* 0.1.0 wrote or adopted it, or it once equalled our output */
    OWNER_US,
} Owner;

Owner ownership_of(const OutputFile *file, const Hash *content);

/* Whether a job of this workspace has had an output there before. */
bool ownership_had_output(const OutputFile *file);

/* Notes that we wrote `draft`, before it replaces the file. `replaced` is the content there now if
 * that is ours, since it may be put back; else NULL. */
bool ownership_note_written(const OutputFile *file, const char *draft, const Hash *content,
                            const Hash *replaced, GError **error);

/* Notes that the file equals our output, whoever wrote it. */
bool ownership_note_equal(const OutputFile *file, const Hash *content, GError **error);

void ownership_forget(const OutputFile *file);
