#include "core/store/secrets.h"

#include "core/base/files.h"

/* The part of a real path that is inside a state directory, or NULL. */
static const char *part_in_state(const Workspace *ws, const char *real)
{
    const char *in_own = path_below(real, ws->state);
    if (in_own)
        return in_own;
    return g_str_has_suffix(real, "/.merlinfs") ? "" : strstr(real, "/.merlinfs/");
}

bool path_holds_secrets(const Workspace *ws, const char *path)
{
    g_autofree char *real = realpath(path, NULL);
    if (!real)
        return false;
    const char *in_state = part_in_state(ws, real);
    if (in_state)
        return !strstr(in_state, "/artifacts");
    /* The copies that another machine has sent for this job are kept in the cache. */
    g_autofree char *copied_root = workspace_getenv(ws, COPIED_ROOT_VARIABLE);
    if (copied_root && path_below(real, copied_root))
        return false;
    g_autofree char *cache = workspace_cache_dir(ws);
    g_autofree char *real_cache = realpath(cache, NULL);
    return real_cache && path_below(real, real_cache);
}
