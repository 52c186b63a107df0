#include "recipes/chipyard/git/sources.h"

#include "core/git/changes.h"
#include "core/hash/hash.h"
#include "recipes/chipyard/git/pins.h"

#define LAST_SCAN ".merlinfs-edits.json"

static const char *directory_of(Chipyard *cy, const char *name)
{
    return streq(name, ROOT_NAME) ? cy->root : chipyard_text(cy, "%s/%s", cy->root, name);
}

static bool is_software(const char *submodule)
{
    return path_below(submodule, "software") || path_below(submodule, "toolchains");
}

static bool add_submodules(Chipyard *cy, const char *parent, Json *commits, GError **error)
{
    g_autoptr(Json) links = repo_gitlinks(parent, error);
    if (!links)
        return false;
    const char *path = NULL;
    Json *link = NULL;
    json_object_foreach (links, path, link) {
        const char *directory = chipyard_text(cy, "%s/%s", parent, path);
        RepoHead head;
        if (is_software(path) || !repo_is_checked_out(directory) ||
            !repo_head(directory, &head, NULL))
            continue;
        json_set_text(commits, chipyard_short_path(cy, directory), head.commit);
        if (!add_submodules(cy, directory, commits, error))
            return false;
    }
    return true;
}

Json *sources_commits(Chipyard *cy, GError **error)
{
    RepoHead head;
    if (!repo_head(cy->root, &head, error))
        return NULL;
    Json *commits = chipyard_own_json(cy, json_object());
    json_set_text(commits, ROOT_NAME, head.commit);
    return add_submodules(cy, cy->root, commits, error) ? commits : NULL;
}

static List *directories_of(Chipyard *cy, Json *commits)
{
    List *directories = list_new();
    const char *name = NULL;
    Json *commit = NULL;
    json_object_foreach (commits, name, commit)
        list_add(directories, directory_of(cy, name));
    return directories;
}

/* Whether a file, named from the top of its work tree, is a source of hardware and no output. */
static bool is_hardware(const char *path)
{
    static const char *const suffixes[] = {".scala", ".sbt", ".v",   ".sv",  ".vh",
                                           ".svh",   ".mk",  ".tcl", ".xdc", NULL};
    if (path_below(path, "deploy") || strstr(path, "generated-src/"))
        return false;
    if (strstr(path, "src/main/"))
        return true;
    const char *suffix = strrchr(path, '.');
    return suffix && g_strv_contains(suffixes, suffix) && !strstr(path, "output/");
}

/* What a record has for an edited file: its hash, or "removed". */
static const char *hash_of_edit(Chipyard *cy, const char *name)
{
    Hash hash;
    if (!hash_file(chipyard_path(cy, "%s", name), &hash, NULL))
        return "removed";
    return chipyard_text(cy, "%s", hash.hex);
}

static void add_edits(Chipyard *cy, const char *directory, const Json *paths, Json *edits)
{
    g_autoptr(List) files = json_to_list(paths);
    FOR_EACH (const char, file, files) {
        if (!is_hardware(file))
            continue;
        g_autofree char *path = path_join(directory, file);
        const char *name = chipyard_short_path(cy, path);
        json_set_text(edits, name, hash_of_edit(cy, name));
    }
}

/* Both arguments are {directory: [path]}. Only the directories of `untracked` hold hardware. */
static Json *hash_edits(Chipyard *cy, const Json *changes, Json *untracked)
{
    Json *edits = chipyard_own_json(cy, json_object());
    const char *directory = NULL;
    Json *new_files = NULL;
    json_object_foreach (untracked, directory, new_files) {
        add_edits(cy, directory, json_object_get(changes, directory), edits);
        add_edits(cy, directory, new_files, edits);
    }
    return edits;
}

Json *sources_scan_with(Chipyard *cy, const List *others, Json **changes, GError **error)
{
    Json *commits = sources_commits(cy, error);
    if (!commits)
        return NULL;
    g_autoptr(List) directories = directories_of(cy, commits);
    g_autoptr(Json) untracked = json_object();
    FOR_EACH (const char, directory, directories)
        json_object_set_new(untracked, directory, json_array());
    FOR_EACH (const char, other, others)
        if (!json_object_get(untracked, other))
            list_add(directories, other);
    *changes = repo_changes(cy->ws, list_words(directories), untracked, error);
    if (!*changes)
        return NULL;

    Json *edits = hash_edits(cy, *changes, untracked);
    /* The file serves only `status`, so a checkout that is read-only is no failure. */
    if (cy->is_in_job)
        json_write_file(chipyard_private_path(cy, LAST_SCAN), edits, JSON_INDENT(2), NULL);
    Json *sources = chipyard_own_json(cy, json_object());
    json_set_value(sources, "commits", commits);
    json_set_value(sources, "edits", edits);
    return sources;
}

Json *sources_scan(Chipyard *cy, GError **error)
{
    g_autoptr(Json) changes = NULL;
    return sources_scan_with(cy, NULL, &changes, error);
}

int64_t sources_last_scan(Chipyard *cy)
{
    return file_time(chipyard_private_path(cy, LAST_SCAN));
}

static const char *find_moved_commit(Chipyard *cy, Json *recorded_commits)
{
    const char *name = NULL;
    Json *value = NULL;
    json_object_foreach (recorded_commits, name, value) {
        const char *commit = json_string_value(value);
        RepoHead head;
        if (!repo_head(directory_of(cy, name), &head, NULL))
            return chipyard_text(cy, "%s is no longer checked out", name);
        if (!streq(head.commit, commit))
            return chipyard_text(cy, "%s has moved from %.10s to %.10s", name, commit, head.commit);
    }
    return NULL;
}

static const char *find_changed_edit(Chipyard *cy, Json *recorded_edits)
{
    const char *name = NULL;
    Json *hash = NULL;
    json_object_foreach (recorded_edits, name, hash)
        if (!streq(hash_of_edit(cy, name), json_string_value(hash)))
            return chipyard_text(cy, "%s has been edited", name);
    return NULL;
}

static const char *find_new_edit(Chipyard *cy, const Json *recorded_edits, Json *scanned_edits)
{
    const char *name = NULL;
    Json *hash = NULL;
    json_object_foreach (scanned_edits, name, hash) {
        if (json_object_get(recorded_edits, name))
            continue;
        if (streq(hash_of_edit(cy, name), json_string_value(hash)))
            return chipyard_text(cy, "%s has been edited", name);
        /* Only a new scan can tell whether the file is back to what git has. */
        return chipyard_text(
            cy, "%s has been edited, and has changed again; `validate` sees if that undid it",
            name);
    }
    return NULL;
}

const char *sources_difference(Chipyard *cy, const Json *record, bool scan)
{
    Json *recorded_edits = json_object_get(record, "edits");
    const char *difference = find_moved_commit(cy, json_object_get(record, "commits"));
    if (!difference)
        difference = find_changed_edit(cy, recorded_edits);
    if (difference)
        return difference;
    if (!scan) {
        Json *last_scan = chipyard_read_json(cy, chipyard_private_path(cy, LAST_SCAN));
        return find_new_edit(cy, recorded_edits, last_scan);
    }
    g_autoptr(GError) cause = NULL;
    const Json *present = sources_scan(cy, &cause);
    if (!present)
        return chipyard_text(cy, "the sources cannot be scanned: %s", cause->message);
    return find_new_edit(cy, recorded_edits, json_object_get(present, "edits"));
}
