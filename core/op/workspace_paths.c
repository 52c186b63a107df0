/* Turning the paths that users type into real ones. */
#include "core/base/text.h"
#include "core/op/workspace.h"

#define MOST_LINKS 40

static char *read_link(const Workspace *ws, const char *path)
{
    const char *in_tree = ws->mount_point ? path_below(path, ws->mount_point) : NULL;
    if (in_tree) {
        g_autofree char *target = ws->mounted_path(ws->mounted_data, in_tree);
        return target && *target ? g_steal_pointer(&target) : NULL;
    }
    char target[PATH_MAX];
    ssize_t length = readlink(path, target, sizeof target);
    return length > 0 ? g_strndup(target, (size_t)length) : NULL;
}

static bool follow(const Workspace *ws, GString *resolved, const char *path, int *links_left);

static bool follow_name(const Workspace *ws, GString *resolved, const char *name, int *links_left)
{
    if (!*name || streq(name, "."))
        return true;
    if (streq(name, "..")) {
        const char *slash = strrchr(resolved->str, '/');
        g_string_truncate(resolved, slash ? (size_t)(slash - resolved->str) : 0);
        return true;
    }
    size_t directory_length = resolved->len;
    g_string_append_c(resolved, '/');
    g_string_append(resolved, name);
    g_autofree char *target = read_link(ws, resolved->str);
    if (!target)
        return true;
    if (!*links_left)
        return false;
    *links_left -= 1;
    g_string_truncate(resolved, directory_length);
    return follow(ws, resolved, target, links_left);
}

/* This is realpath(), but one name at a time, so as to step around our own mount. `resolved` is ""
 * for the top directory. Fails if there are too many links. */
static bool follow(const Workspace *ws, GString *resolved, const char *path, int *links_left)
{
    g_auto(GStrv) names = g_strsplit(path, "/", -1);
    if (path[0] == '/')
        g_string_truncate(resolved, 0);
    FOR_EACH_WORD (name, names)
        if (!follow_name(ws, resolved, name, links_left))
            return false;
    return true;
}

static char *make_absolute(const Workspace *ws, const char *cwd, const char *path)
{
    if (g_str_has_prefix(path, "~/"))
        return workspace_home_path(ws, path + 2);
    return path[0] == '/' ? g_strdup(path) : path_join(cwd, path);
}

char *workspace_resolve(const Workspace *ws, const char *cwd, const char *path, GError **error)
{
    g_autofree char *absolute = make_absolute(ws, cwd, path);
    g_autoptr(GString) resolved = g_string_new(NULL);
    g_autofree char *shown = text_one_line(path, 200);
    int links_left = MOST_LINKS;
    if (!*path || strlen(absolute) >= PATH_MAX)
        fail(error, EINVAL, "'%s' is not a path: it is %s", shown, *path ? "too long" : "empty");
    else if (!follow(ws, resolved, absolute, &links_left))
        fail(error, ELOOP, "%s leads into a loop of symbolic links", shown);
    else if (ws->mount_point && path_below(resolved->str, ws->mount_point))
        fail(error, EINVAL, "%s is in the mount but leads to no real file; name a file on disk",
             shown);
    else
        return g_strdup(resolved->len ? resolved->str : "/");
    return NULL;
}

static bool lacks_first_directory(const Workspace *ws, const char *cwd, const char *path)
{
    const char *slash = strchr(path, '/');
    if (!slash || slash == path)
        return false;
    g_autofree char *first = g_strndup(path, (size_t)(slash - path));
    g_autofree char *real = workspace_resolve(ws, cwd, first, NULL);
    return real && !file_exists(real);
}

char *workspace_find_input(const Workspace *ws, const char *cwd, const char *path, GError **error)
{
    g_autofree char *near = workspace_resolve(ws, cwd, path, NULL);
    if (!near)
        return workspace_resolve(ws, ws->root, path, error);
    if (file_exists(near))
        return g_steal_pointer(&near);
    /* A file that is not there yet, as with --after, goes by where its first directory is. */
    g_autofree char *rooted = workspace_resolve(ws, ws->root, path, NULL);
    if (rooted && (file_exists(rooted) || lacks_first_directory(ws, cwd, path)))
        return g_steal_pointer(&rooted);
    return g_steal_pointer(&near);
}

/* `start/above/name` with only its directory made real, if that leads to `real`; else NULL. */
static char *find_link_to(const Workspace *ws, const char *start, const char *above,
                          const char *name, const char *real)
{
    g_autofree char *directory = workspace_resolve(ws, start, *above ? above : ".", NULL);
    if (!directory)
        return NULL;
    g_autofree char *link = path_join(directory, name);
    g_autofree char *target = workspace_resolve(ws, start, link, NULL);
    return streq(target, real) ? g_steal_pointer(&link) : NULL;
}

char *workspace_find_link(const Workspace *ws, const char *cwd, const char *path, GError **error)
{
    g_autofree char *real = workspace_find_input(ws, cwd, path, error);
    g_autofree char *name = g_path_get_basename(path);
    if (!real || path_below(real, ws->state) || streq(name, ".") || streq(name, ".."))
        return g_steal_pointer(&real);
    g_autofree char *above = g_strndup(path, (size_t)(g_strrstr(path, name) - path));
    FOR_EACH_WORD (start, WORDS(cwd, ws->root)) {
        char *link = find_link_to(ws, start, above, name, real);
        if (link)
            return link;
    }
    return g_steal_pointer(&real);
}

const char *workspace_short_path(const Workspace *ws, const char *path)
{
    const char *rest = path_below(path, ws->root);
    if (!rest || !*rest)
        return path;
    bool would_be_misread = *rest == '-' || *rest == '~';
    return would_be_misread ? path : rest;
}

const char *workspace_original_path(const Workspace *ws, const char *path)
{
    g_autofree char *copied_root = workspace_getenv(ws, COPIED_ROOT_VARIABLE);
    const char *copy = copied_root ? path_below(path, copied_root) : NULL;
    if (!copy)
        return streq(path, ws->root) ? "." : workspace_short_path(ws, path);
    if (g_str_has_prefix(copy, OUTSIDE_FILES "/"))
        return copy + strlen(OUTSIDE_FILES);
    return *copy ? copy : ".";
}
