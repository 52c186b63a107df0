#include "core/git/changes.h"

#include "core/base/system.h"
#include "core/git/query.h"

#define STATUS_COLUMNS 3 /* before the path, in git's porcelain format */

/* git writes an unusual path in quotes, with the escapes of C. */
static char *path_in(const char *line)
{
    const char *written = line + MIN(strlen(line), STATUS_COLUMNS);
    if (*written != '"')
        return g_strdup(written);
    g_autofree char *escaped = g_strndup(written + 1, strlen(written) - 2);
    return g_strcompress(escaped);
}

static bool take_answer(Query *query, const char *directory, Json *changes, Json *untracked,
                        GError **error)
{
    g_autofree char *printed = query_finish(query, 0, error);
    if (!printed) {
        g_prefix_error(error, "in %s, ", directory);
        return false;
    }
    g_auto(GStrv) lines = g_strsplit(printed, "\n", -1);
    g_autoptr(Json) changed = json_array();
    FOR_EACH_WORD (line, lines) {
        g_autofree char *path = path_in(line);
        Json *paths = line[0] == '?' ? json_object_get(untracked, directory) : changed;
        json_array_append_new(paths, json_text(path));
    }
    if (json_array_size(changed))
        json_set_value(changes, directory, changed);
    return true;
}

static Query *ask(const Workspace *ws, const char *directory, const Json *untracked)
{
    return query_start(ws, directory,
                       WORDS("status", "--porcelain", "--no-renames", "--ignore-submodules=all",
                             json_object_get(untracked, directory) ? "-uall" : "-uno"));
}

Json *repo_changes(const Workspace *ws, Words directories, Json *untracked, GError **error)
{
    g_autoptr(GPtrArray) queries = g_ptr_array_new_with_free_func((GDestroyNotify)query_free);
    g_autoptr(Json) changes = json_object();
    guint most_at_once = 2 * (guint)system_cores();
    for (guint i = 0; directories[i]; i++) {
        while (directories[queries->len] && queries->len < i + most_at_once)
            g_ptr_array_add(queries, ask(ws, directories[queries->len], untracked));
        if (!take_answer(queries->pdata[i], directories[i], changes, untracked, error))
            return NULL;
    }
    return g_steal_pointer(&changes);
}
