/* A pointer is a file of ids, oldest first. Their width divides a block, so that a full disk tears
 * none. */
#include "core/job/pointers.h"

#define WIDTH 16
#define FILE_LIMIT (1 << 30)

/* The prefix gives the empty name and names with a leading dot a visible file. */
static char *pointer_path(const Workspace *ws, const char *group, const char *name)
{
    g_autofree char *escaped = g_uri_escape_string(name, NULL, TRUE);
    return g_strdup_printf("%s/pointers/%s/=%s", ws->state, group, escaped);
}

bool pointer_set_locked(const Workspace *ws, const char *group, const char *name, JobId id,
                        GError **error)
{
    g_autofree char *path = pointer_path(ws, group, name);
    g_autofree char *entry = g_strdup_printf("%*" G_GINT64_FORMAT "\n", WIDTH - 1, id);
    g_auto(Fd) fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    if (fd < 0 && directory_make_parent(path, NULL))
        fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
    if (fd < 0 || !fd_write(fd, entry, WIDTH))
        return fail_errno(error, "cannot write %s", path);
    return true;
}

bool pointer_set(const Workspace *ws, const char *group, const char *name, JobId id, GError **error)
{
    g_auto(Fd) lock = store_lock(ws, error);
    return lock >= 0 && pointer_set_locked(ws, group, name, id, error);
}

static JobId entry_id(const char *entry)
{
    g_autofree char *text = g_strndup(entry, WIDTH);
    return job_id_parse(g_strstrip(text));
}

JobId pointer_find(const Workspace *ws, const char *group, const char *name,
                   bool (*accept)(const Workspace *ws, JobId id))
{
    g_autofree char *path = pointer_path(ws, group, name);
    g_auto(Fd) fd = file_open_to_read(path);
    char entry[WIDTH];
    for (off_t at = lseek(fd, 0, SEEK_END) - WIDTH; at >= 0; at -= WIDTH) {
        if (pread(fd, entry, WIDTH, at) != WIDTH)
            break;
        JobId id = entry_id(entry);
        if (accept(ws, id))
            return id;
    }
    return 0;
}

static bool exists(const Workspace *ws, JobId id)
{
    g_autofree char *record = store_job_path(ws, id, "record");
    return file_exists(record);
}

JobId pointer_follow(const Workspace *ws, const char *group, const char *name)
{
    return pointer_find(ws, group, name, exists);
}

static bool advance(const Workspace *ws, const char *group, const char *name, JobId id,
                    GError **error)
{
    if (!name || pointer_follow(ws, group, name) >= id)
        return true;
    return pointer_set_locked(ws, group, name, id, error);
}

bool pointers_add_job_locked(const Workspace *ws, JobId id, const JobRecord *record, GError **error)
{
    if (record->parent)
        return true;
    return advance(ws, "last", "", id, error) && advance(ws, "last", record->place, id, error) &&
           advance(ws, "labels", record->label, id, error);
}

void pointer_remove(const Workspace *ws, const char *group, const char *name)
{
    g_autofree char *path = pointer_path(ws, group, name);
    unlink(path);
}

List *pointers_list(const Workspace *ws, const char *group)
{
    g_autofree char *path = path_join(ws->state, "pointers", group);
    g_autoptr(List) files = directory_list(path, "");
    List *names = list_new();
    FOR_EACH (const char, file, files) {
        if (file[0] != '=')
            continue;
        g_autofree char *name = g_uri_unescape_string(file + 1, NULL);
        if (name && pointer_follow(ws, group, name))
            list_add(names, name);
    }
    return names;
}

static bool compact(const Workspace *ws, const char *path, GHashTable *present, JobId next_id,
                    GError **error)
{
    g_auto(Fd) lock = store_lock(ws, error);
    if (lock < 0)
        return false;
    g_autoptr(GString) entries = file_read(path, FILE_LIMIT, NULL);
    if (!entries) /* another pruning has removed it */
        return true;
    g_autoptr(GString) kept = g_string_new(NULL);
    for (size_t at = 0; at + WIDTH <= entries->len; at += WIDTH) {
        JobId id = entry_id(entries->str + at);
        if (id >= next_id || g_hash_table_contains(present, GSIZE_TO_POINTER(id)))
            g_string_append_len(kept, entries->str + at, WIDTH);
    }
    if (!kept->len)
        return file_remove_tree(path, error);
    return kept->len == entries->len || file_replace(path, kept->str, 0666, error);
}

bool pointers_compact(const Workspace *ws, JobId next_id, GError **error)
{
    g_autofree char *jobs = path_join(ws->state, "jobs");
    g_autoptr(List) ids = directory_list(jobs, "");
    g_autoptr(GHashTable) present = g_hash_table_new(NULL, NULL);
    FOR_EACH (const char, id, ids)
        g_hash_table_add(present, GSIZE_TO_POINTER(job_id_parse(id)));
    g_autoptr(List) files = directory_walk(ws->state, "pointers");
    FOR_EACH (const char, file, files) {
        g_autofree char *path = path_join(ws->state, file);
        if (!compact(ws, path, present, next_id, error))
            return false;
    }
    return true;
}
