/* Where a command runs: its root, its state directory and its environment. */
#pragma once

#include "core/base/files.h"

/* What a path of the tree stands for: a link's target or real file, "" for a directory, or NULL. */
typedef char *(*MountedPathFunc)(void *data, const char *path_in_tree);

typedef struct {
    char *root;
    char *state;
    GStrv own_env;     /* of the command line or the mount */
    GStrv env;         /* plus the lines of STATE/env; for use through workspace_getenv() */
    bool env_is_stale; /* STATE/env is read again when a variable is next wanted */

    /* Set in a mount and its workers, to which that mount answers nothing. */
    const char *mount_point;
    MountedPathFunc mounted_path;
    void *mounted_data;

    /* If set, is asked under the store's lock, just before a job is stored or an equal one given.
     * False fails the submission with EINTR. */
    bool (*may_submit)(void);
} Workspace;

/* `root` may be NULL: then it is the one that the program's variable names, or the enclosing mount
 * or workspace, or the present directory. */
Workspace *workspace_open(const char *root, GError **error);
void workspace_free(Workspace *ws);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Workspace, workspace_free)

/* Reads STATE/env again. If that is broken, only `own_env` applies. */
bool workspace_read_env(Workspace *ws, GError **error);

/* A variable as a job would see it; NULL if unset or empty. Never use getenv() for these. */
char *workspace_getenv(const Workspace *ws, const char *name);
GStrv workspace_environ(const Workspace *ws);
GStrv workspace_environ_with(const Workspace *ws, Words changes); /* KEY=value; a bare KEY unsets */
void workspace_set_environ(Workspace *ws, GStrv env);
char *workspace_find_program(const Workspace *ws, const char *name);

char *workspace_home_path(const Workspace *ws, const char *path); /* below the user's home */
char *workspace_cache_dir(const Workspace *ws);
char *workspace_data_dir(const Workspace *ws);

/* The real, absolute form of `path`, which need not exist. Relative paths start at `cwd`. */
char *workspace_resolve(const Workspace *ws, const char *cwd, const char *path, GError **error);

/* Likewise with `~/` expanded, and starting at the root if only that finds it. */
char *workspace_find_input(const Workspace *ws, const char *cwd, const char *path, GError **error);

/* Likewise, but if the last name is a link, it stays; unless it leads to a job's files, as those
 * through the mount do. */
char *workspace_find_link(const Workspace *ws, const char *cwd, const char *path, GError **error);

/* `path` relative to the root if it is below it, for messages. */
const char *workspace_short_path(const Workspace *ws, const char *path);

/* A job may work on copies of the files of a workspace on another machine. This variable then names
 * the directory that stands for that workspace's root. Copies of files from outside that root are
 * in its subdirectory OUTSIDE_FILES, under their absolute paths. */
#define COPIED_ROOT_VARIABLE "MERLINFS_COPIED_ROOT"
#define OUTSIDE_FILES "elsewhere"

/* Like workspace_short_path(), but a copy has the name of its original, and a root is ".". */
const char *workspace_original_path(const Workspace *ws, const char *path);

/* The workspace that is mounted at or above `path`, or NULL. Sets `*exact` if it is at `path`. */
char *workspace_mounted_at(const char *path, bool *exact);
