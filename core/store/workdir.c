#include "core/store/workdir.h"

#include "core/store/cache.h"
#include "core/store/objects.h"

#include <sys/random.h>

/* No later job gets this name, so an orphaned compiler can write nowhere that matters. GLib's
 * generator would give each fork the same. */
static char *unique_name(void)
{
    uint64_t number = 0;
    G_GNUC_UNUSED int status = getentropy(&number, sizeof number);
    return g_strdup_printf("work-%012" G_GINT64_MODIFIER "x", number >> 16);
}

static bool add_input(Workdir *workdir, const char *named, GError **error)
{
    const Product *product = workdir->product;
    workdir->input_name = g_strdup(path_below(named, product->directory));
    g_autofree char *path = path_join(workdir->real, workdir->input_name);
    if (!directory_make_parent(path, error))
        return false;
    if (product->input != INPUT_IS_ARTIFACT)
        return file_copy(named, path, 0444, error);
    g_autofree char *artifact = artifact_path(workdir->job, workdir->input_name);
    Hash hash;
    if (!hash_file(artifact, &hash, error))
        return false;
    return hash_link_or_copy(artifact, path, &hash, error);
}

Workdir *workdir_new(const Job *job, const Product *product, const char *input, bool for_cache,
                     GError **error)
{
    g_autofree char *name = unique_name();
    g_autoptr(Workdir) workdir = g_new(Workdir, 1);
    *workdir = (Workdir){.product = product, .job = job, .real = job_path(job, name)};
    if (mkdir(workdir->real, 0700) != 0) {
        error_set_errno(error, "cannot create %s", workdir->real);
        return NULL;
    }
    bool has_input = product->input != INPUT_STAYS;
    if (has_input && !add_input(workdir, input, error))
        return NULL;
    if (for_cache && has_input)
        workdir->path = cache_link_sources(job->ws, workdir->real);
    if (!workdir->path)
        workdir->path = g_strdup(workdir->real);
    return g_steal_pointer(&workdir);
}

static bool is_below_any(const char *name, Words tops)
{
    FOR_EACH_WORD (top, tops)
        if (path_below(name, top))
            return true;
    return false;
}

/* `word` is a path, or a flag whose value is one. */
static char *moved_word(const Workdir *workdir, const char *word)
{
    const Product *product = workdir->product;
    const char *equals = word[0] == '-' ? strchr(word, '=') : NULL;
    const char *path = equals ? equals + 1 : word;
    const char *name = path_below(path, product->directory);
    bool moves = name && (streq(name, workdir->input_name) || is_below_any(name, product->outputs));
    if (!moves)
        return g_strdup(word);
    return g_strdup_printf("%.*s%s/%s", (int)(path - word), word, workdir->path, name);
}

List *workdir_command(const Workdir *workdir, Words argv)
{
    List *command = list_of(WORDS(argv[0]));
    FOR_EACH_WORD (word, argv + 1)
        g_ptr_array_add(command, moved_word(workdir, word));
    return command;
}

bool workdir_move_to_cache(Workdir *workdir, Json *entry, GError **error)
{
    if (!workdir->input_name)
        return true;
    if (streq(workdir->path, workdir->real))
        return fail(error, EIO, "the cache cannot be written");
    g_autofree char *input = path_join(workdir->real, workdir->input_name);
    g_autofree char *objects = objects_directory(workdir->job->ws);
    Hash hash;
    if (!objects_add(objects, input, &hash, error))
        return false;
    g_autoptr(Json) named = json_object();
    json_set_text(named, workdir->input_name, hash.hex);
    const char *name = NULL;
    Json *hex = NULL;
    json_object_foreach (json_object_get(entry, "files"), name, hex)
        if (is_below_any(name, workdir->product->named))
            json_object_set(named, name, hex);
    workdir->is_in_cache =
        cache_keep_sources(workdir->job->ws, workdir->path, named, objects, entry, error);
    return workdir->is_in_cache;
}

/* Leaves only the files whose paths the product may hold. */
static void remove_unnamed(const Workdir *workdir)
{
    g_autoptr(List) names = directory_names(workdir->real);
    FOR_EACH (const char, name, names) {
        g_autofree char *path = path_join(workdir->real, name);
        bool has_input = workdir->input_name && path_below(workdir->input_name, name);
        if (!has_input && !is_below_any(name, workdir->product->named))
            file_remove_tree(path, NULL);
    }
    rmdir(workdir->real);
}

void workdir_free(Workdir *workdir)
{
    if (workdir->is_in_cache)
        file_remove_tree(workdir->real, NULL);
    else
        remove_unnamed(workdir);
    g_free(workdir->real);
    g_free(workdir->path);
    g_free(workdir->input_name);
    g_free(workdir);
}
