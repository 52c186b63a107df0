#include "recipes/chipyard/git/sources.h"

#include "core/git/changes.h"
#include "core/hash/hash.h"
#include "recipes/chipyard/git/pins.h"

#define LAST_SCAN ".merlinfs-edits.json"

static const char *directory_of(Chipyard *cy, const char *name)
{
    return streq(name, TOP) ? cy->root : chipyard_text(cy, "%s/%s", cy->root, name);
}

static bool add_submodules(Chipyard *cy, const char *parent, Json *commits, GError **error)
{
    g_autoptr(Json) links = repo_gitlinks(parent, error);
    const char *path = NULL;
    Json *link = NULL;
    json_object_foreach (links, path, link) {
        const char *directory = chipyard_text(cy, "%s/%s", parent, path);
        RepoHead head;
        if (path_below(path, "software") || path_below(path, "toolchains") ||
            !repo_is_checked_out(directory) || !repo_head(directory, &head, NULL))
            continue;
        json_set_text(commits, chipyard_short(cy, directory), head.commit);
        if (!add_submodules(cy, directory, commits, error))
            return false;
    }
    return links != NULL;
}

Json *sources_commits(Chipyard *cy, GError **error)
{
    RepoHead head;
    if (!repo_head(cy->root, &head, error))
        return NULL;
    Json *commits = chipyard_own_json(cy, json_pack("{ss}", TOP, head.commit));
    return add_submodules(cy, cy->root, commits, error) ? commits : NULL;
}

static List *directories_of(Chipyard *cy, const Json *commits)
{
    List *directories = list_new();
    const char *name = NULL;
    Json *commit = NULL;
    json_object_foreach ((Json *)commits, name, commit)
        list_add(directories, directory_of(cy, name));
    return directories;
}

static bool is_hardware(const char *path)
{
    const char *suffix = strrchr(path, '.');
    if (path_below(path, "deploy") || strstr(path, "generated-src/"))
        return false;
    return strstr(path, "src/main/") || (suffix && !strstr(path, "output/") &&
                                         g_strv_contains(WORDS(".scala", ".sbt", ".v", ".sv", ".vh",
                                                               ".svh", ".mk", ".tcl", ".xdc"),
                                                         suffix));
}

static const char *content_of(Chipyard *cy, const char *name)
{
    Hash hash;
    return hash_file(chipyard_path(cy, "%s", name), &hash, NULL) ? chipyard_text(cy, "%s", hash.hex)
                                                                 : "removed";
}

static void add_edits(Chipyard *cy, const char *directory, const Json *paths, Json *edits)
{
    g_autoptr(List) files = json_to_list(paths);
    FOR_EACH (const char, file, files) {
        g_autofree char *path = path_join(directory, file);
        const char *name = chipyard_short(cy, path);
        if (is_hardware(file))
            json_set_text(edits, name, content_of(cy, name));
    }
}

Json *sources_scan_with(Chipyard *cy, const List *others, Json **changes, GError **error)
{
    Json *commits = sources_commits(cy, error), *paths = NULL;
    g_autoptr(List) directories = directories_of(cy, commits);
    g_autoptr(Json) untracked = json_object();
    FOR_EACH (const char, own, directories)
        json_object_set_new(untracked, own, json_array());
    FOR_EACH (const char, other, others)
        if (!json_object_get(untracked, other))
            list_add(directories, other);
    if (!commits || !(*changes = repo_changes(cy->ws, list_words(directories), untracked, error)))
        return NULL;
    Json *edits = json_object();
    const char *directory = NULL;
    json_object_foreach (untracked, directory, paths) {
        add_edits(cy, directory, json_object_get(*changes, directory), edits);
        add_edits(cy, directory, paths, edits);
    }
    if (cy->is_in_job) /* which can do without it, as in a checkout that is read-only */
        json_write_file(chipyard_private_path(cy, LAST_SCAN), edits, JSON_INDENT(2), NULL);
    return chipyard_own_json(cy, json_pack("{sO so}", "commits", commits, "edits", edits));
}

Json *sources_scan(Chipyard *cy, GError **error)
{
    g_autoptr(Json) unread = NULL;
    return sources_scan_with(cy, NULL, &unread, error);
}

int64_t sources_last_scan(Chipyard *cy)
{
    return file_time(chipyard_private_path(cy, LAST_SCAN));
}

/* Only a scan can tell whether a file that has changed again is back to what git has. */
static const char *new_edit(Chipyard *cy, const Json *recorded, bool scan)
{
    g_autoptr(GError) cause = NULL;
    const char *name = NULL;
    Json *hash = NULL, *edits = scan ? json_object_get(sources_scan(cy, &cause), "edits")
                                     : chipyard_read_json(cy, chipyard_private_path(cy, LAST_SCAN));
    json_object_foreach (edits, name, hash)
        if (!json_object_get(recorded, name))
            return chipyard_text(cy, "%s has been edited%s", name,
                                 streq(content_of(cy, name), json_string_value(hash))
                                     ? ""
                                     : ", and has changed again; `validate` sees if that undid it");
    return cause ? chipyard_text(cy, "the sources cannot be scanned: %s", cause->message) : NULL;
}

const char *sources_difference(Chipyard *cy, const Json *record, bool scan)
{
    const char *name = NULL;
    Json *value = NULL, *edits = json_object_get(record, "edits");
    json_object_foreach (json_object_get(record, "commits"), name, value) {
        RepoHead head;
        if (!repo_head(directory_of(cy, name), &head, NULL))
            return chipyard_text(cy, "%s is no longer checked out", name);
        if (!streq(head.commit, json_string_value(value)))
            return chipyard_text(cy, "%s has moved from %.10s to %.10s", name,
                                 json_string_value(value), head.commit);
    }
    json_object_foreach (edits, name, value)
        if (!streq(content_of(cy, name), json_string_value(value)))
            return chipyard_text(cy, "%s has been edited", name);
    return new_edit(cy, edits, scan);
}
