#include "recipes/results/namesakes.h"

static guint hash_content(const void *result)
{
    return g_str_hash(((const Digest *)result)->cell[R_MODEL_HASH]);
}

static gboolean same_content(const void *left, const void *right)
{
    const Digest *a = left, *b = right;
    return streq(a->stem, b->stem) && streq(a->cell[R_MODEL_HASH], b->cell[R_MODEL_HASH]);
}

static char *home_of(GHashTable *originals, const Digest *result)
{
    const Digest *original = g_hash_table_lookup(originals, result);
    return g_path_get_dirname((original ? original : result)->cell[R_SOURCE]);
}

void namesakes_separate(GPtrArray *results, GStringChunk *texts)
{
    g_autoptr(GHashTable) originals = g_hash_table_new(hash_content, same_content);
    g_autoptr(GHashTable) homes = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    g_autoptr(GHashTable) shared = g_hash_table_new(g_str_hash, g_str_equal);
    FOR_EACH (Digest, result, results) {
        if (!*result->cell[R_SOURCE] || g_hash_table_contains(originals, result))
            continue;
        if (*result->cell[R_MODEL_HASH])
            g_hash_table_add(originals, result);
        char *home = home_of(originals, result), *other = g_hash_table_lookup(homes, result->stem);
        if (other && !streq(other, home))
            g_hash_table_add(shared, (char *)result->stem);
        g_hash_table_insert(homes, (char *)result->stem, home);
    }
    FOR_EACH (Digest, result, g_hash_table_size(shared) ? results : NULL) {
        if (!*result->cell[R_SOURCE] || !g_hash_table_contains(shared, result->stem))
            continue;
        g_autofree char *home = home_of(originals, result);
        g_autofree char *name = g_strconcat(result->stem, "@", home, NULL);
        result->cell[R_MODEL] = g_string_chunk_insert_const(texts, name);
    }
}
