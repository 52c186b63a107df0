/* The workers' part in watching: they read the disk, and add watches to the two inotify instances
 * that the loop reads. */
#pragma once

#include "fs/tree/reads.h"

typedef struct {
    Fd prompt; /* for the journal and mirrors, whose events must all be read */
    Fd lazy;   /* for all else, left unread while a pass is due so that events merge */
} Notifiers;

extern Notifiers notifiers;

/* Before any worker starts. */
bool notifiers_open(const Workspace *ws, GError **error);

/* Takes "path" and "sources", which says whether to watch those anew. Gives the "snapshot", the
 * "job" that the directory is about, and if that is "unfinished" its "job watch". Gives the "mirror
 * watch" of a mirrored collection. */
bool work_scan(Workspace *ws, Message *input, Message *output, GError **error);

/* For a worker of its own, which keeps the journal open. Takes and gives the "offset" in that, and
 * the "store watch". Takes the "newest" job that has been told of. Gives the new "lines", and
 * whether the journal was "rewritten" or the whole state directory "replaced". */
bool work_read_journal(Workspace *ws, Message *input, Message *output, GError **error);
#define JOURNAL_LINE_TYPE "(xis)" /* the job, its state or else JOB_STATES, a new job's place */

/* If there are unfinished jobs, makes sure of a runner, waits until that has gone, and gives
 * "ran". */
bool work_await_runner(Workspace *ws, Message *input, Message *output, GError **error);
