#include "targets/merlin/chipyard_root.h"

#include "core/base/json.h"

#define KEY "chipyard_root"

static Json *load(const char *file, GError **error)
{
    g_autofree char *text = file_read_value(file);
    if (!file_exists(file) || streq(text, ""))
        return json_object();
    g_autoptr(Json) config = json_read_file(file, error);
    if (!config)
        return NULL;
    if (json_is_object(config))
        return g_steal_pointer(&config);
    fail(error, EINVAL, "%s must hold a JSON object", file);
    return NULL;
}

char *chipyard_root_saved(const Workspace *ws, GError **error)
{
    g_autofree char *file = path_join(ws->root, CHIPYARD_CONFIG);
    g_autoptr(Json) config = load(file, error);
    if (!config)
        return NULL;
    const char *path = json_get_text(config, KEY);
    if (path && *path)
        return workspace_resolve(ws, ws->root, path, error);
    fail(error, ENOENT,
         "no Chipyard checkout is set; run `merlinfs chipyard set-path PATH`, or "
         "set " CHIPYARD_VARIABLE);
    return NULL;
}

char *chipyard_root_find(const Workspace *ws, GError **error)
{
    g_autofree char *path = workspace_getenv(ws, CHIPYARD_VARIABLE);
    return path ? workspace_resolve(ws, ws->root, path, error) : chipyard_root_saved(ws, error);
}

bool chipyard_root_save(const Workspace *ws, const char *path, GError **error)
{
    if (path && !g_utf8_validate(path, -1, NULL))
        return fail(error, EINVAL, "JSON can only hold a UTF-8 path; set " CHIPYARD_VARIABLE);
    g_autofree char *file = path_join(ws->root, CHIPYARD_CONFIG);
    g_autoptr(Json) config = load(file, error);
    if (!config) {
        g_prefix_error(error, "mend or remove the saved settings first: ");
        return false;
    }
    if (path)
        json_set_text(config, KEY, path);
    else
        json_object_del(config, KEY);
    return json_write_file(file, config, JSON_INDENT(2) | JSON_ENSURE_ASCII, error);
}
