#include "core/op/workspace.h"

#include "core/base/processes.h"
#include "core/base/text.h"
#include "core/op/program.h"

#include <linux/magic.h>
#include <mntent.h>
#include <sys/vfs.h>

#define ENV_FILE_LIMIT (1 << 20)
#define MOST_LINKS 40

char *workspace_mounted_at(const char *path, bool *exact)
{
    char *root = NULL;
    FILE *table = setmntent("/proc/self/mounts", "re");
    for (const struct mntent *mount; table && (mount = getmntent(table));) {
        const char *rest = path_below(path, mount->mnt_dir);
        if (rest && streq(mount->mnt_type, "fuse.merlinfs")) {
            g_free(root);
            root = g_strdup(mount->mnt_fsname);
            *exact = !*rest;
        }
    }
    if (table)
        endmntent(table);
    return root;
}

static bool is_checkout(const char *directory)
{
    FOR_EACH_WORD (sign, this_program->root_signs) {
        g_autofree char *path = path_join(directory, sign);
        if (file_exists(path))
            return true;
    }
    return false;
}

/* Such as /tmp, where anyone can leave what looks like a checkout, compiler and all. */
static bool is_everyones(const char *directory)
{
    struct stat info;
    return stat(directory, &info) == 0 && info.st_mode & S_ISVTX && info.st_mode & S_IWOTH;
}

static char *default_root(void)
{
    const char *named = g_getenv(this_program->root_variable);
    if (named && *named)
        return g_strdup(named);
    g_autofree char *cwd = realpath(".", NULL);
    struct statfs system;
    char *mounted = NULL;
    if (cwd && statfs(cwd, &system) == 0 && system.f_type == FUSE_SUPER_MAGIC &&
        (mounted = workspace_mounted_at(cwd, &(bool){false})))
        return mounted;
    g_autofree char *directory = g_strdup(cwd ? cwd : "");
    for (; *directory && !is_everyones(directory); *strrchr(directory, '/') = '\0')
        if (is_checkout(directory))
            return g_steal_pointer(&directory);
    return g_strdup(".");
}

Workspace *workspace_open(const char *root, GError **error)
{
    g_autofree char *named = root ? g_strdup(root) : default_root();
    g_autoptr(Workspace) ws = g_new0(Workspace, 1);
    if (!(ws->root = realpath(named, NULL))) {
        fail_errno(error, "cannot open the workspace %s", named);
        return NULL;
    }
    if (!g_file_test(ws->root, G_FILE_TEST_IS_DIR) || !g_utf8_validate(ws->root, -1, NULL)) {
        fail(error, ENOTDIR, "the workspace %s must be a directory with a UTF-8 name", named);
        return NULL;
    }
    const char *state = g_getenv("MERLINFS_STATE");
    g_autofree char *cwd = state && *state ? g_get_current_dir() : NULL;
    if (!(ws->state =
              workspace_resolve(ws, cwd ? cwd : ws->root, cwd ? state : ".merlinfs", error)))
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

/* Cuts off a comment, as a shell would. False if a shell would expand a variable in the rest. */
static bool trim_value(char *value)
{
    char quote = 0;
    for (char *at = value; *at; at++) {
        if (*at == '$' && quote != '\'' && (g_ascii_isalpha(at[1]) || at[1] == '{' || at[1] == '('))
            return false;
        if (*at == '#' && !quote && at > value && g_ascii_isspace(at[-1]))
            at[1] = *at = '\0';
        else if (*at == '\\' && quote == '"' && at[1])
            at++;
        else if (quote ? *at == quote : at == value && strchr("\"'", *at))
            quote = (char)(quote ? 0 : *at);
    }
    g_strchomp(value);
    return true;
}

/* `KEY=value`, as typed or as copied from a shell script. Gives what is wrong with it, or NULL. */
static const char *add_variable(GStrv *env, char *line)
{
    char *value = g_str_has_prefix(line, "export ") ? line + strlen("export ") : line;
    char *key = g_strstrip(strsep(&value, "="));
    if (!value || !*key || key[strspn(key, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_")])
        return "expected KEY=value";
    if (!trim_value(g_strchug(value)))
        return "variables are not expanded here; write the value in full, or in 'single quotes' if "
               "the $ is meant";
    g_autofree char *unquoted =
        *value == '"' || *value == '\'' ? g_shell_unquote(value, NULL) : g_strdup(value);
    if (unquoted)
        *env = g_environ_setenv(*env, key, unquoted, TRUE);
    return unquoted ? NULL : "a quote is not closed";
}

bool workspace_read_env(Workspace *ws, GError **error)
{
    ws->env_is_stale = false;
    g_autofree char *path = path_join(ws->state, "env");
    g_auto(GStrv) env = g_strdupv(ws->own_env);
    struct stat info;
    if (stat(path, &info) == 0) {
        if (info.st_mode & (S_IRWXG | S_IRWXO))
            chmod(path, 0600);
        g_autoptr(List) lines = file_read_lines(path, ENV_FILE_LIMIT, error);
        if (!lines)
            return false;
        /* The line may hold a secret, so messages give only its number. */
        FOR_EACH (char, line, lines) {
            const char *problem = *line ? add_variable(&env, line) : NULL;
            if (problem)
                return fail(error, EINVAL, "%s:%u: %s", path, line_index + 1, problem);
        }
    }
    workspace_set_environ(ws, g_steal_pointer(&env));
    return true;
}

void workspace_set_environ(Workspace *ws, GStrv env)
{
    g_strfreev(ws->env);
    ws->env = env;
}

static void refresh_env(const Workspace *ws)
{
    if (ws->env_is_stale)
        workspace_read_env((Workspace *)ws, NULL);
}

GStrv workspace_environ(const Workspace *ws)
{
    refresh_env(ws);
    return g_strdupv(ws->env);
}

GStrv workspace_environ_with(const Workspace *ws, Words changes)
{
    GStrv env = workspace_environ(ws);
    g_autoptr(List) copies = list_of(changes);
    FOR_EACH (char, value, copies) {
        const char *key = strsep(&value, "=");
        env = value ? g_environ_setenv(env, key, value, TRUE) : g_environ_unsetenv(env, key);
    }
    return env;
}

char *workspace_getenv(const Workspace *ws, const char *name)
{
    refresh_env(ws);
    const char *value = g_environ_getenv(ws->env, name);
    return value && *value ? g_strdup(value) : NULL;
}

char *workspace_find_program(const Workspace *ws, const char *name)
{
    g_autofree char *search = workspace_getenv(ws, "PATH");
    g_auto(GStrv) directories =
        g_strsplit(search ? search : "/usr/local/bin:/usr/bin:/bin", ":", -1);
    FOR_EACH_WORD (directory, directories) {
        g_autofree char *path = path_join(directory, name);
        if (directory[0] == '/' && !(ws->mount_point && path_below(path, ws->mount_point)) &&
            file_is_program(path))
            return g_steal_pointer(&path);
    }
    return NULL;
}

char *workspace_home_path(const Workspace *ws, const char *path)
{
    g_autofree char *home = workspace_getenv(ws, "HOME");
    return path_join(home ? home : g_get_home_dir(), path);
}

static char *xdg_dir(const Workspace *ws, const char *variable, const char *usual)
{
    g_autofree char *named = workspace_getenv(ws, variable);
    g_autofree char *base =
        named && named[0] == '/' ? g_steal_pointer(&named) : workspace_home_path(ws, usual);
    return path_join(base, "merlinfs");
}

char *workspace_cache_dir(const Workspace *ws)
{
    g_autofree char *named = workspace_getenv(ws, "MERLINFS_CACHE");
    return named ? g_canonicalize_filename(named, ws->root)
                 : xdg_dir(ws, "XDG_CACHE_HOME", ".cache");
}

char *workspace_data_dir(const Workspace *ws)
{
    return xdg_dir(ws, "XDG_DATA_HOME", ".local/share");
}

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

/* realpath(), but one name at a time, so as to step around our own mount. */
static bool follow(const Workspace *ws, GString *resolved, const char *path, int *links_left)
{
    g_auto(GStrv) names = g_strsplit(path, "/", -1);
    if (path[0] == '/')
        g_string_truncate(resolved, 0);
    FOR_EACH_WORD (name, names) {
        size_t before = resolved->len;
        if (streq(name, "..") && before)
            g_string_truncate(resolved, (size_t)(strrchr(resolved->str, '/') - resolved->str));
        if (!*name || streq(name, ".") || streq(name, ".."))
            continue;
        g_autofree char *target =
            read_link(ws, g_string_append(g_string_append_c(resolved, '/'), name)->str);
        if (target && (!(*links_left)-- ||
                       !follow(ws, g_string_truncate(resolved, before), target, links_left)))
            return false;
    }
    return true;
}

char *workspace_resolve(const Workspace *ws, const char *cwd, const char *path, GError **error)
{
    g_autofree char *absolute = g_str_has_prefix(path, "~/") ? workspace_home_path(ws, path + 2)
                                : path[0] == '/'             ? g_strdup(path)
                                                             : path_join(cwd, path);
    g_autoptr(GString) resolved = g_string_new(NULL);
    g_autofree char *shown = text_one_line(path, 200);
    if (!*path || strlen(absolute) >= PATH_MAX)
        fail(error, EINVAL, "'%s' is not a path: it is %s", shown, *path ? "too long" : "empty");
    else if (!follow(ws, resolved, absolute, &(int){MOST_LINKS}))
        fail(error, ELOOP, "%s leads into a loop of symbolic links", shown);
    else if (ws->mount_point && path_below(resolved->str, ws->mount_point))
        fail(error, EINVAL, "%s is in the mount but leads to no real file; name a file on disk",
             shown);
    else
        return g_strdup(resolved->len ? resolved->str : "/");
    return NULL;
}

char *workspace_find_input(const Workspace *ws, const char *cwd, const char *path, GError **error)
{
    g_autofree char *near = workspace_resolve(ws, cwd, path, NULL);
    if (near && file_exists(near))
        return g_steal_pointer(&near);
    g_autofree char *rooted = workspace_resolve(ws, ws->root, path, near ? NULL : error);
    if (!near || (rooted && file_exists(rooted)))
        return g_steal_pointer(&rooted);
    /* Not there yet, as with --after: go by where its first directory is. */
    g_autofree char *first = g_strndup(path, strcspn(path, "/"));
    g_autofree char *start =
        strchr(path, '/') && *first ? workspace_resolve(ws, cwd, first, NULL) : NULL;
    return rooted && start && !file_exists(start) ? g_steal_pointer(&rooted)
                                                  : g_steal_pointer(&near);
}

char *workspace_find_link(const Workspace *ws, const char *cwd, const char *path, GError **error)
{
    g_autofree char *real = workspace_find_input(ws, cwd, path, error);
    g_autofree char *name = g_path_get_basename(path);
    if (!real || path_below(real, ws->state) || streq(name, ".") || streq(name, ".."))
        return g_steal_pointer(&real);
    g_autofree char *above = g_strndup(path, (size_t)(g_strrstr(path, name) - path));
    FOR_EACH_WORD (start, WORDS(cwd, ws->root)) {
        g_autofree char *directory = workspace_resolve(ws, start, *above ? above : ".", NULL);
        g_autofree char *link = directory ? path_join(directory, name) : NULL;
        g_autofree char *target = link ? workspace_resolve(ws, start, link, NULL) : NULL;
        if (streq(target, real))
            return g_steal_pointer(&link);
    }
    return g_steal_pointer(&real);
}

const char *workspace_short_path(const Workspace *ws, const char *path)
{
    const char *rest = path_below(path, ws->root);
    return rest && *rest && *rest != '-' && *rest != '~' ? rest : path;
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
