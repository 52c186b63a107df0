#include "core/job/private.h"

#define OTHERS (S_IRWXG | S_IRWXO)

static const char *const directories[] = {"active",  "builds",   "claims",   "expected",
                                          "jobs",    "objects",  "pointers", "previous",
                                          "results", "settings", "trash",    NULL};
static const char *const files[] = {
    "checkpoint",    "env",        "format",        "journal",     "lock",       "mount.lock",
    "recovery.lock", "root",       "results.index", "runner.lock", "runner.log", "runner.socket",
    "runner.unsent", "start.lock", "ray.key",       NULL};

static bool is_ours(const char *name)
{
    return g_strv_contains(directories, name) || g_strv_contains(files, name) ||
           streq(name, ".gitignore") || g_str_has_prefix(name, ".merlinfs-") ||
           g_str_has_prefix(name, "launcher.");
}

static bool has_other_uses(const Workspace *ws, const struct stat *info)
{
    g_autofree char *home = workspace_resolve(ws, "/", "~/", NULL);
    if (info->st_mode & S_ISVTX || streq(ws->state, home) || path_below(ws->root, ws->state))
        return true;
    if (g_str_has_suffix(ws->state, "/.merlinfs"))
        return false;
    return !directory_holds_only(ws->state, is_ours);
}

static bool make_or_find(const char *path, struct stat *info)
{
    if (!directory_make_parent(path, NULL))
        return false;
    if (mkdir(path, 0700) != 0 && errno != EEXIST)
        return false;
    return stat(path, info) == 0;
}

bool state_create_private(const Workspace *ws, GError **error)
{
    struct stat info;
    if (!make_or_find(ws->state, &info))
        return fail_errno(error, "cannot create %s (MERLINFS_STATE names another place)",
                          ws->state);
    bool is_open = info.st_mode & OTHERS;
    if (info.st_uid != geteuid() || (is_open && has_other_uses(ws, &info)))
        return fail(error, EINVAL,
                    "%s has other uses, so it cannot be made private; set MERLINFS_STATE to a "
                    "directory of its own, such as %s/merlinfs",
                    ws->state, ws->state);
    state_make_private(ws);
    return true;
}

static void close_to_others(const char *path)
{
    struct stat info;
    if (lstat(path, &info) != 0 || S_ISLNK(info.st_mode) || info.st_uid != geteuid())
        return;
    if (info.st_mode & OTHERS)
        chmod(path, info.st_mode & ALLPERMS & ~(mode_t)OTHERS);
}

void state_make_private(const Workspace *ws)
{
    struct stat info;
    if (stat(ws->state, &info) != 0 || !(info.st_mode & OTHERS))
        return;
    if (!has_other_uses(ws, &info)) {
        close_to_others(ws->state);
        return;
    }
    FOR_EACH_WORD (name, directories) {
        g_autofree char *path = path_join(ws->state, name);
        mkdir(path, 0700); /* or a job would make it later, open to others */
        close_to_others(path);
    }
    FOR_EACH_WORD (name, files) {
        g_autofree char *path = path_join(ws->state, name);
        close_to_others(path);
    }
}
