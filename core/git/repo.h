/* What a git checkout says about itself. These start no program, scan no work tree and never look
 * above `directory`, so views and plans may call them. */
#pragma once

#include "core/base/json.h"

typedef struct {
    char commit[65];
    char branch[256]; /* empty if HEAD is detached */
} RepoHead;

/* False for a mere directory of an enclosing checkout, such as a submodule that is not initialised,
 * in which `git -C` would act on that checkout. */
bool repo_is_work_tree(const char *directory);

/* A work tree, and not a clone that stopped before it had written its files. */
bool repo_is_checked_out(const char *directory);

/* Fails with ENOENT unless it is a work tree. */
bool repo_head(const char *directory, RepoHead *head, GError **error);

/* The submodules that HEAD records, as {path: commit}. */
Json *repo_gitlinks(const char *directory, GError **error);

/* The checkout itself and its initialised submodules, nested ones too. */
List *repo_work_trees(const char *directory);

/* The real directory behind its `.git`, or NULL. */
char *repo_git_directory(const char *directory);

/* Where its refs are: another directory for a linked work tree. NULL likewise. */
char *repo_common_directory(const char *directory);

/* Whether `pin` is that commit, or at least its first seven digits. */
bool repo_commit_matches(const char *commit, const char *pin);
