/* The journal: a line `TIME JOB STATE COMMAND` for each change of state. It is the tree's `events`,
 * it wakes the mount, and it lists jobs without opening each one. A line follows the change that it
 * reports, and may be repeated after a crash. */
#pragma once

#include "core/job/job.h"

#include <stdio.h>

#define JOURNAL_REMOVED "removed"

typedef struct {
    const char *time; /* to add a line, NULL means now */
    JobId id;
    const char *state;
    const char *command;
} JournalLine;

/* Where a reader has got to. Zeroed, it is at the beginning. */
typedef struct {
    FILE *file;
    off_t offset;
} JournalCursor;

void journal_cursor_clear(JournalCursor *cursor);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(JournalCursor, journal_cursor_clear)

char *journal_path(const Workspace *ws);
bool journal_add(const Job *job, const char *state, GError **error);

/* These are for a caller that holds the store's lock. The second is for a job without a record. */
bool journal_add_locked(const Workspace *ws, const JournalLine *line, GError **error);
bool journal_add_removal_locked(const Workspace *ws, JobId id, GError **error);

/* Calls `visit` (if any) for each new line. If the journal was rewritten meanwhile, visits the rest
 * of the old one, moves the cursor to the beginning, and gives false. */
bool journal_read(const Workspace *ws, JournalCursor *cursor,
                  void (*visit)(const JournalLine *, void *), void *data);

/* Drops the lines of jobs that no longer exist. */
bool journal_compact(const Workspace *ws, GError **error);
