/* The last build of each tree in build/, kept in STATE/builds/TREE.json. Only a job that holds the
 * tree writes its file. */
#pragma once

#include "core/job/job.h"

typedef struct {
    JobId job;
    const char *profile; /* or NULL */
    /* These two are NULL until that job has succeeded. */
    const char *built_at;
    Json *facts;     /* `key value` lines for the status */
    bool installed;  /* the tree had its install/ when this was written */
    int64_t written; /* as file_time() */
    Json *json;      /* owns the rest */
} LastBuild;

/* NULL if nothing is known, or the tree is gone. */
LastBuild *last_build_read(const Workspace *ws, const char *tree);
void last_build_free(LastBuild *build);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LastBuild, last_build_free)

/* `facts` is NULL for a build that is beginning. */
bool last_build_write(const Job *job, const char *tree, const char *profile, Json *facts,
                      GError **error);

bool build_tree_is_installed(const Workspace *ws, const char *tree);

/* The commits that the checkout and IREE are at, as facts. */
Json *build_source_commits(const Workspace *ws);
