#include "fs/tree/entry.h"

#include "core/base/text.h"
#include "core/job/job.h"
#include "core/job/pointers.h"

static bool has_member(const Collection *collection, const Args *args, const char *name)
{
    if (name[0] == '.' || !g_utf8_validate(name, -1, NULL))
        return false;
    if (collection->has)
        return collection->has(args, name);
    g_autoptr(List) members = collection->list(args);
    return list_has(members, name);
}

/* Turns the entry of a directory into that of a name in it. False if that does not exist. */
static bool descend(TreeEntry *entry, const char *name)
{
    const Pattern *pattern = pattern_child(entry->pattern, name);
    if (!pattern)
        return false;
    const Collection *collection = pattern->collection;
    if (collection) {
        if (!has_member(collection, entry->args, name))
            return false;
        arg_set(entry->args, collection->name, name);
        if (collection->time)
            entry->timed_by = collection;
    }
    g_autofree char *parent = entry->path;
    entry->path = path_join(parent, name);
    entry->pattern = pattern;
    entry->args->op = pattern->op;
    if (pattern_is_directory(pattern)) {
        entry->directory = pattern;
        arg_set(entry->args, ENTRY_DIRECTORY, entry->path);
    }
    if (!pattern->view.link)
        return true;
    entry->target = pattern->view.link(entry->args);
    return entry->target != NULL;
}

TreeEntry *entry_find(Workspace *ws, const char *path)
{
    g_autoptr(TreeEntry) entry = g_new(TreeEntry, 1);
    *entry = (TreeEntry){
        .path = g_strdup(""),
        .pattern = pattern_root(),
        .directory = pattern_root(),
        .args = args_new(ws, NULL, NULL),
    };
    arg_set(entry->args, ENTRY_DIRECTORY, "");
    g_auto(GStrv) names = g_strsplit(path, "/", -1);
    FOR_EACH_WORD (name, names)
        if (!descend(entry, name))
            return NULL;
    return g_steal_pointer(&entry);
}

TreeEntry *entry_child(const TreeEntry *directory, const char *name)
{
    g_autoptr(TreeEntry) entry = g_new(TreeEntry, 1);
    *entry = (TreeEntry){
        .path = g_strdup(directory->path),
        .pattern = directory->pattern,
        .directory = directory->directory,
        .timed_by = directory->timed_by,
        .args = args_copy(directory->args),
    };
    if (!descend(entry, name))
        return NULL;
    return g_steal_pointer(&entry);
}

void entry_free(TreeEntry *entry)
{
    args_free(entry->args);
    g_free(entry->target);
    g_free(entry->path);
    g_free(entry);
}

static bool is_listed(const TreeEntry *directory, const Pattern *child, const char *name)
{
    if (child->view.flags & VIEW_WAITS || !g_utf8_validate(name, -1, NULL))
        return false;
    bool is_shadowed = pattern_child(directory->pattern, name) != child; /* by a fixed name */
    if (is_shadowed)
        return false;
    if (!child->view.link)
        return true;
    g_autoptr(TreeEntry) link = entry_child(directory, name);
    return link != NULL;
}

List *entry_names(const TreeEntry *directory, const Pattern *child)
{
    g_autoptr(List) candidates =
        child->collection ? child->collection->list(directory->args) : list_of(WORDS(child->name));
    List *names = list_new();
    FOR_EACH (const char, name, candidates)
        if (is_listed(directory, child, name))
            list_add(names, name);
    return names;
}

GString *entry_show(const TreeEntry *entry)
{
    GString *out = g_string_new(NULL);
    g_autoptr(GError) error = NULL;
    if (!entry->pattern->view.show)
        text_pair(out, "#", entry->pattern->view.help);
    else if (!entry->pattern->view.show(entry->args, out, &error))
        text_pair(out, "error", error->message);
    return out;
}

JobId entry_job(const TreeEntry *entry)
{
    if (entry->directory->is_place)
        return pointer_follow(entry->args->ws, "last", arg_text(entry->args, ENTRY_DIRECTORY));
    return job_id_parse(arg_text(entry->args, "job"));
}

/* The names in a place, or in a job's directory, do not change while the job is unfinished. So the
 * time of such a directory is that of the submission, and all else goes by the job's record. */
static int64_t time_in_job(const TreeEntry *entry, JobId id)
{
    Workspace *ws = entry->args->ws;
    const Pattern *pattern = entry->pattern;
    if (pattern_is_directory(pattern) && (pattern->is_place || store_is_active(ws, id))) {
        g_autoptr(Job) job = job_load(ws, id, NULL);
        if (job)
            return text_parse_time(job->record.submitted);
    }
    g_autofree char *record = store_job_path(ws, id, "record");
    return file_time(record);
}

int64_t entry_time(const TreeEntry *entry)
{
    const Pattern *pattern = entry->pattern;
    bool follows_job = !pattern_is_writable(pattern) && !streq(pattern->name, "README");
    JobId job = follows_job ? entry_job(entry) : 0;
    if (job)
        return time_in_job(entry, job);
    /* Triggers and common files show nothing of the member's own file, such as a target's YAML, and
     * so need not wait for its filesystem. */
    bool is_trigger = pattern->op && pattern->view.control;
    if (!entry->timed_by || is_trigger || pattern->is_common)
        return 0;
    return entry->timed_by->time(entry->args);
}

char *entry_real_path(void *ws, const char *path)
{
    g_autoptr(TreeEntry) entry = entry_find(ws, path);
    if (!entry)
        return NULL;
    if (pattern_is_directory(entry->pattern))
        return g_strdup("");
    if (entry->pattern->view.file)
        return entry->pattern->view.file(entry->args);
    return g_strdup(entry->target);
}
