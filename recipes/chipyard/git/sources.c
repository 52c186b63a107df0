#include "recipes/chipyard/git/sources.h"

#include "core/git/changes.h"
#include "core/store/hash.h"
#include "recipes/chipyard/git/pins.h"

#define TOP "chipyard"

static const char *directory_of(Chipyard *cy, const char *name)
{
    return streq(name, TOP) ? cy->root : chipyard_text(cy, "%s/%s", cy->root, name);
}

Json *sources_commits(Chipyard *cy, GError **error)
{
    RepoHead head;
    g_autoptr(Json) links =
        repo_head(cy->root, &head, error) ? repo_gitlinks(cy->root, error) : NULL;
    if (!links)
        return NULL;
    Json *commits = chipyard_own_json(cy, json_pack("{ss}", TOP, head.commit)), *link = NULL;
    const char *name = NULL;
    json_object_foreach (links, name, link)
        if (!path_below(name, "software") && !path_below(name, "toolchains") &&
            repo_head(directory_of(cy, name), &head, NULL))
            json_set_text(commits, name, head.commit);
    return commits;
}

List *sources_directories(Chipyard *cy, const Json *commits)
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
    if (path_below(path, "deploy") || strstr(path, "generated-src/") || strstr(path, "output/"))
        return false;
    return strstr(path, "src/main/") ||
           (suffix && g_strv_contains(WORDS(".scala", ".sbt", ".v", ".sv", ".vh", ".svh", ".mk",
                                            ".tcl", ".xdc"),
                                      suffix));
}

static const char *content_of(Chipyard *cy, const char *name)
{
    Hash hash;
    return hash_file(chipyard_path(cy, "%s", name), &hash, NULL) ? chipyard_text(cy, "%s", hash.hex)
                                                                 : "removed";
}

Json *sources_scan(Chipyard *cy, GError **error)
{
    Json *commits = sources_commits(cy, error), *paths = NULL;
    g_autoptr(List) directories = sources_directories(cy, commits);
    g_autoptr(Json) changes =
        commits ? repo_changes(cy->ws, list_words(directories), true, error) : NULL;
    if (!changes)
        return NULL;
    Json *edits = json_object();
    const char *directory = NULL;
    json_object_foreach (changes, directory, paths) {
        g_autoptr(List) files = json_to_list(paths);
        FOR_EACH (const char, file, files) {
            g_autofree char *path = path_join(directory, file);
            const char *name = chipyard_short(cy, path);
            if (is_hardware(file))
                json_set_text(edits, name, content_of(cy, name));
        }
    }
    return chipyard_own_json(cy, json_pack("{sO so}", "commits", commits, "edits", edits));
}

static const char *new_edit(Chipyard *cy, const Json *recorded)
{
    const char *name = NULL;
    Json *hash = NULL, *edits = json_object_get(sources_scan(cy, NULL), "edits");
    json_object_foreach (edits, name, hash)
        if (!json_object_get(recorded, name))
            return chipyard_text(cy, "%s has been edited", name);
    return NULL;
}

const char *sources_difference(Chipyard *cy, const Json *record, bool scan)
{
    const char *name = NULL;
    Json *value = NULL, *edits = json_object_get(record, "edits");
    json_object_foreach (json_object_get(record, "commits"), name, value) {
        RepoHead head;
        if (!pins_read_head(cy, directory_of(cy, name), &head, NULL))
            return chipyard_text(cy, "%s is no longer checked out", name);
        if (!streq(head.commit, json_string_value(value)))
            return chipyard_text(cy, "%s has moved from %.10s to %.10s", name,
                                 json_string_value(value), head.commit);
    }
    json_object_foreach (edits, name, value)
        if (!streq(content_of(cy, name), json_string_value(value)))
            return chipyard_text(cy, "%s has been edited", name);
    return scan ? new_edit(cy, edits) : NULL;
}
