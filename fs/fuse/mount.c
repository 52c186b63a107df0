#include "fs/fuse/mount.h"

#include "core/op/parse.h"
#include "fs/fuse/session.h"
#include "fs/tree/entry.h"

#include <sys/vfs.h>

static const Option mount_options[] = {
    {"paths", OPTION_TEXT, POSITIONAL | REQUIRED | REPEATED, "[ROOT] MOUNTPOINT",
     "an empty directory"},
    {"foreground", OPTION_FLAG, .letter = 'f'},
    {"options", OPTION_TEXT, REPEATED, .letter = 'o'},
    {0},
};

static const Operation mounting = {"mounting", .flags = OP_TERMINAL, .options = {mount_options}};

static bool is_stale(const char *path)
{
    struct statfs system; /* stat() would be answered from the kernel's cache */
    return statfs(path, &system) != 0 && (errno == ENOTCONN || errno == ECONNABORTED);
}

static bool detach(const char *path, GError **error)
{
    int status = 0;
    if (g_spawn_sync("/", (char **)WORDS("fusermount3", "-u", "-z", "--", path), NULL,
                     G_SPAWN_SEARCH_PATH, NULL, NULL, NULL, NULL, &status, NULL) &&
        !status)
        return true;
    return fail(error, EBUSY,
                "%s is a dead mount that cannot be removed; run `umount -l` on it as root", path);
}

static bool check_mount_point(const Workspace *ws, const char *path, GError **error)
{
    bool exact = false;
    for (char *root; (root = workspace_mounted_at(path, &exact));) {
        g_autofree char *mounted = root;
        if (!exact || !is_stale(path))
            return fail(error, EBUSY,
                        "%s is %s mount of %s; use that, or end it with `fusermount3 -u`", path,
                        exact ? "already a" : "inside a", mounted);
        if (!detach(path, error))
            return false;
    }
    if (path_below(ws->root, path) || path_below(ws->state, path) || path_below(path, ws->state))
        return fail(error, EINVAL,
                    "a mount on %s would hide the workspace or its jobs; use an empty directory "
                    "beside or inside the workspace",
                    path);
    const char *inside = path_below(path, ws->root);
    if (inside &&
        g_strv_contains(WORDS("build", "models", "build_tools", "build_tools/hardware"), inside))
        return fail(error, EINVAL, "the workspace needs %s for itself; mount on another directory",
                    path);
    g_autoptr(GDir) directory = g_dir_open(path, 0, NULL);
    if (!directory)
        return fail(error, ENOENT,
                    "the mount point %s is not a directory that you can read; make one with mkdir",
                    path);
    return !g_dir_read_name(directory) ||
           fail(error, ENOTEMPTY,
                "%s is not empty, and a mount would hide its files; use an empty directory", path);
}

static bool mount_alone(Workspace *ws, const char *path, Words options, GError **error)
{
    if (!check_mount_point(ws, path, error) || !store_open(ws, true, error))
        return false;
    /* Again under a lock, since libfuse would put a second mount on top of the first. */
    g_autofree char *lock_path = path_join(ws->state, "mount.lock");
    g_auto(Fd) lock = file_lock(lock_path, error);
    if (lock < 0 || !check_mount_point(ws, path, error))
        return false;
    ws->mount_point = path;
    ws->mounted_path = entry_real_path;
    ws->mounted_data = ws;
    return session_mount(ws, options, error);
}

bool mount_run(Words words, GError **error)
{
    g_autofree char *cwd = g_get_current_dir();
    g_autoptr(Args) begun = args_new(NULL, &mounting, cwd);
    g_autoptr(Args) args = parse_rest(begun, words, error);
    if (!args)
        return false;
    Words paths = arg_words(args, "paths");
    if ((paths[1] && paths[2]) || arg_flag(args, "dry-run"))
        return fail_syntax(
            error, "mounting takes [ROOT] MOUNTPOINT [-f] [-o OPTIONS]; --help lists the commands");
    g_autoptr(List) options = arg_split(args, "options");
    /* The handlers check modes themselves. The kernel's checks would shut out the notifier. */
    for (guint i = options->len; i--;)
        if (streq(options->pdata[i], "default_permissions"))
            g_ptr_array_remove_index(options, i);
    /* Never freed: questions to workers may be under way when the mount ends. */
    static Workspace *ws;
    static char *path;
    if (!(ws = workspace_open(paths[1] ? paths[0] : NULL, error)) ||
        !(path = workspace_resolve(ws, cwd, paths[paths[1] != NULL], error)))
        return false;
    return mount_alone(ws, path, list_words(options), error) &&
           session_serve(ws, arg_flag(args, "foreground"), error);
}
