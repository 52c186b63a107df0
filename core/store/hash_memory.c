#include "core/store/hash_memory.h"

#include "core/store/cache.h"

void hash_memory_open(const Workspace *ws)
{
    if (!cache_open(ws, NULL))
        return;
    g_autofree char *cache = workspace_cache_dir(ws);
    g_autofree char *path = path_join(cache, "stamps");
    struct stat info;
    bool is_another_users = lstat(path, &info) == 0 && info.st_uid != geteuid();
    if (!is_another_users)
        hash_remember_in(path);
}
