/* The module "git", on libgit2. It is private to core/git; others use repo.h and history.h. */
#pragma once

#include "core/git/repo.h"

typedef struct {
    bool (*resolve_head)(const char *git_directory, RepoHead *head, GError **error);
    Json *(*gitlinks)(const char *git_directory, const char *gitmodules, GError **error);
    /* The commit as an email. NULL for a repository or a commit that libgit2 cannot do right. */
    char *(*format_patch)(const char *git_directory, const char *commit);
} GitModule;

extern const GitModule git_module;

/* In patch.c, for the table. */
char *format_patch(const char *git_directory, const char *commit);
