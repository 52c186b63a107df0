#include "core/store/delivery.h"

#include "core/store/objects.h"
#include "core/store/outdir.h"
#include "core/store/ownership.h"

/* What is at an output's path. */
typedef struct {
    bool exists;
    struct stat info; /* from before it was read */
    Hash content;     /* through a link too; empty if it has none */
    Owner owner;
} Found;

/* An output that is ready to be moved to its name. */
typedef struct {
    const char *name;
    Hash content;
    char *draft;
    struct stat info;
} Copy;

typedef struct {
    const Plan *plan;
    const Delivery *delivery;
    Outdir outdir;
    GPtrArray *copies;
    List *leaving;       /* the names to move away */
    List *stale_dumps;   /* ours, which nothing replaces */
    List *foreign_dumps; /* which stay */
} Work;

static void copy_free(void *data)
{
    Copy *copy = data;
    g_free(copy->draft);
    g_free(copy);
}

static OutputFile output_file(const Plan *plan, const Delivery *delivery, const char *name)
{
    return (OutputFile){.ws = plan->ws, .directory = delivery->directory, .name = name};
}

static Found look_at(const OutputFile *file)
{
    g_autofree char *path = path_join(file->directory, file->name);
    Found found = {0};
    found.exists = lstat(path, &found.info) == 0;
    if (!found.exists || !hash_file(path, &found.content, NULL))
        found.content = (Hash){0};
    else if (S_ISREG(found.info.st_mode))
        found.owner = ownership_of(file, &found.content);
    return found;
}

char *delivery_find_foreign(const Plan *plan, const Delivery *delivery, const char *name)
{
    g_autoptr(List) names = directory_walk(delivery->directory, name);
    FOR_EACH (const char, below, names) {
        OutputFile file = output_file(plan, delivery, below);
        Found found = look_at(&file);
        bool is_equal = streq(found.content.hex, json_get_text(delivery->files, below));
        if (found.exists && found.owner == OWNER_UNKNOWN && !is_equal)
            return path_join(delivery->directory, below);
    }
    return NULL;
}

/* The file or link that is where a directory above `name` should be, or NULL. */
static char *find_obstacle(const char *directory, const char *name)
{
    for (const char *slash = strchr(name, '/'); slash; slash = strchr(slash + 1, '/')) {
        g_autofree char *parent = g_strndup(name, (size_t)(slash - name));
        g_autofree char *path = path_join(directory, parent);
        struct stat info;
        if (lstat(path, &info) == 0 && !S_ISDIR(info.st_mode))
            return g_steal_pointer(&parent);
    }
    return NULL;
}

static bool add_copy(Work *work, const OutputFile *file, const Hash *content, const Hash *replaced,
                     GError **error)
{
    const Delivery *delivery = work->delivery;
    Copy *copy = g_new(Copy, 1);
    *copy = (Copy){.name = file->name,
                   .content = *content,
                   .draft = outdir_draft(&work->outdir, file->name, error)};
    g_ptr_array_add(work->copies, copy);
    if (!copy->draft)
        return false;
    g_autofree char *artifact =
        path_join(delivery->artifacts ? delivery->artifacts : "", file->name);
    g_autofree char *source = artifact_path(work->plan->job, artifact);
    if (!privacy_copy(source, copy->draft, 0666, delivery->readers, error)) {
        g_prefix_error(error, "%s/%s: ", file->directory, file->name);
        return false;
    }
    if (!ownership_note_written(file, copy->draft, content, replaced, error))
        return false;
    hash_seal(copy->draft, content); /* any write now shows in its time */
    if (lstat(copy->draft, &copy->info) != 0)
        return fail_errno(error, "cannot read %s", copy->draft);
    return outdir_vouch(&work->outdir, &copy->info, error);
}

static bool prepare(Work *work, const char *name, const Hash *content, GError **error)
{
    OutputFile file = output_file(work->plan, work->delivery, name);
    g_autofree char *path = path_join(file.directory, name);
    g_autofree char *obstacle = find_obstacle(file.directory, name);
    Found found = obstacle ? (Found){0} : look_at(&file);
    bool is_equal = streq(found.content.hex, content->hex);
    if (is_equal && privacy_is_kept(path, work->delivery->readers))
        return ownership_note_equal(&file, content, error);

    list_add(work->leaving, obstacle ? obstacle : name);
    bool is_ours = found.owner == OWNER_US;
    bool loses_nothing = is_ours || (is_equal && S_ISREG(found.info.st_mode));
    if (loses_nothing && !outdir_vouch(&work->outdir, &found.info, error))
        return false;
    return add_copy(work, &file, content, is_ours ? &found.content : NULL, error);
}

/* Our earlier dumps go, since they would pass for this job's. Other files stay where they are. */
static bool prepare_dump(Work *work, const char *dump, GError **error)
{
    const Delivery *delivery = work->delivery;
    g_autoptr(List) names = directory_walk(delivery->directory, dump);
    FOR_EACH (const char, name, names) {
        if (json_object_get(delivery->files, name))
            continue;
        OutputFile file = output_file(work->plan, delivery, name);
        Found found = look_at(&file);
        if (found.owner == OWNER_US && !outdir_vouch(&work->outdir, &found.info, error))
            return false;
        if (found.owner != OWNER_UNKNOWN)
            list_add(work->stale_dumps, name);
        else if (!streq(name, dump))
            list_add(work->foreign_dumps, name);
    }
    return true;
}

static bool swap(Work *work, GError **error)
{
    list_sort(work->leaving);
    FOR_EACH (const char, name, work->leaving)
        if (!outdir_move_away(&work->outdir, name, error))
            return false;
    FOR_EACH (const Copy, copy, work->copies)
        if (!outdir_put(&work->outdir, copy->draft, copy->name, error))
            return false;
    return true;
}

/* Remembers the hashes of the copies, so that the next job need not read them. */
static void remember_copies(const Work *work)
{
    FOR_EACH (const Copy, copy, work->copies) {
        g_autofree char *path = path_join(work->outdir.path, copy->name);
        struct stat info;
        if (lstat(path, &info) == 0 && outdir_same_file(&info, &copy->info))
            hash_seal(path, &copy->content);
    }
}

static bool prepare_all(Work *work, GError **error)
{
    const char *name = NULL;
    Json *hex = NULL;
    json_object_foreach (work->delivery->files, name, hex) {
        Hash content = hash_from_hex(json_string_value(hex));
        if (!prepare(work, name, &content, error))
            return false;
    }
    FOR_EACH_WORD (dump, work->delivery->dumps)
        if (!prepare_dump(work, dump, error))
            return false;
    list_add_all(work->leaving, list_words(work->stale_dumps));
    return true;
}

static void tidy_up(const Work *work)
{
    remember_copies(work);
    outdir_tell_kept(&work->outdir, work->delivery->directory, work->foreign_dumps);
    FOR_EACH (const char, gone, work->stale_dumps) {
        OutputFile file = output_file(work->plan, work->delivery, gone);
        ownership_forget(&file);
    }
}

bool delivery_make(const Plan *plan, const Delivery *delivery, GError **error)
{
    g_autoptr(GPtrArray) copies = g_ptr_array_new_with_free_func(copy_free);
    g_autoptr(List) leaving = list_new();
    g_autoptr(List) stale_dumps = list_new();
    g_autoptr(List) foreign_dumps = list_new();
    Work work = {.plan = plan,
                 .delivery = delivery,
                 .outdir = {.path = delivery->directory, .job = plan->job},
                 .copies = copies,
                 .leaving = leaving,
                 .stale_dumps = stale_dumps,
                 .foreign_dumps = foreign_dumps};
    bool ok = outdir_take(plan->job, delivery->directory, error) && prepare_all(&work, error) &&
              swap(&work, error) && outdir_settle(plan->job, true, error);
    if (ok)
        tidy_up(&work);
    else
        outdir_settle(plan->job, false, NULL);
    return ok;
}
