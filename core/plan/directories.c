#include "core/plan/directories.h"

#include "core/hash/hash.h"

#define OFFSET_DIGITS 15

typedef struct {
    const char *name;
    off_t byte;
} Wanted;

static Fd file = -1;
static Json *held; /* by name: [byte, amount] */

static bool open_file(const Workspace *ws)
{
    if (file >= 0)
        return true;
    g_autofree char *cache = workspace_cache_dir(ws);
    g_autofree char *path = path_join(cache, "directories.lock");
    if (!file_exists(cache))
        g_mkdir_with_parents(cache, 0700);
    file = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (file < 0)
        fd_exit_if_exhausted();
    else
        held = json_object();
    return file >= 0;
}

static off_t byte_of(const Workspace *ws, const char *name)
{
    g_autofree char *path = g_canonicalize_filename(name + strlen(NEED_DIRECTORY), ws->root);
    Hash hash = hash_text(path);
    hash.hex[OFFSET_DIGITS] = '\0';
    return g_ascii_strtoll(hash.hex, NULL, 16);
}

static int compare_bytes(const void *a, const void *b)
{
    off_t one = ((const Wanted *)a)->byte, other = ((const Wanted *)b)->byte;
    return (one > other) - (one < other);
}

static GArray *list_missing(const Workspace *ws, Json *needs)
{
    GArray *missing = g_array_new(FALSE, FALSE, sizeof(Wanted));
    const char *name = NULL;
    Json *amount = NULL;
    json_object_foreach (needs, name, amount) {
        if (!g_str_has_prefix(name, NEED_DIRECTORY) || json_object_get(held, name))
            continue;
        Wanted wanted = {.name = name, .byte = byte_of(ws, name)};
        g_array_append_val(missing, wanted);
    }
    g_array_sort(missing, compare_bytes);
    return missing;
}

const char *directories_lock(const Workspace *ws, Json *needs, bool wait)
{
    g_autoptr(GArray) missing = list_missing(ws, needs);
    /* Jobs work without a cache, and then share nothing with other workspaces. */
    if (!missing->len || !open_file(ws))
        return NULL;
    for (guint i = 0; i < missing->len; i++) {
        const Wanted *wanted = &g_array_index(missing, Wanted, i);
        json_int_t amount = json_get_int(needs, wanted->name);
        short type = amount == NEED_ALL ? F_WRLCK : F_RDLCK;
        if (!fd_lock(file, type, wanted->byte, 1, wait) && (errno == EAGAIN || errno == EINTR))
            return wanted->name;
        json_object_set_new(held, wanted->name,
                            json_pack("[II]", (json_int_t)wanted->byte, amount));
    }
    return NULL;
}

void directories_keep_only(const Json *needs)
{
    const char *name = NULL;
    Json *lock = NULL;
    void *next = NULL;
    json_object_foreach_safe (held, next, name, lock) {
        if (json_equal(json_array_get(lock, 1), json_object_get(needs, name)))
            continue;
        fd_lock(file, F_UNLCK, json_integer_value(json_array_get(lock, 0)), 1, false);
        json_object_del(held, name);
    }
}

void directories_forget(void)
{
    fd_close(&file);
    json_decref(g_steal_pointer(&held));
}
