#include "recipes/run/backend.h"

#include "core/base/text.h"
#include "core/commands/jobs.h"
#include "core/plan/device.h"
#include "recipes/backends/board/board.h"
#include "recipes/backends/host.h"
#include "recipes/backends/qemu.h"
#include "recipes/chipyard/run/route.h"
#include "recipes/run/run.h"

static const BackendKind *const kinds[] = {
    &host_kind, &board_kind, &qemu_kind, &chipyard_kind, NULL,
};

static const BackendKind *find_kind(const char *name, const char *mode)
{
    for (const BackendKind *const *kind = kinds; *kind; kind++)
        if (mode ? (*kind)->modes && g_strv_contains((*kind)->modes, mode)
                 : streq((*kind)->name, name))
            return *kind;
    return NULL;
}

static List *list_names(const Workspace *ws)
{
    List *names = catalog_list(&recipe_catalog, ws);
    for (const BackendKind *const *kind = kinds; *kind; kind++)
        list_add_all(names, WORDS((*kind)->name));
    list_sort(names);
    return names;
}

static bool load(Backend *backend, GError **error)
{
    if ((backend->kind = find_kind(backend->name, NULL)))
        return true;
    if (!catalog_has(&recipe_catalog, backend->ws, backend->name)) {
        g_autoptr(List) names = list_names(backend->ws);
        return fail_unknown(error, "backend", backend->name, list_words(names));
    }
    if (!(backend->recipe = recipe_load(backend->ws, backend->name, error)))
        return false;
    return (backend->kind = find_kind(NULL, recipe_mode(backend->recipe))) ||
           fail(error, ENOTSUP,
                "this merlinfs cannot run anything on %s, whose mode is %s; it can compile for it",
                backend->name, recipe_mode(backend->recipe));
}

Backend *backend_open(const Workspace *ws, const char *name, GError **error)
{
    g_autoptr(Backend) backend = g_memdup2(&(Backend){ws, g_strdup(name)}, sizeof(Backend));
    if (!load(backend, error))
        return NULL;
    backend->config = config_load(ws, name);
    return g_steal_pointer(&backend);
}

void backend_free(Backend *backend)
{
    g_clear_pointer(&backend->recipe, yaml_doc_unref);
    json_decref(backend->config);
    g_free(backend->name);
    g_free(backend);
}

const char *backend_target(const Backend *backend)
{
    const char *set = json_get_text(backend->config, "target");
    const char *of_recipe =
        backend->recipe ? yaml_text(backend->recipe->root, "merlin.target") : NULL;
    return set ? set : of_recipe ? of_recipe : backend->kind->target;
}

static Backend *the_backend(const Args *args, GError **error)
{
    return backend_open(args->ws, arg_text(args, "backend"), error);
}

static char *the_device(const Args *args, GError **error)
{
    g_autoptr(Backend) backend = the_backend(args, error);
    char *device = backend ? backend->kind->device(backend) : NULL;
    if (backend && !device)
        fail(error, ENODEV, "%s has no device to lease; see its status", backend->name);
    return device;
}

static bool show_status(const Args *args, GString *out, GError **error)
{
    g_autoptr(Backend) backend = the_backend(args, error);
    if (!backend)
        return false;
    g_autofree char *device = backend->kind->device(backend);
    g_autofree char *place = path_join("backends", backend->name);
    text_pair(out, "backend", backend->name);
    text_pair(out, "target", backend_target(backend));
    if (backend->kind->show)
        backend->kind->show(backend, out);
    if (device)
        device_show(args->ws, device, out);
    if (!jobs_show_last(args->ws, place, out))
        text_pair(out, "state", "idle");
    return true;
}

static bool show_lease(const Args *args, GString *out, GError **error)
{
    g_autofree char *device = the_device(args, NULL);
    if (device)
        device_show_lease(args->ws, device, out);
    else
        g_string_append(out, "none\n");
    return true;
}

static bool store_lease(const Args *args, const char *text, GError **error)
{
    g_autofree char *device = the_device(args, error);
    return device && device_store_lease(args->ws, device, text, error);
}

static bool answer_lease(const Args *args, GString *out, GError **error)
{
    g_autofree char *note = g_strjoinv(" ", (char **)arg_words(args, "note"));
    g_autoptr(GString) text = g_string_new(NULL);
    text_pair(text, "owner", arg_text(args, "owner"));
    text_pair(text, "expires", arg_text(args, "for"));
    g_string_append(text, arg_flag(args, "release") ? "none" : note);
    g_autoptr(Backend) backend = the_backend(args, error);
    return backend && (!text->len || store_lease(args, text->str, error)) &&
           show_lease(args, out, error);
}

static bool show_config(const Args *args, GString *out, GError **error)
{
    g_autoptr(Backend) backend = the_backend(args, error);
    if (backend)
        config_show(backend->config, backend->kind->keys, out);
    return backend != NULL;
}

static bool store_config(const Args *args, const char *text, GError **error)
{
    g_autoptr(Backend) backend = the_backend(args, error);
    return backend && config_store(args, backend->name, backend->kind->keys, text, error);
}

static bool answer_config(const Args *args, GString *out, GError **error)
{
    g_autoptr(Backend) backend = the_backend(args, error);
    Words words = arg_words(args, "settings");
    return backend &&
           (!*words || config_change(args, backend->name, backend->kind->keys, words, error)) &&
           show_config(args, out, error);
}

static const Backend *backend_for_plan(Plan *plan, GError **error)
{
    return plan_own(plan, the_backend(plan->args, error), (GDestroyNotify)backend_free);
}

static bool plan_backend_check(Plan *plan, const Args *args, GError **error)
{
    const Backend *backend = backend_for_plan(plan, error);
    return backend && backend->kind->plan_check(plan, backend, error);
}

static bool plan_run(Plan *plan, const Args *args, GError **error)
{
    const Backend *backend = backend_for_plan(plan, error);
    if (!backend || backend->kind->plan_request)
        return backend && backend->kind->plan_request(plan, args, error);
    const Option *const tables[] = {route_options, simulation_options, root_option};
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        FOR_EACH_ROW (Option, option, tables[i], name)
            if (arg_given(args, option->name))
                return fail_syntax(error, "--%s is for Chipyard recipes, and %s is none",
                                   option->name, backend->name);
    return (arg_given(args, "model") ||
            fail_syntax(error, "run needs MODEL: %s", input_options->help)) &&
           run_plan(plan, backend, error);
}

static List *list_backends(const Args *args)
{
    return list_names(args->ws);
}

static bool has_backend(const Args *args, const char *name)
{
    return find_kind(name, NULL) || catalog_has(&recipe_catalog, args->ws, name);
}

static List *backend_sources(const Args *args)
{
    List *sources = catalog_sources(&recipe_catalog, args->ws, arg_text(args, "backend"));
    g_ptr_array_extend_and_steal(sources, device_sources(args->ws));
    g_ptr_array_add(sources, path_join(args->ws->state, "settings"));
    return sources;
}

static const Option one_backend[] = {{"backend", OPTION_TEXT, POSITIONAL | REQUIRED, "BACKEND",
                                      "`host`, `qemu`, or a name from `recipes list`"},
                                     {0}};

const Option input_options[] = {
    {"model", OPTION_INPUT, POSITIONAL | REPEATED, "MODEL",
     "a .mlir, .onnx or .vmfb file, a model's directory, or a program; several make a sweep",
     .make_real = model_find},
    {0},
};

static const Option lease_options[] = {
    {"note", OPTION_TEXT, POSITIONAL | REPEATED, "NOTE", "why you hold it"},
    {"owner", OPTION_TEXT, .value = "NAME", .help = "the name that others see; else your user's"},
    {"for", OPTION_DURATION, .value = "90m|6h", .help = "end it by itself after this long"},
    {"release", OPTION_FLAG, .help = "end it now"},
    {0},
};

static const Option config_options[] = {{"settings", OPTION_TEXT, POSITIONAL | REPEATED,
                                         "KEY=VALUE", "settings to change; an empty value unsets"},
                                        {0}};

static const Operation operations[] = {
    {"run",
     "Compile models, or take compiled ones, and measure them on a backend",
     "backends/{backend}/run",
     OP_WRITE,
     {one_backend, input_options, run_options, compile_options, route_options, simulation_options,
      root_option},
     plan_run},
    {"backend status",
     "Show a backend, who has its device, and its newest job",
     "backends/{backend}/status",
     0,
     {one_backend},
     .answer = show_status},
    {"backend check",
     "Find out whether a backend can run models",
     "backends/{backend}/check",
     OP_TOUCH,
     {one_backend},
     plan_backend_check},
    {"backend config",
     "Show or change a backend's settings",
     NULL,
     OP_ACTS,
     {one_backend, config_options},
     .answer = answer_config},
    {"backend lease",
     "Show, take or end a lease, which keeps other users' jobs off a device",
     NULL,
     OP_ACTS,
     {one_backend, lease_options},
     .answer = answer_lease},
    {0},
};

static const View views[] = {
    {"backends/{backend}", "Runs on one backend"},
    {"backends/{backend}/config",
     "Its settings, as `key value` lines; >> changes some and keeps the rest", show_config,
     .store = store_config},
    {"backends/{backend}/lease",
     "Holds its device for you: a note, `owner NAME`, `for 2h`; `none` ends it", show_lease,
     .store = store_lease},
    {0},
};

static const Collection collections[] = {
    {"backend", list_backends, has_backend, .sources = backend_sources}, {0}};

const Subject backends_subject = {operations, views, collections};
