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

static bool descend(TreeEntry *entry, const char *name)
{
    const Pattern *pattern = pattern_child(entry->pattern, name);
    if (!pattern || (pattern->collection && !has_member(pattern->collection, entry->args, name)))
        return false;
    if (pattern->collection)
        arg_set(entry->args, pattern->collection->name, name);
    if (pattern->collection && pattern->collection->time)
        entry->timed_by = pattern->collection;
    g_autofree char *above = entry->path;
    entry->path = path_join(above, name);
    entry->pattern = pattern;
    entry->args->op = pattern->op;
    if (pattern_is_directory(pattern)) {
        entry->directory = pattern;
        arg_set(entry->args, ENTRY_DIRECTORY, entry->path);
    }
    return !pattern->view.link || (entry->target = pattern->view.link(entry->args));
}

TreeEntry *entry_find(Workspace *ws, const char *path)
{
    g_autoptr(TreeEntry) entry = g_new(TreeEntry, 1);
    *entry =
        (TreeEntry){g_strdup(""), pattern_root(), pattern_root(), .args = args_new(ws, NULL, NULL)};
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
    *entry = (TreeEntry){g_strdup(directory->path), directory->pattern, directory->directory,
                         directory->timed_by, args_copy(directory->args)};
    return descend(entry, name) ? g_steal_pointer(&entry) : NULL;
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
    if (child->view.flags & VIEW_WAITS || pattern_child(directory->pattern, name) != child ||
        !g_utf8_validate(name, -1, NULL))
        return false;
    g_autoptr(TreeEntry) link = child->view.link ? entry_child(directory, name) : NULL;
    return link || !child->view.link;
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

/* The names in a place, or in a job, do not change while the job runs. */
static int64_t time_in_job(const TreeEntry *entry, JobId id)
{
    Workspace *ws = entry->args->ws;
    bool of_names = pattern_is_directory(entry->pattern) &&
                    (entry->pattern->is_place || store_is_active(ws, id));
    g_autoptr(Job) job = of_names ? job_load(ws, id, NULL) : NULL;
    g_autofree char *record = store_job_path(ws, id, "record");
    return job ? text_parse_time(job_text(job, "submitted")) : file_time(record);
}

int64_t entry_time(const TreeEntry *entry)
{
    bool is_fixed = pattern_is_writable(entry->pattern) || streq(entry->pattern->name, "README");
    JobId job = is_fixed ? 0 : entry_job(entry);
    if (job)
        return time_in_job(entry, job);
    /* These show nothing of a member's own file, and so need not wait for its filesystem. */
    bool is_about_jobs =
        entry->pattern->is_common || (entry->pattern->op && entry->pattern->view.control);
    return entry->timed_by && !is_about_jobs ? entry->timed_by->time(entry->args) : 0;
}

char *entry_real_path(void *ws, const char *path)
{
    g_autoptr(TreeEntry) entry = entry_find(ws, path);
    if (!entry)
        return NULL;
    if (pattern_is_directory(entry->pattern))
        return g_strdup("");
    return entry->pattern->view.file ? entry->pattern->view.file(entry->args)
                                     : g_strdup(entry->target);
}
