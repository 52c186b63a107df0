#include "recipes/ray/scratch.h"

#include "core/store/cache.h"
#include "core/store/objects.h"
#include "recipes/ray/task.h"

#define TEXT_LIMIT (8 << 20)

char *scratch_expand(const char *scratch, const char *text)
{
    GString *expanded = g_string_new(text);
    g_string_replace(expanded, SCRATCH_MARK, scratch, 0);
    return g_string_free(expanded, FALSE);
}

char *scratch_parent(const Workspace *ws)
{
    g_autofree char *cache = workspace_cache_dir(ws);
    return path_join(cache, "ray");
}

char *scratch_root(const char *batch_directory, const Json *order)
{
    g_autofree char *name = g_path_get_basename(json_get_text(order, "root"));
    return path_join(batch_directory, streq(name, "/") ? "root" : name);
}

static bool lay_out(const char *scratch, const Pieces *pieces, const Json *order, GError **error)
{
    const char *name = NULL;
    Json *value = NULL;
    json_object_foreach (json_object_get(order, "files"), name, value) {
        g_autofree char *path = path_join(scratch, name);
        mode_t mode = json_is_true(json_object_get(value, "program")) ? 0755 : 0644;
        if (!file_exists(path) &&
            !pieces_assemble(pieces, json_get_text(value, "hash"), path, mode, error))
            return false;
    }
    json_object_foreach (json_object_get(order, "directories"), name, value) {
        g_autofree char *path = path_join(scratch, name);
        if (!directory_make(path, error))
            return false;
    }
    json_object_foreach (json_object_get(order, "texts"), name, value) {
        g_autofree char *path = path_join(scratch, name);
        if (!directory_make_parent(path, error))
            return false;
    }
    return true;
}

static bool is_sent_whole(const Json *orders, const char *name)
{
    for (size_t i = 0; i < json_array_size(orders); i++)
        if (json_object_get(json_object_get(json_array_get(orders, i), "directories"), name))
            return true;
    return false;
}

/* Links what `below` of the node's workspace has and the scratch one lacks, but for what jobs
 * write. */
static void borrow(const char *own, const char *scratch, const Json *orders, const char *below)
{
    g_autofree char *directory = path_join(own, below);
    g_autoptr(GDir) listing = g_dir_open(directory, 0, NULL);
    for (const char *entry; listing && (entry = g_dir_read_name(listing));) {
        g_autofree char *name = path_join(below, entry);
        g_autofree char *from = path_join(own, name), *to = path_join(scratch, name);
        if (g_strv_contains(WORDS(".merlinfs", "build/compiled_models"), name) ||
            is_sent_whole(orders, name))
            continue;
        if (symlink(from, to) != 0 && g_file_test(to, G_FILE_TEST_IS_DIR))
            borrow(own, scratch, orders, name);
    }
}

/* The backends' configs and the node's variables. */
static bool borrow_settings(const Workspace *own, const char *scratch, GError **error)
{
    g_autofree char *state = path_join(scratch, ".merlinfs");
    if (!directory_make(state, error))
        return false;
    FOR_EACH_WORD (name, WORDS("settings", "env")) {
        g_autofree char *from = path_join(own->state, name), *to = path_join(state, name);
        if (file_exists(from) && symlink(from, to) != 0)
            return fail_errno(error, "cannot create %s", to);
    }
    return true;
}

bool scratch_fill(const char *scratch, const Workspace *own, const Pieces *pieces,
                  const Json *orders, GError **error)
{
    g_autofree char *build = path_join(scratch, "build");
    if (!directory_make(build, error))
        return false;
    for (size_t i = 0; i < json_array_size(orders); i++)
        if (!lay_out(scratch, pieces, json_array_get(orders, i), error))
            return false;
    if (own)
        borrow(own->root, scratch, orders, "");
    return !own || borrow_settings(own, scratch, error);
}

bool scratch_prepare(const char *scratch, const Json *order, GError **error)
{
    const char *name = NULL;
    Json *value = NULL;
    json_object_foreach (json_object_get(order, "texts"), name, value) {
        g_autofree char *path = path_join(scratch, name);
        g_autofree char *text = scratch_expand(scratch, json_string_value(value));
        g_autoptr(GString) present = file_read(path, TEXT_LIMIT, NULL);
        if (!(present && streq(present->str, text)) &&
            !(file_remove_tree(path, error) && file_create(path, text, strlen(text), 0644, error)))
            return false;
    }
    json_object_foreach (json_object_get(order, "files"), name, value) {
        g_autofree char *path = path_join(scratch, name);
        Hash hash;
        if (!hash_file(path, &hash, error))
            return false;
        if (!streq(hash.hex, json_get_text(value, "hash")))
            return fail(error, ESTALE, "%s changed while its sweep was sent; retry it", name);
    }
    return true;
}

static void adopt(const Workspace *ws, const Pieces *pieces, const Hash *key, const Json *entry)
{
    g_autofree char *objects = objects_open(ws);
    g_autoptr(Json) present = cache_fetch(ws, key, objects);
    const char *name = NULL;
    Json *hash = NULL;
    if (present)
        return;
    json_object_foreach (json_object_get(entry, "files"), name, hash) {
        g_autofree char *path = path_join(objects, json_string_value(hash));
        pieces_assemble(pieces, json_string_value(hash), path, 0444, NULL);
    }
    cache_store(ws, key, entry, objects, NULL); /* which checks the files */
}

void scratch_fill_cache(const Workspace *ws, const Pieces *pieces, const Json *order)
{
    const char *hex = NULL;
    Json *entry = NULL;
    json_object_foreach (json_object_get(order, "cached"), hex, entry) {
        Hash key = hash_from_hex(hex);
        adopt(ws, pieces, &key, entry);
    }
}
