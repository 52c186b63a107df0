#include "core/store/secrets.h"

#include "core/base/files.h"

#define STATE_NAME "/.merlinfs"

/* The part of a real path that is inside a state directory, or NULL. */
static const char *part_in_state(const Workspace *ws, const char *real)
{
    const char *in_own = path_below(real, ws->state);
    if (in_own)
        return in_own;
    return g_str_has_suffix(real, STATE_NAME) ? "" : strstr(real, STATE_NAME "/");
}

/* Likewise for the cache. */
static const char *part_in_cache(const Workspace *ws, const char *real)
{
    g_autofree char *cache = workspace_cache_dir(ws);
    g_autofree char *real_cache = realpath(cache, NULL);
    return real_cache ? path_below(real, real_cache) : NULL;
}

bool path_is_private_directory(const Workspace *ws, const char *path)
{
    if (g_str_has_suffix(path, STATE_NAME))
        return true;
    g_autofree char *real = realpath(path, NULL);
    return real && (streq(part_in_state(ws, real), "") || streq(part_in_cache(ws, real), ""));
}

bool path_is_artifact(const Workspace *ws, const char *path)
{
    g_autofree char *real = realpath(path, NULL);
    const char *in_state = real ? part_in_state(ws, real) : NULL;
    return in_state && strstr(in_state, "/artifacts");
}

bool path_holds_secrets(const Workspace *ws, const char *path)
{
    g_autofree char *real = realpath(path, NULL);
    if (!real || path_is_artifact(ws, real))
        return false;
    return part_in_state(ws, real) || part_in_cache(ws, real);
}
