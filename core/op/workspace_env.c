/* A workspace's environment: the variables that its jobs get, and the directories that those name.
 */
#include "core/base/text.h"
#include "core/op/workspace.h"

#define ENV_FILE_LIMIT (1 << 20)

static bool begins_expansion(const char *text)
{
    return text[0] == '$' && (g_ascii_isalpha(text[1]) || text[1] == '{' || text[1] == '(');
}

static bool begins_with_quote(const char *text)
{
    return *text == '"' || *text == '\'';
}

/* Cuts off a comment, as a shell would. False if a shell would expand a variable in the rest. Only
 * a quote at the very beginning counts as one. */
static bool trim_value(char *value)
{
    char quote = 0;
    for (char *at = value; *at; at++) {
        if (quote != '\'' && begins_expansion(at))
            return false;
        if (!quote && *at == '#' && at > value && g_ascii_isspace(at[-1])) {
            *at = '\0';
            break;
        }
        if (quote == '"' && *at == '\\' && at[1])
            at++;
        else if (*at == quote)
            quote = 0;
        else if (at == value && begins_with_quote(at))
            quote = *at;
    }
    g_strchomp(value);
    return true;
}

/* Adds `KEY=value`, as typed or as copied from a shell script. Gives what is wrong, or NULL. */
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
        begins_with_quote(value) ? g_shell_unquote(value, NULL) : g_strdup(value);
    if (!unquoted)
        return "a quote is not closed";
    *env = g_environ_setenv(*env, key, unquoted, TRUE);
    return NULL;
}

static bool add_variables(GStrv *env, const char *path, GError **error)
{
    struct stat info;
    if (stat(path, &info) != 0)
        return true;
    if (info.st_mode & (S_IRWXG | S_IRWXO))
        chmod(path, 0600);
    g_autoptr(List) lines = file_read_lines(path, ENV_FILE_LIMIT, error);
    if (!lines)
        return false;
    /* A line may hold a secret, so messages give only its number. */
    FOR_EACH (char, line, lines) {
        const char *problem = *line ? add_variable(env, line) : NULL;
        if (problem)
            return fail(error, EINVAL, "%s:%u: %s", path, line_index + 1, problem);
    }
    return true;
}

bool workspace_read_env(Workspace *ws, GError **error)
{
    ws->env_is_stale = false;
    g_autofree char *path = path_join(ws->state, "env");
    g_auto(GStrv) env = g_strdupv(ws->own_env);
    if (!add_variables(&env, path, error))
        return false;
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
        bool is_in_mount = ws->mount_point && path_below(path, ws->mount_point);
        if (directory[0] == '/' && !is_in_mount && file_is_program(path))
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
    if (named && named[0] == '/')
        return path_join(named, "merlinfs");
    g_autofree char *base = workspace_home_path(ws, usual);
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
