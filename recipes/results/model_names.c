#include "recipes/results/model_names.h"

static guint hash_source(const void *digest)
{
    return g_str_hash(((const Digest *)digest)->cell[CELL_MODEL_HASH]);
}

static gboolean same_source(const void *left, const void *right)
{
    const Digest *a = left, *b = right;
    return streq(a->stem, b->stem) && streq(a->cell[CELL_MODEL_HASH], b->cell[CELL_MODEL_HASH]);
}

static bool is_named_after_source(const Digest *digest)
{
    return *digest->cell[CELL_SOURCE] && !digest->has_given_name;
}

static char *original_directory(GHashTable *first_runs, const Digest *digest)
{
    const Digest *first = g_hash_table_lookup(first_runs, digest);
    return g_path_get_dirname((first ? first : digest)->cell[CELL_SOURCE]);
}

/* Also adds the first run of each source to `first_runs`. */
static GHashTable *find_ambiguous_names(const GPtrArray *digests, GHashTable *first_runs)
{
    GHashTable *ambiguous = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) directories =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    FOR_EACH (Digest, digest, digests) {
        if (!is_named_after_source(digest) || g_hash_table_contains(first_runs, digest))
            continue;
        if (*digest->cell[CELL_MODEL_HASH])
            g_hash_table_add(first_runs, digest);
        char *directory = original_directory(first_runs, digest);
        const char *earlier = g_hash_table_lookup(directories, digest->stem);
        if (earlier && !streq(earlier, directory))
            g_hash_table_add(ambiguous, (char *)digest->stem);
        g_hash_table_insert(directories, (char *)digest->stem, directory);
    }
    return ambiguous;
}

void model_names_qualify(GPtrArray *digests, GStringChunk *texts)
{
    g_autoptr(GHashTable) first_runs = g_hash_table_new(hash_source, same_source);
    g_autoptr(GHashTable) ambiguous = find_ambiguous_names(digests, first_runs);
    if (!g_hash_table_size(ambiguous))
        return;
    FOR_EACH (Digest, digest, digests) {
        if (!is_named_after_source(digest) || !g_hash_table_contains(ambiguous, digest->stem))
            continue;
        g_autofree char *directory = original_directory(first_runs, digest);
        g_autofree char *name = g_strconcat(digest->stem, "@", directory, NULL);
        digest->cell[CELL_MODEL] = g_string_chunk_insert_const(texts, name);
    }
}
