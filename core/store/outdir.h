/* A directory in which a job replaces files all together or not at all, and destroys only those
 * that have been vouched for as ours. Any other goes to `merlinfs-kept/N/`.
 *
 * What is replaced first moves into a hidden directory there, beside a journal, so that any later
 * job can undo the work of one that died. The job must hold the directory. */
#pragma once

#include "core/job/job.h"

typedef struct {
    const char *path;
    Job *job;            /* whose status tells what was kept; or NULL */
    const char *keep_in; /* for `merlinfs-kept`, if on the same filesystem; else `path` */
} Outdir;

/* Locks it for this process's job, makes it if it is missing, and undoes what a job that died there
 * had begun. Taking it again makes sure that it is still the same directory. */
bool outdir_take(Job *job, const char *directory, GError **error);
bool outdir_is_taken(const char *directory); /* by this process */

/* Commits or rolls back the directory that the job took, and lets go of it. Also for a dead job. */
bool outdir_settle(Job *job, bool commit, GError **error);

/* Clears the way for a new file or directory `name`. */
bool outdir_move_away(const Outdir *outdir, const char *name, GError **error);

/* Says that the file of this stat() is ours, for as long as it does not change. */
bool outdir_vouch(const Outdir *outdir, const struct stat *file, GError **error);
bool outdir_same_file(const struct stat *one, const struct stat *other);

/* Likewise for every file at or below `paths`. */
bool outdir_vouch_for_all(const Outdir *outdir, Words paths, GError **error);

/* Vouches for a directory's files in a hidden file of its own, for whenever it is replaced. */
bool outdir_sign(const char *tree, GError **error);

/* A free path at which to prepare the file `name`. Whatever is left there is removed. */
char *outdir_draft(const Outdir *outdir, const char *name, GError **error);

/* Moves a file or directory to `name`, for which the way has been cleared. */
bool outdir_put(const Outdir *outdir, const char *from, const char *name, GError **error);

bool outdir_commit(const Outdir *outdir, GError **error);
bool outdir_commit_durably(const Outdir *outdir, GError **error); /* flushes the disk first */
bool outdir_roll_back(const Outdir *outdir, GError **error);

/* Whether a replacement is unfinished there: a job is at work, or died at it. */
bool outdir_is_open(const char *directory);

/* Tells in the log and the status that these files in `directory` are not ours. */
void outdir_tell_kept(const Outdir *outdir, const char *directory, const List *names);
