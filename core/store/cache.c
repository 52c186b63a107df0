#include "core/store/cache.h"

#include "core/base/text.h"
#include "core/op/args.h"
#include "core/plan/step.h"
#include "core/store/objects.h"

#include <stdio.h>
#include <sys/mman.h>

#define LAYOUT "v1"
#define ENTRY_LIMIT (64 << 20)
#define DEFAULT_LIMIT "20G"
#define KEPT_SHARE 0.9 /* of the limit, so that eviction is rare */
#define STORE_BYTE 1   /* of the file `counts` */
#define PRIVATE 0700

typedef struct {
    int64_t hits, misses, saved_ms, bytes;
} Counts;

static char *cache_path(const Workspace *ws, const char *part, const char *name)
{
    g_autofree char *directory = workspace_cache_dir(ws);
    return path_join(directory, LAYOUT, part, name);
}

static bool holds_only_the_cache(const char *directory)
{
    g_autoptr(GDir) listing = g_dir_open(directory, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));)
        if (!g_strv_contains(WORDS(LAYOUT, "stamps", "ray", "directories.lock"), name))
            return false;
    return listing != NULL;
}

static bool is_open_to_others(const struct stat *info)
{
    return info->st_uid == geteuid() && info->st_mode & (S_IRWXG | S_IRWXO);
}

/* The user may have named a directory that has other uses. Then only our part of it is closed. */
bool cache_open(const Workspace *ws, GError **error)
{
    g_autofree char *top = workspace_cache_dir(ws);
    g_autofree char *own = path_join(top, LAYOUT);
    struct stat info;
    if (g_mkdir_with_parents(own, PRIVATE) != 0 || stat(own, &info) != 0)
        return fail_errno(error, "cannot create %s", own);
    if (info.st_uid != geteuid())
        return fail(error, EPERM, "%s is another user's; set MERLINFS_CACHE to one of your own",
                    own);
    if (is_open_to_others(&info) && chmod(own, PRIVATE) != 0)
        return fail_errno(error, "cannot make %s private", own);
    if (stat(top, &info) == 0 && is_open_to_others(&info) && !(info.st_mode & S_ISVTX) &&
        holds_only_the_cache(top))
        chmod(top, PRIVATE);
    return true;
}

static int open_part(const Workspace *ws, const char *part)
{
    g_autofree char *path = cache_path(ws, part, NULL);
    return cache_open(ws, NULL) ? open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600) : -1;
}

static Counts read_counts(int fd)
{
    Counts counts;
    return pread(fd, &counts, sizeof counts, 0) == sizeof counts ? counts : (Counts){0};
}

/* Without a lock, which a stopped process could hold for ever. */
static void add_counts(int fd, Counts more)
{
    if (posix_fallocate(fd, 0, sizeof(Counts)) != 0)
        return;
    Counts *counts = mmap(NULL, sizeof *counts, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (counts == MAP_FAILED)
        return;
    __atomic_add_fetch(&counts->hits, more.hits, __ATOMIC_RELAXED);
    __atomic_add_fetch(&counts->misses, more.misses, __ATOMIC_RELAXED);
    __atomic_add_fetch(&counts->saved_ms, more.saved_ms, __ATOMIC_RELAXED);
    __atomic_add_fetch(&counts->bytes, more.bytes, __ATOMIC_RELAXED);
    munmap(counts, sizeof *counts);
}

void cache_count(const Workspace *ws, const Json *entry)
{
    g_auto(Fd) fd = open_part(ws, "counts");
    add_counts(fd, (Counts){entry != NULL, entry == NULL, json_get_int(entry, "milliseconds"), 0});
}

/* The maker of an entry locks this byte of the file `flights`. */
static off_t maker_byte(const Hash *key)
{
    g_autofree char *prefix = g_strndup(key->hex, 15);
    return (off_t)g_ascii_strtoll(prefix, NULL, 16);
}

bool cache_become_maker(const Workspace *ws, const Hash *key, Fd *right)
{
    *right = open_part(ws, "flights");
    if (fd_lock(*right, F_WRLCK, maker_byte(key), 1, false))
        return true;
    return errno != EAGAIN; /* without locks, the work is only done twice */
}

bool cache_is_being_made(const Workspace *ws, const Hash *key)
{
    g_auto(Fd) flights = open_part(ws, "flights");
    return fd_is_locked(flights, maker_byte(key), 1);
}

/* The wait of a parallel step does not show by itself, as its job goes on running. */
bool cache_await_maker(const Step *step, const Hash *key, GError **error)
{
    const char *what = "for another job that is making the same files";
    g_autofree char *fact =
        step->flags & STEP_PARALLEL ? g_strconcat("waiting_", step->stage, NULL) : NULL;
    g_auto(Fd) flights = open_part(step->plan->ws, "flights");
    if (fact)
        step_fact(step, fact, what);
    bool ok = step_lock(flights, F_WRLCK, maker_byte(key), what, error);
    if (fact)
        step_fact(step, fact, NULL);
    return ok;
}

static Hash checksum(const char *key, const char *body)
{
    g_autofree char *both = g_strconcat(key, body, NULL);
    return hash_text(both);
}

static Json *read_entry(const char *path, const char *key)
{
    g_autoptr(GString) text = file_read(path, ENTRY_LIMIT, NULL);
    const char *body = text && text->len > 64 ? text->str + 64 : NULL;
    Hash expected = checksum(key, body ? body : "");
    return body && strncmp(text->str, expected.hex, 64) == 0 ? json_loads(body, 0, NULL) : NULL;
}

static bool share_files(Json *files, const char *from, const char *to, int64_t *new_bytes,
                        GError **error)
{
    const char *name = NULL;
    Json *hex = NULL;
    json_object_foreach (files, name, hex) {
        Hash hash = hash_from_hex(json_string_value(hex));
        g_autofree char *object = new_bytes ? path_join(to, hash.hex) : NULL;
        bool is_new = object && !file_exists(object);
        struct stat info;
        if (!objects_share(from, to, &hash, error))
            return false;
        if (is_new && stat(object, &info) == 0)
            *new_bytes += info.st_size;
    }
    return true;
}

Json *cache_fetch(const Workspace *ws, const Hash *key, const char *objects)
{
    g_autofree char *path = cache_path(ws, "entries", key->hex);
    g_autofree char *own_objects = cache_path(ws, "objects", NULL);
    g_autoptr(Json) entry = read_entry(path, key->hex);
    if (!entry || !share_files(json_object_get(entry, "files"), own_objects, objects, NULL, NULL))
        return NULL;
    utimensat(AT_FDCWD, path, NULL, 0); /* the order of eviction */
    return g_steal_pointer(&entry);
}

static int64_t size_limit(const Workspace *ws)
{
    g_autofree char *path = cache_path(ws, "limit", NULL);
    g_autofree char *text = file_read_value(path);
    int64_t bytes = 0;
    if (!text || !text_parse_size(text, &bytes, NULL))
        text_parse_size(DEFAULT_LIMIT, &bytes, NULL);
    return bytes;
}

static int64_t file_size(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 ? info.st_size : 0;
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

/* Adds the entry, its objects and its directory of sources to `kept` if it fits in `*room`. */
static void keep_if_it_fits(const Workspace *ws, const char *key, GHashTable *kept, int64_t *room)
{
    g_autofree char *path = cache_path(ws, "entries", key);
    g_autoptr(Json) entry = read_entry(path, key);
    g_autoptr(List) hashes = objects_of(entry);
    int64_t size = file_size(path);
    FOR_EACH (const char, hex, hashes) {
        g_autofree char *object = cache_path(ws, "objects", hex);
        if (!g_hash_table_contains(kept, hex))
            size += file_size(object);
    }
    if (!entry || size > *room)
        return;
    FOR_EACH (const char, hex, hashes)
        g_hash_table_add(kept, g_strdup(hex));
    FOR_EACH_WORD (name, WORDS(key, json_get_text(entry, "sources_in")))
        g_hash_table_add(kept, g_strdup(name));
    *room -= size;
}

/* A link that leads somewhere is still a job's. */
static bool remove_others(const Workspace *ws, const char *part, GHashTable *kept, GError **error)
{
    g_autofree char *directory = cache_path(ws, part, NULL);
    g_autoptr(GDir) listing = g_dir_open(directory, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        g_autofree char *path = path_join(directory, name);
        if (g_hash_table_contains(kept, name) ||
            (g_file_test(path, G_FILE_TEST_IS_SYMLINK) && file_exists(path)))
            continue;
        if (!file_remove_tree(path, error))
            return false;
    }
    return true;
}

/* Keeps the most recently used entries that fit. STORE_BYTE of `counts` must be held alone. */
static bool evict_to(const Workspace *ws, int counts, int64_t bytes, GError **error)
{
    g_autofree char *entries = cache_path(ws, "entries", NULL);
    g_autoptr(List) keys = bytes ? directory_list(entries, "") : NULL;
    g_autoptr(List) by_age = list_new();
    FOR_EACH (const char, key, keys) {
        g_autofree char *path = path_join(entries, key);
        list_addf(by_age, "%" G_GINT64_FORMAT " %s", G_MAXINT64 - file_time(path), key);
    }
    list_sort(by_age);
    g_autoptr(GHashTable) kept = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    int64_t room = bytes;
    FOR_EACH (const char, item, by_age)
        keep_if_it_fits(ws, strchr(item, ' ') + 1, kept, &room);
    add_counts(counts, (Counts){.bytes = bytes - room - read_counts(counts).bytes});
    FOR_EACH_WORD (part, WORDS("entries", "objects", "sources"))
        if (!remove_others(ws, part, kept, error))
            return false;
    return true;
}

bool cache_keep_to_limit(const Workspace *ws, GError **error)
{
    g_auto(Fd) counts = open_part(ws, "counts");
    int64_t limit = size_limit(ws);
    if (read_counts(counts).bytes <= limit || !fd_lock(counts, F_WRLCK, STORE_BYTE, 1, false))
        return true;
    return evict_to(ws, counts, (int64_t)((double)limit * KEPT_SHARE), error);
}

static int lock_in_step(const Workspace *ws, short type, GError **error)
{
    if (!cache_open(ws, error))
        return -1;
    g_auto(Fd) counts = open_part(ws, "counts");
    if (counts < 0) {
        error_set_errno(error, "cannot lock the cache");
        return -1;
    }
    if (!step_lock(counts, type, STORE_BYTE, "for another process that is writing the cache",
                   error))
        return -1;
    return g_steal_fd(&counts);
}

int cache_hold_off_eviction(const Workspace *ws, GError **error)
{
    return lock_in_step(ws, F_RDLCK, error);
}

static bool write_entry(const Workspace *ws, const Hash *key, const Json *entry, int64_t *new_bytes,
                        GError **error)
{
    g_autofree char *path = cache_path(ws, "entries", key->hex);
    g_autofree char *temporary = g_strdup_printf("%s.%d", path, getpid());
    g_autoptr(GString) text = g_string_new(NULL);
    json_append(text, entry, JSON_COMPACT);
    Hash sum = checksum(key->hex, text->str);
    g_string_prepend(text, sum.hex);
    *new_bytes += (int64_t)text->len - file_size(path);
    return directory_make_parent(path, error) &&
           file_create(temporary, text->str, text->len, 0600, error) &&
           (rename(temporary, path) == 0 || fail_errno(error, "cannot create %s", path));
}

bool cache_store(const Workspace *ws, const Hash *key, const Json *entry, const char *objects,
                 GError **error)
{
    g_autofree char *own_objects = cache_path(ws, "objects", NULL);
    g_auto(Fd) counts = open_part(ws, "counts");
    if (counts < 0 || !fd_lock(counts, F_RDLCK, STORE_BYTE, 1, false))
        return fail_errno(error, "cannot use %s", own_objects);
    int64_t new_bytes = 0;
    bool ok =
        directory_make(own_objects, error) &&
        share_files(json_object_get(entry, "files"), objects, own_objects, &new_bytes, error) &&
        write_entry(ws, key, entry, &new_bytes, error);
    add_counts(counts, (Counts){.bytes = new_bytes});
    fd_close(&counts);
    return ok && cache_keep_to_limit(ws, error);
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
    g_autofree char *own_objects = cache_path(ws, "objects", NULL);
    g_auto(Fd) counts = open_part(ws, "counts");
    int64_t new_bytes = 0;
    bool shared = directory_make(own_objects, error) &&
                  share_files(files, objects, own_objects, &new_bytes, error);
    add_counts(counts, (Counts){.bytes = new_bytes});
    if (!shared || !file_remove_tree(link_path, error))
        return false;
    const char *name = NULL;
    Json *hex = NULL;
    json_object_foreach (files, name, hex) {
        Hash hash = hash_from_hex(json_string_value(hex));
        g_autofree char *object = path_join(own_objects, hash.hex);
        g_autofree char *path = path_join(link_path, name);
        if (!directory_make_parent(path, error))
            return false;
        if (!hash_link(object, path, &hash) && !file_copy(object, path, 0444, error))
            return false;
    }
    json_object_set(entry, "sources", files);
    json_set_text(entry, "sources_in", strrchr(link_path, '/') + 1);
    return true;
}

char *cache_recall_note(const Workspace *ws, const Hash *key)
{
    g_autoptr(Json) entry = cache_fetch(ws, key, ws->state);
    return g_strdup(json_get_text(entry, "note"));
}

void cache_keep_note(const Workspace *ws, const Hash *key, const char *text)
{
    g_autoptr(Json) entry = json_pack("{ss}", "note", text);
    if (entry)
        cache_store(ws, key, entry, ws->state, NULL);
}

static bool show_status(const Args *args, GString *out, GError **error)
{
    g_autofree char *directory = workspace_cache_dir(args->ws);
    g_autofree char *path = cache_path(args->ws, "counts", NULL);
    g_auto(Fd) fd = open(path, O_RDONLY | O_CLOEXEC);
    Counts counts = read_counts(fd);
    text_pair(out, "directory", directory);
    text_pairf(out, "size_bytes", "%" G_GINT64_FORMAT, counts.bytes);
    text_pairf(out, "limit_bytes", "%" G_GINT64_FORMAT, size_limit(args->ws));
    text_pairf(out, "hits", "%" G_GINT64_FORMAT, counts.hits);
    text_pairf(out, "misses", "%" G_GINT64_FORMAT, counts.misses);
    text_pairf(out, "time_saved_s", "%.1f", (double)counts.saved_ms / 1000);
    return true;
}

static bool clear(Step *step, GError **error)
{
    g_auto(Fd) counts = lock_in_step(step->plan->ws, F_WRLCK, error);
    return counts >= 0 && evict_to(step->plan->ws, counts, 0, error);
}

static bool plan_clear(Plan *plan, const Args *args, GError **error)
{
    g_autofree char *directory = workspace_cache_dir(args->ws);
    plan_note(plan, "emptying the cache in %s; jobs keep their artifacts", directory);
    plan_call(plan, "clear", clear, NULL);
    return true;
}

static bool show_limit(const Args *args, GString *out, GError **error)
{
    g_autofree char *path = cache_path(args->ws, "limit", NULL);
    g_autofree char *text = file_read_value(path);
    g_string_append_printf(out, "%s\n", text ? text : DEFAULT_LIMIT);
    return true;
}

static bool store_limit(const Args *args, const char *text, GError **error)
{
    g_autofree char *value = text_clean_line(text);
    g_autofree char *path = cache_path(args->ws, "limit", NULL);
    g_auto(Fd) counts = open_part(args->ws, "counts");
    int64_t bytes = 0;
    bool by_default = !*value || g_ascii_strcasecmp(value, "default") == 0;
    if (*value > '0' && strlen(value) < 6 && !value[strspn(value, G_CSET_DIGITS)])
        return fail_syntax(error, "%s bytes would empty the cache; give a unit, as in %sG", value,
                           value);
    if (!(by_default
              ? file_remove_tree(path, error)
              : text_parse_size(value, &bytes, error) && file_replace(path, value, 0600, error)))
        return false;
    if (read_counts(counts).bytes <= size_limit(args->ws))
        return true;
    if (!fd_lock(counts, F_WRLCK, STORE_BYTE, 1, true))
        return fail_errno(error, "cannot lock the cache");
    return evict_to(args->ws, counts, size_limit(args->ws), error);
}

static bool answer_limit(const Args *args, GString *out, GError **error)
{
    return (!arg_given(args, "size") || store_limit(args, arg_text(args, "size"), error)) &&
           show_limit(args, out, error);
}

static List *limit_sources(const Args *args)
{
    g_autofree char *directory = cache_path(args->ws, NULL, NULL);
    return list_of(WORDS(directory));
}

static const Option limit_options[] = {
    {"size", OPTION_TEXT, POSITIONAL, "SIZE", "such as 500M or 20G, or `default`"}, {0}};

const Subject cache_subject = {
    .operations =
        (const Operation[]){
            {"cache status", "Show the cache's size, its hits and the time it has saved",
             "cache/status", .answer = show_status},
            {"cache clear", "Empty the cache", "cache/clear", OP_TOUCH | OP_MAKES_ROOM,
             .plan = plan_clear},
            {"cache limit",
             "Show or set the cache's size limit",
             NULL,
             OP_ACTS,
             {limit_options},
             .answer = answer_limit},
            {0},
        },
    .views =
        (const View[]){
            {"cache", "The compile cache, shared by your workspaces"},
            {"cache/limit",
             "The size past which the least recently used entries go: 500M, 20G or `default`",
             show_limit, .store = store_limit, .sources = limit_sources},
            {0},
        },
};
