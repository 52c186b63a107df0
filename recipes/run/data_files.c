#include "recipes/run/data_files.h"

#include "core/base/walk.h"
#include "core/store/secrets.h"

typedef struct {
    const Workspace *ws;
    DataFiles *data;
    GError **error;
} Gathering;

static bool check_readable(const WalkEntry *entry, GError **error)
{
    if (entry->kind == WALK_FILE || entry->kind == WALK_DIRECTORY)
        return true;
    if (entry->kind == WALK_OTHER)
        return fail(error, EINVAL, "%s is not a regular file; leave it out of --file", entry->path);
    int cause = entry->kind == WALK_LOOP ? ELOOP : entry->cause;
    return fail(error, cause, "cannot read %s: %s", entry->path, g_strerror(cause));
}

static WalkAction visit(const WalkEntry *entry, void *context)
{
    const Gathering *gathering = context;
    const DataFiles *data = gathering->data;
    if (entry->kind == WALK_DIRECTORY && path_is_private_directory(gathering->ws, entry->path))
        return WALK_SKIP;
    if (!check_readable(entry, gathering->error))
        return WALK_STOP;
    if (entry->kind == WALK_FILE)
        list_add(data->files, entry->name);
    bool is_too_large = data->files->len + data->empty_directories->len > MOST_DATA_FILES;
    return is_too_large ? WALK_STOP : WALK_CONTINUE;
}

static void leave(const WalkEntry *directory, void *context)
{
    const Gathering *gathering = context;
    if (directory->is_empty)
        list_add(gathering->data->empty_directories, directory->name);
}

DataFiles *data_files_gather(const Workspace *ws, const char *path, GError **error)
{
    g_autoptr(DataFiles) data = g_new(DataFiles, 1);
    *data = (DataFiles){
        .base = g_path_get_dirname(path),
        .files = list_new(),
        .empty_directories = list_new(),
    };
    g_autofree char *top = g_path_get_basename(path);
    Gathering gathering = {.ws = ws, .data = data, .error = error};
    Walk walk = {.visit = visit, .leave = leave, .data = &gathering, .links = FOLLOW_ALL_LINKS};
    bool is_whole = walk_tree(data->base, top, &walk);
    if (data->files->len + data->empty_directories->len > MOST_DATA_FILES) {
        fail(error, E2BIG, "%s has more than %d files; name those that the program needs", path,
             MOST_DATA_FILES);
        return NULL;
    }
    return is_whole ? g_steal_pointer(&data) : NULL;
}

void data_files_free(DataFiles *data)
{
    g_free(data->base);
    g_ptr_array_unref(data->files);
    g_ptr_array_unref(data->empty_directories);
    g_free(data);
}
