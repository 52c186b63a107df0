#include "core/plan/directories.h"

#include "core/hash/hash.h"

typedef struct {
    char *name; /* of the need */
    int amount;
    off_t byte;
} Directory;

static Fd file = -1;
static GPtrArray *locked; /* of Directory, once the file is open */

static void directory_free(void *data)
{
    Directory *directory = data;
    g_free(directory->name);
    g_free(directory);
}

static bool open_file(const Workspace *ws)
{
    if (file >= 0)
        return true;
    g_autofree char *cache = workspace_cache_dir(ws);
    g_autofree char *path = path_join(cache, "directories.lock");
    if (!file_exists(cache))
        g_mkdir_with_parents(cache, 0700);
    file = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (file < 0) {
        fd_exit_if_exhausted();
        return false;
    }
    locked = g_ptr_array_new_with_free_func(directory_free);
    return true;
}

static Directory *directory_new(const Workspace *ws, const Need *need)
{
    g_autofree char *path = g_canonicalize_filename(need->name + strlen(NEED_DIRECTORY), ws->root);
    Hash hash = hash_text(path);
    Directory *directory = g_new(Directory, 1);
    *directory = (Directory){
        .name = g_strdup(need->name), .amount = need->amount, .byte = hash_lock_byte(&hash)};
    return directory;
}

static bool is_locked(const char *name)
{
    FOR_EACH (const Directory, directory, locked)
        if (streq(directory->name, name))
            return true;
    return false;
}

static int compare_bytes(const void *a, const void *b)
{
    const Directory *one = *(Directory *const *)a, *other = *(Directory *const *)b;
    return (one->byte > other->byte) - (one->byte < other->byte);
}

/* The directories among `needs` that are not locked yet, in the order of their bytes. */
static GPtrArray *list_missing(const Workspace *ws, const Needs *needs)
{
    GPtrArray *missing = g_ptr_array_new_with_free_func(directory_free);
    FOR_EACH (const Need, need, needs)
        if (need_is_directory(need->name) && !is_locked(need->name))
            g_ptr_array_add(missing, directory_new(ws, need));
    g_ptr_array_sort(missing, compare_bytes);
    return missing;
}

const char *directories_lock(const Workspace *ws, const Needs *needs, bool wait)
{
    g_autoptr(GPtrArray) missing = list_missing(ws, needs);
    /* Jobs work without a cache, and then share nothing with other workspaces. */
    if (!missing->len || !open_file(ws))
        return NULL;
    while (missing->len) {
        const Directory *next = missing->pdata[0];
        short type = next->amount == NEED_ALL ? F_WRLCK : F_RDLCK;
        if (!fd_lock(file, type, next->byte, 1, wait) && (errno == EAGAIN || errno == EINTR))
            return needs_find(needs, next->name)->name;
        g_ptr_array_add(locked, g_ptr_array_steal_index(missing, 0));
    }
    return NULL;
}

void directories_keep_only(const Needs *needs)
{
    for (guint i = locked ? locked->len : 0; i--;) {
        const Directory *directory = locked->pdata[i];
        const Need *need = needs_find(needs, directory->name);
        if (need && need->amount == directory->amount)
            continue;
        fd_lock(file, F_UNLCK, directory->byte, 1, false);
        g_ptr_array_remove_index(locked, i);
    }
}

void directories_forget(void)
{
    fd_close(&file);
    g_clear_pointer(&locked, g_ptr_array_unref);
}
