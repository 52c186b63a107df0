#include "core/op/workspace.h"

#include "core/base/processes.h"
#include "core/op/program.h"

#include <linux/magic.h>
#include <mntent.h>
#include <sys/vfs.h>

char *workspace_mounted_at(const char *path, bool *exact)
{
    FILE *table = setmntent("/proc/self/mounts", "re");
    if (!table)
        return NULL;
    char *root = NULL;
    for (const struct mntent *mount = getmntent(table); mount; mount = getmntent(table)) {
        const char *rest = path_below(path, mount->mnt_dir);
        if (rest && streq(mount->mnt_type, "fuse.merlinfs")) {
            g_free(root);
            root = g_strdup(mount->mnt_fsname);
            *exact = !*rest;
        }
    }
    endmntent(table);
    return root;
}

static bool is_workspace(const char *directory)
{
    FOR_EACH_WORD (sign, this_program->root_signs) {
        g_autofree char *path = path_join(directory, sign);
        if (file_exists(path))
            return true;
    }
    return false;
}

/* In a directory such as /tmp, anyone can leave what looks like a workspace, tools and all. */
static bool is_everyones(const char *directory)
{
    struct stat info;
    return stat(directory, &info) == 0 && info.st_mode & S_ISVTX && info.st_mode & S_IWOTH;
}

static char *enclosing_mount(const char *path)
{
    struct statfs system;
    if (statfs(path, &system) != 0 || system.f_type != FUSE_SUPER_MAGIC)
        return NULL;
    bool exact = false;
    return workspace_mounted_at(path, &exact);
}

static char *enclosing_workspace(const char *path)
{
    g_autofree char *directory = g_strdup(path);
    while (*directory && !is_everyones(directory)) {
        if (is_workspace(directory))
            return g_steal_pointer(&directory);
        *strrchr(directory, '/') = '\0';
    }
    return NULL;
}

static char *default_root(void)
{
    const char *named = g_getenv(this_program->root_variable);
    if (named && *named)
        return g_strdup(named);
    g_autofree char *cwd = realpath(".", NULL);
    char *root = cwd ? enclosing_mount(cwd) : NULL;
    if (cwd && !root)
        root = enclosing_workspace(cwd);
    return root ? root : g_strdup(".");
}

static char *find_state(const Workspace *ws, GError **error)
{
    const char *named = g_getenv("MERLINFS_STATE");
    if (!named || !*named)
        return workspace_resolve(ws, ws->root, ".merlinfs", error);
    g_autofree char *cwd = g_get_current_dir();
    return workspace_resolve(ws, cwd, named, error);
}

Workspace *workspace_open(const char *root, GError **error)
{
    g_autofree char *named = root ? g_strdup(root) : default_root();
    g_autoptr(Workspace) ws = g_new0(Workspace, 1);
    ws->root = realpath(named, NULL);
    if (!ws->root) {
        fail_errno(error, "cannot open the workspace %s", named);
        return NULL;
    }
    if (!g_file_test(ws->root, G_FILE_TEST_IS_DIR) || !g_utf8_validate(ws->root, -1, NULL)) {
        fail(error, ENOTDIR, "the workspace %s must be a directory with a UTF-8 name", named);
        return NULL;
    }
    ws->state = find_state(ws, error);
    if (!ws->state)
        return NULL;
    ws->own_env = g_environ_unsetenv(g_get_environ(), JOB_TAG_VARIABLE);
    ws->env = g_strdupv(ws->own_env);
    workspace_read_env(ws, NULL); /* a broken file stops submissions, but no question */
    return g_steal_pointer(&ws);
}

void workspace_free(Workspace *ws)
{
    g_strfreev(ws->own_env);
    g_strfreev(ws->env);
    g_free(ws->state);
    g_free(ws->root);
    g_free(ws);
}
