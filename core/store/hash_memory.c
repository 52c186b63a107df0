#include "core/store/hash_memory.h"

#include "core/hash/remembered.h"
#include "core/store/cache.h"

static const Workspace *workspace;

static void open_in_cache(void)
{
    if (!cache_open(workspace, NULL))
        return;
    g_autofree char *cache = workspace_cache_dir(workspace);
    g_autofree char *path = path_join(cache, "stamps");
    struct stat info;
    bool is_another_users = lstat(path, &info) == 0 && info.st_uid != geteuid();
    if (!is_another_users)
        hash_remember_in(path);
}

void hash_memory_open(const Workspace *ws)
{
    workspace = ws;
    hash_remember_later(open_in_cache);
}
