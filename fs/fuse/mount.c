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

static const Operation mounting = {
    .name = "mounting",
    .flags = OP_TERMINAL,
    .options = {mount_options},
};

static bool is_stale(const char *path)
{
    struct statfs system; /* stat() would be answered from the kernel's cache */
    return statfs(path, &system) != 0 && (errno == ENOTCONN || errno == ECONNABORTED);
}

static bool detach(const char *path, GError **error)
{
    int status = 0;
    Words command = WORDS("fusermount3", "-u", "-z", "--", path);
    bool started = g_spawn_sync("/", (char **)command, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, NULL,
                                NULL, &status, NULL);
    if (started && status == 0)
        return true;
    return fail(error, EBUSY,
                "%s is a dead mount that cannot be removed; run `umount -l` on it as root", path);
}

/* Removes any dead mounts of ours on the path, and fails if it is at or in a live one. */
static bool clear_dead_mounts(const char *path, GError **error)
{
    for (;;) {
        bool exact = false;
        g_autofree char *mounted = workspace_mounted_at(path, &exact);
        if (!mounted)
            return true;
        if (!exact || !is_stale(path))
            return fail(error, EBUSY,
                        "%s is %s mount of %s; use that, or end it with `fusermount3 -u`", path,
                        exact ? "already a" : "inside a", mounted);
        if (!detach(path, error))
            return false;
    }
}

static bool check_spares_workspace(const Workspace *ws, const char *path, GError **error)
{
    if (path_below(ws->root, path) || path_below(ws->state, path) || path_below(path, ws->state))
        return fail(error, EINVAL,
                    "a mount on %s would hide the workspace or its jobs; use an empty directory "
                    "beside or inside the workspace",
                    path);
    const char *inside = path_below(path, ws->root);
    Words needed = WORDS("build", "models", "build_tools", "build_tools/hardware");
    if (inside && g_strv_contains(needed, inside))
        return fail(error, EINVAL, "the workspace needs %s for itself; mount on another directory",
                    path);
    return true;
}

static bool check_is_empty(const char *path, GError **error)
{
    g_autoptr(List) no_names = directory_read(path, 0);
    if (no_names)
        return true;
    if (errno == E2BIG)
        return fail(error, ENOTEMPTY,
                    "%s is not empty, and a mount would hide its files; use an empty directory",
                    path);
    return fail(error, ENOENT,
                "the mount point %s is not a directory that you can read; make one with mkdir",
                path);
}

static bool prepare_mount_point(const Workspace *ws, const char *path, GError **error)
{
    return clear_dead_mounts(path, error) && check_spares_workspace(ws, path, error) &&
           check_is_empty(path, error);
}

static bool mount_alone(Workspace *ws, const char *path, Words options, GError **error)
{
    if (!prepare_mount_point(ws, path, error) || !store_open(ws, true, error))
        return false;
    /* libfuse would put a second mount on top of a first, so this checks again under a lock. */
    g_autofree char *lock_path = path_join(ws->state, "mount.lock");
    g_auto(Fd) lock = file_lock(lock_path, error);
    if (lock < 0 || !prepare_mount_point(ws, path, error))
        return false;
    ws->mount_point = path;
    ws->mounted_path = entry_real_path;
    ws->mounted_data = ws;
    return session_mount(ws, options, error);
}

/* The handlers check modes themselves, since the kernel's checks would shut out the notifier. */
static List *options_for_fuse(const Args *args)
{
    g_autoptr(List) given = arg_split(args, "options");
    List *options = list_new();
    FOR_EACH (const char, option, given)
        if (!streq(option, "default_permissions"))
            list_add(options, option);
    return options;
}

bool mount_command(Words words, GError **error)
{
    g_autofree char *cwd = g_get_current_dir();
    g_autoptr(Args) begun = args_new(NULL, &mounting, cwd);
    g_autoptr(Args) args = parse_rest(begun, words, error);
    if (!args)
        return false;
    Words paths = arg_words(args, "paths");
    guint count = g_strv_length((char **)paths);
    if (count > 2 || arg_flag(args, "dry-run"))
        return fail_syntax(
            error, "mounting takes [ROOT] MOUNTPOINT [-f] [-o OPTIONS]; --help lists the commands");
    const char *root = count == 2 ? paths[0] : NULL;
    /* These two are never freed, since calls in workers may be under way when the mount ends. */
    static Workspace *ws;
    static char *path;
    ws = workspace_open(root, error);
    if (!ws)
        return false;
    path = workspace_resolve(ws, cwd, paths[count - 1], error);
    if (!path)
        return false;
    g_autoptr(List) options = options_for_fuse(args);
    return mount_alone(ws, path, list_words(options), error) &&
           session_serve(ws, arg_flag(args, "foreground"), error);
}
