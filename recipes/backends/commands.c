#include "recipes/backends/commands.h"

#include "core/base/text.h"
#include "core/commands/jobs.h"
#include "core/plan/device.h"
#include "recipes/backends/backends.h"
#include "recipes/backends/chipyard/backend.h"
#include "recipes/backends/chipyard/simulator.h"
#include "recipes/chipyard/commands/subject.h"
#include "recipes/run/pipeline.h"

static Backend *the_backend(const Args *args, GError **error)
{
    return backend_open(args->ws, arg_text(args, "backend"), error);
}

static char *the_device(const Args *args, GError **error)
{
    g_autoptr(Backend) backend = the_backend(args, error);
    if (!backend)
        return NULL;
    char *device = backend_device(backend);
    if (!device)
        fail(error, ENODEV, "%s has no device to lease; see its status", backend->name);
    return device;
}

static bool show_status(const Args *args, GString *out, GError **error)
{
    g_autoptr(Backend) backend = the_backend(args, error);
    if (!backend)
        return false;
    g_autofree char *device = backend_device(backend);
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
    if (!backend || (text->len && !store_lease(args, text->str, error)))
        return false;
    return show_lease(args, out, error);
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
    if (!backend)
        return false;
    Words words = arg_words(args, "settings");
    if (*words && !config_change(args, backend->name, backend->kind->keys, words, error))
        return false;
    return show_config(args, out, error);
}

static bool plan_backend_check(Plan *plan, const Args *args, GError **error)
{
    const Backend *backend = backend_for_plan(plan, arg_text(args, "backend"), error);
    return backend && backend->kind->plan_check(plan, backend, error);
}

static bool plan_run(Plan *plan, const Args *args, GError **error)
{
    const Backend *backend = backend_for_plan(plan, arg_text(args, "backend"), error);
    return backend && backend_check_options(backend, args, error) &&
           pipeline_plan(plan, backend, error);
}

static List *list_backends(const Args *args)
{
    return backends_list(args->ws);
}

static bool has_backend(const Args *args, const char *name)
{
    return backend_exists(args->ws, name);
}

static List *backend_sources(const Args *args)
{
    List *sources = catalog_sources(&recipe_catalog, args->ws, arg_text(args, "backend"));
    g_ptr_array_extend_and_steal(sources, device_sources(args->ws));
    g_ptr_array_add(sources, path_join(args->ws->state, "settings"));
    return sources;
}

const Option backend_option[] = {{"backend", OPTION_TEXT, POSITIONAL | REQUIRED, "BACKEND",
                                  "`host`, `qemu`, `spike`, or a name from `recipes list`"},
                                 {0}};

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
     {backend_option, input_options, call_options, run_options, compile_options,
      chipyard_run_options, simulator_options, chipyard_root_option},
     plan_run},
    {"backend status",
     "Show a backend, who has its device, and its newest job",
     "backends/{backend}/status",
     0,
     {backend_option},
     .answer = show_status},
    {"backend check",
     "Find out whether a backend can run models",
     "backends/{backend}/check",
     OP_TOUCH,
     {backend_option},
     plan_backend_check},
    {"backend config",
     "Show or change a backend's settings",
     NULL,
     OP_ACTS,
     {backend_option, config_options},
     .answer = answer_config},
    {"backend lease",
     "Show, take or end a lease, which keeps other users' jobs off a device",
     NULL,
     OP_ACTS,
     {backend_option, lease_options},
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

const Subject backends_subject = {
    .operations = operations, .views = views, .collections = collections};
