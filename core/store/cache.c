#include "core/store/cache.h"

#include "core/base/atomic_file.h"
#include "core/plan/step.h"
#include "core/store/cache_files.h"
#include "core/store/objects.h"

#define ENTRY_LIMIT (64 << 20)

void cache_count_hit(const Workspace *ws, const Json *entry)
{
    g_auto(Fd) counts = cache_open_file(ws, "counts");
    cache_add_counts(counts,
                     (CacheCounts){.hits = 1, .saved_ms = json_get_int(entry, "milliseconds")});
}

void cache_count_miss(const Workspace *ws)
{
    g_auto(Fd) counts = cache_open_file(ws, "counts");
    cache_add_counts(counts, (CacheCounts){.misses = 1});
}

static int open_makers_locks(const Workspace *ws)
{
    return cache_open_file(ws, "flights");
}

bool cache_become_maker(const Workspace *ws, const Hash *key, Fd *right)
{
    *right = open_makers_locks(ws);
    if (fd_lock(*right, F_WRLCK, hash_lock_byte(key), 1, false))
        return true;
    return errno != EAGAIN; /* where there are no locks, the work is only done twice */
}

bool cache_is_being_made(const Workspace *ws, const Hash *key)
{
    g_auto(Fd) locks = open_makers_locks(ws);
    return fd_is_locked(locks, hash_lock_byte(key), 1);
}

bool cache_await_maker(const Step *step, const Hash *key, GError **error)
{
    const char *what = "for another job that is making the same files";
    g_auto(Fd) locks = open_makers_locks(step->plan->ws);
    if (!(step->flags & STEP_PARALLEL))
        return step_lock(locks, F_WRLCK, hash_lock_byte(key), what, error);

    /* The wait of a parallel step does not show by itself, as its job goes on running. */
    g_autofree char *fact = g_strconcat("waiting_", step->stage, NULL);
    step_fact(step, fact, what);
    bool ok = step_lock(locks, F_WRLCK, hash_lock_byte(key), what, error);
    step_fact(step, fact, NULL);
    return ok;
}

/* The key counts, so that an entry under another's name is damaged too. */
static Hash checksum(const char *key, const char *body)
{
    g_autofree char *both = g_strconcat(key, body, NULL);
    return hash_text(both);
}

Json *cache_read_entry(const Workspace *ws, const char *key)
{
    g_autofree char *path = cache_path(ws, "entries", key);
    g_autoptr(GString) text = file_read(path, ENTRY_LIMIT, NULL);
    if (!text || text->len <= HASH_DIGITS)
        return NULL;
    const char *body = text->str + HASH_DIGITS;
    Hash expected = checksum(key, body);
    if (strncmp(text->str, expected.hex, HASH_DIGITS) != 0)
        return NULL;
    return json_loads(body, 0, NULL);
}

Json *cache_fetch(const Workspace *ws, const Hash *key, const char *objects)
{
    g_autoptr(Json) entry = cache_read_entry(ws, key->hex);
    if (!entry)
        return NULL;
    g_autofree char *own_objects = cache_path(ws, "objects", NULL);
    const char *name = NULL;
    Json *hex = NULL;
    json_object_foreach (json_object_get(entry, "files"), name, hex) {
        Hash hash = hash_from_hex(json_string_value(hex));
        if (!objects_share(own_objects, objects, &hash, NULL))
            return NULL;
    }
    g_autofree char *path = cache_path(ws, "entries", key->hex);
    utimensat(AT_FDCWD, path, NULL, 0); /* eviction goes by this time */
    return g_steal_pointer(&entry);
}

/* Brings `files` (name: hash) from `objects` into the cache, and adds their size to `*new_bytes`.
 */
static bool take_objects(const Workspace *ws, Json *files, const char *objects, int64_t *new_bytes,
                         GError **error)
{
    g_autofree char *own_objects = cache_path(ws, "objects", NULL);
    if (!directory_make(own_objects, error))
        return false;
    const char *name = NULL;
    Json *hex = NULL;
    json_object_foreach (files, name, hex) {
        Hash hash = hash_from_hex(json_string_value(hex));
        g_autofree char *object = path_join(own_objects, hash.hex);
        bool is_new = !file_exists(object);
        if (!objects_share(objects, own_objects, &hash, error))
            return false;
        if (is_new)
            *new_bytes += file_size_or_zero(object);
    }
    return true;
}

static bool write_entry(const Workspace *ws, const Hash *key, const Json *entry, int64_t *new_bytes,
                        GError **error)
{
    g_autofree char *path = cache_path(ws, "entries", key->hex);
    g_autoptr(GString) text = g_string_new(NULL);
    json_append(text, entry, JSON_COMPACT);
    Hash sum = checksum(key->hex, text->str);
    g_string_prepend(text, sum.hex);
    *new_bytes += (int64_t)text->len - file_size_or_zero(path);
    return atomic_file_put(path, text, 0600, ATOMIC_UNSYNCED, error);
}

int cache_begin_store(const Workspace *ws, GError **error)
{
    return cache_lock_in_step(ws, F_RDLCK, error);
}

bool cache_finish_store(const Workspace *ws, Fd *lock, const Hash *key, const Json *entry,
                        const char *objects, GError **error)
{
    int64_t new_bytes = 0;
    bool ok = take_objects(ws, json_object_get(entry, "files"), objects, &new_bytes, error) &&
              write_entry(ws, key, entry, &new_bytes, error);
    cache_add_counts(*lock, (CacheCounts){.bytes = new_bytes});
    fd_close(lock);
    return ok && cache_keep_to_limit(ws, error);
}

bool cache_store(const Workspace *ws, const Hash *key, const Json *entry, const char *objects,
                 GError **error)
{
    g_autofree char *own_objects = cache_path(ws, "objects", NULL);
    g_auto(Fd) lock = cache_open_file(ws, "counts");
    if (lock < 0 || !cache_lock(lock, F_RDLCK, false))
        return fail_errno(error, "cannot use %s", own_objects);
    return cache_finish_store(ws, &lock, key, entry, objects, error);
}

char *cache_link_sources(const Workspace *ws, const char *directory)
{
    g_autofree char *path = cache_path(ws, "sources", strrchr(directory, '/') + 1);
    if (!directory_make_parent(path, NULL) || symlink(directory, path) != 0)
        return NULL;
    return g_steal_pointer(&path);
}

bool cache_keep_sources(const Workspace *ws, const char *link_path, Json *files,
                        const char *objects, Json *entry, GError **error)
{
    g_auto(Fd) counts = cache_open_file(ws, "counts");
    int64_t new_bytes = 0;
    bool taken = take_objects(ws, files, objects, &new_bytes, error);
    cache_add_counts(counts, (CacheCounts){.bytes = new_bytes});
    if (!taken || !file_remove_tree(link_path, error))
        return false;
    const char *name = NULL;
    Json *hex = NULL;
    json_object_foreach (files, name, hex) {
        Hash hash = hash_from_hex(json_string_value(hex));
        g_autofree char *object = cache_path(ws, "objects", hash.hex);
        g_autofree char *path = path_join(link_path, name);
        if (!directory_make_parent(path, error) || !hash_link_or_copy(object, path, &hash, error))
            return false;
    }
    json_set_value(entry, "sources", files);
    json_set_text(entry, "sources_in", strrchr(link_path, '/') + 1);
    return true;
}

/* A note is an entry without files, so no directory of objects is touched for it. */
char *cache_recall_note(const Workspace *ws, const Hash *key)
{
    g_autoptr(Json) entry = cache_fetch(ws, key, ws->state);
    return g_strdup(json_get_text(entry, "note"));
}

void cache_keep_note(const Workspace *ws, const Hash *key, const char *text)
{
    g_autoptr(Json) entry = json_pack("{ss}", "note", text);
    if (entry) /* a text that is not UTF-8 cannot be kept as it is */
        cache_store(ws, key, entry, ws->state, NULL);
}
