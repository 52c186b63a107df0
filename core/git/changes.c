#include "core/git/changes.h"

#include "core/base/machine.h"
#include "core/git/query.h"

#define STATUS_COLUMNS 3 /* before the path, in git's porcelain format */

static bool take_answer(Query *query, const char *directory, Json *changes, Json *untracked,
                        GError **error)
{
    g_autofree char *printed = query_finish(query, 0, error);
    g_auto(GStrv) lines = printed ? g_strsplit(printed, "\n", -1) : NULL;
    g_autoptr(Json) paths = json_array();
    FOR_EACH_WORD (line, lines) {
        const char *name = line + MIN(strlen(line), STATUS_COLUMNS);
        g_autofree char *quoted = *name == '"' ? g_strndup(name + 1, strlen(name) - 2) : NULL;
        g_autofree char *plain = quoted ? g_strcompress(quoted) : NULL;
        json_array_append_new(line[0] == '?' ? json_object_get(untracked, directory) : paths,
                              json_text(plain ? plain : name));
    }
    if (json_array_size(paths))
        json_object_set(changes, directory, paths);
    if (!printed)
        g_prefix_error(error, "in %s, ", directory);
    return printed != NULL;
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
    for (guint i = 0; directories[i]; i++) {
        while (directories[queries->len] && queries->len < i + 2 * (guint)machine_cores())
            g_ptr_array_add(queries, ask(ws, directories[queries->len], untracked));
        if (!take_answer(queries->pdata[i], directories[i], changes, untracked, error))
            return NULL;
    }
    return g_steal_pointer(&changes);
}
