#include "recipes/run/backend.h"

Backend *backend_new(const Workspace *ws, const char *name, const BackendKind *kind, Recipe *recipe)
{
    Backend *backend = g_new(Backend, 1);
    *backend = (Backend){
        .ws = ws,
        .name = g_strdup(name),
        .kind = kind,
        .recipe = recipe,
        .config = config_load(ws, name),
    };
    return backend;
}

void backend_free(Backend *backend)
{
    g_clear_pointer(&backend->recipe, yaml_doc_unref);
    json_decref(backend->config);
    g_free(backend->name);
    g_free(backend);
}

const char *backend_target_in(const Json *config, const Yaml *recipe)
{
    if (json_get_text(config, "target"))
        return json_get_text(config, "target");
    return recipe ? yaml_text(recipe, "merlin.target") : NULL;
}

const char *backend_target(const Backend *backend)
{
    const Yaml *recipe = backend->recipe ? backend->recipe->root : NULL;
    const char *target = backend_target_in(backend->config, recipe);
    return target ? target : backend->kind->target;
}

char *backend_device(const Backend *backend)
{
    return backend->kind->device ? backend->kind->device(backend) : NULL;
}
