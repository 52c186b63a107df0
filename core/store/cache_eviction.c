/* Keeping the cache to its limit: choose the most recently used entries that fit, and then remove
 * every file that none of them names. */
#include "core/base/text.h"
#include "core/store/cache_files.h"

#define KEPT_SHARE 0.9 /* of the limit, so that eviction is rare */

int64_t cache_size_limit(const Workspace *ws)
{
    g_autofree char *path = cache_path(ws, "limit", NULL);
    g_autofree char *text = file_read_value(path);
    int64_t bytes = 0;
    if (!text || !text_parse_size(text, &bytes, NULL))
        text_parse_size(CACHE_DEFAULT_LIMIT, &bytes, NULL);
    return bytes;
}

typedef struct {
    const char *key;
    int64_t used_at;
} Use;

static int latest_first(const void *a, const void *b)
{
    int64_t one = ((const Use *)a)->used_at;
    int64_t other = ((const Use *)b)->used_at;
    return (one < other) - (one > other);
}

static List *keys_by_last_use(const Workspace *ws)
{
    g_autofree char *entries = cache_path(ws, "entries", NULL);
    g_autoptr(List) keys = directory_list(entries, "");
    g_autoptr(GArray) uses = g_array_new(FALSE, FALSE, sizeof(Use));
    FOR_EACH (const char, key, keys) {
        g_autofree char *path = path_join(entries, key);
        Use use = {.key = key, .used_at = file_time(path)};
        g_array_append_val(uses, use);
    }
    g_array_sort(uses, latest_first);
    List *sorted = list_new();
    for (guint i = 0; i < uses->len; i++)
        list_add(sorted, g_array_index(uses, Use, i).key);
    return sorted;
}

static List *objects_of(const Json *entry)
{
    List *hashes = list_new();
    FOR_EACH_WORD (part, WORDS("files", "sources")) {
        const char *name = NULL;
        Json *hex = NULL;
        json_object_foreach (json_object_get(entry, part), name, hex)
            list_add(hashes, json_string_value(hex));
    }
    list_sort(hashes);
    return hashes;
}

/* Adds the entry, its objects and its directory of sources to `kept` if it fits in `room`. Gives
 * the bytes that this has added. */
static int64_t keep_if_it_fits(const Workspace *ws, const char *key, GHashTable *kept, int64_t room)
{
    g_autoptr(Json) entry = cache_read_entry(ws, key);
    if (!entry)
        return 0;
    g_autofree char *path = cache_path(ws, "entries", key);
    g_autoptr(List) hashes = objects_of(entry);
    int64_t size = file_size_or_zero(path);
    FOR_EACH (const char, hex, hashes) {
        g_autofree char *object = cache_path(ws, "objects", hex);
        if (!g_hash_table_contains(kept, hex))
            size += file_size_or_zero(object);
    }
    if (size > room)
        return 0;
    FOR_EACH (const char, hex, hashes)
        g_hash_table_add(kept, g_strdup(hex));
    g_hash_table_add(kept, g_strdup(key));
    const char *sources = json_get_text(entry, "sources_in");
    if (sources)
        g_hash_table_add(kept, g_strdup(sources));
    return size;
}

/* A link among the sources leads to the private directory of a job, for as long as that exists. */
static bool is_in_use_by_a_job(const char *path)
{
    return g_file_test(path, G_FILE_TEST_IS_SYMLINK) && file_exists(path);
}

static bool remove_others(const Workspace *ws, const char *part, GHashTable *kept, GError **error)
{
    g_autofree char *directory = cache_path(ws, part, NULL);
    g_autoptr(List) names = directory_names(directory);
    FOR_EACH (const char, name, names) {
        g_autofree char *path = path_join(directory, name);
        if (g_hash_table_contains(kept, name) || is_in_use_by_a_job(path))
            continue;
        if (!file_remove_tree(path, error))
            return false;
    }
    return true;
}

bool cache_evict_to(const Workspace *ws, int counts, int64_t bytes, GError **error)
{
    g_autoptr(GHashTable) kept = text_set_new();
    int64_t kept_bytes = 0;
    if (bytes > 0) {
        g_autoptr(List) keys = keys_by_last_use(ws);
        FOR_EACH (const char, key, keys)
            kept_bytes += keep_if_it_fits(ws, key, kept, bytes - kept_bytes);
    }
    cache_add_counts(counts, (CacheCounts){.bytes = kept_bytes - cache_read_counts(counts).bytes});
    return remove_others(ws, "entries", kept, error) && remove_others(ws, "objects", kept, error) &&
           remove_others(ws, "sources", kept, error);
}

bool cache_keep_to_limit(const Workspace *ws, GError **error)
{
    g_auto(Fd) counts = cache_open_file(ws, "counts");
    int64_t limit = cache_size_limit(ws);
    if (cache_read_counts(counts).bytes <= limit || !cache_lock(counts, F_WRLCK, false))
        return true;
    return cache_evict_to(ws, counts, (int64_t)((double)limit * KEPT_SHARE), error);
}
