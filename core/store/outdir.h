/* A directory of private copies that a job replaces all together or not at all. What it replaces
 * is first moved into a hidden directory there. The job must hold the directory. */
#pragma once

#include "core/job/job.h"
#include "core/store/hash.h"

/* Creates it, and undoes what a job that died there had begun. */
bool outdir_begin(const char *directory, GError **error);

/* Clears the way for a new file or directory `name`. */
bool outdir_set_aside(const char *directory, const char *name, GError **error);

/* Whether `name` is a file with that content. */
bool outdir_has(const char *directory, const char *name, const Hash *hash);

/* Copies `source`, which has that hash, to `name`, for which the way must be clear. */
bool outdir_put(const char *directory, const char *name, const char *source, const Hash *hash,
                GError **error);

bool outdir_commit(const char *directory, GError **error);
bool outdir_commit_durably(const char *directory, GError **error); /* flushes the disk first */
bool outdir_roll_back(const char *directory, GError **error);

/* Whether something is set aside there: a job is at work, or died at it. */
bool outdir_is_open(const char *directory);

/* outdir_begin(), noted in the job so that its burial puts the directory back if it dies. */
bool outdir_take(Job *job, const char *directory, GError **error);

/* Commits or rolls back the directory that the job took, unless that has been done. */
bool outdir_settle(Job *job, bool commit, GError **error);
