/* The module on libgit2: module_load("git"). Private to core/git; use repo.h. */
#pragma once

#include "core/git/repo.h"

typedef struct {
    bool (*resolve_head)(const char *git_directory, RepoHead *head, GError **error);
    Json *(*gitlinks)(const char *git_directory, const char *gitmodules, GError **error);
} GitModule;

extern const GitModule git_module;
