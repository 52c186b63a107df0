#include "recipes/backends/backends.h"

#include "core/base/text.h"
#include "recipes/backends/board/board.h"
#include "recipes/backends/chipyard/backend.h"
#include "recipes/backends/host.h"
#include "recipes/backends/qemu.h"
#include "recipes/backends/spike.h"

static const BackendKind *const kinds[] = {&host_kind, &board_kind, &qemu_kind, &spike_kind,
                                           &chipyard_kind};

static const BackendKind *kind_named(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        if (streq(kinds[i]->name, name))
            return kinds[i];
    return NULL;
}

static const BackendKind *kind_for_mode(const char *mode)
{
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        if (kinds[i]->modes && g_strv_contains(kinds[i]->modes, mode))
            return kinds[i];
    return NULL;
}

List *backends_list(const Workspace *ws)
{
    List *names = catalog_list(&recipe_catalog, ws);
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        if (kinds[i]->name)
            list_add(names, kinds[i]->name);
    list_sort(names);
    return names;
}

bool backend_exists(const Workspace *ws, const char *name)
{
    return kind_named(name) || catalog_has(&recipe_catalog, ws, name);
}

static Backend *open_recipe(const Workspace *ws, const char *name, GError **error)
{
    g_autoptr(Recipe) recipe = recipe_load(ws, name, error);
    if (!recipe)
        return NULL;
    const BackendKind *kind = kind_for_mode(recipe_mode(recipe));
    if (kind)
        return backend_new(ws, name, kind, g_steal_pointer(&recipe));
    fail(error, ENOTSUP,
         "this merlinfs cannot run anything on %s, whose mode is %s; it can compile for it", name,
         recipe_mode(recipe));
    return NULL;
}

Backend *backend_open(const Workspace *ws, const char *name, GError **error)
{
    if (kind_named(name))
        return backend_new(ws, name, kind_named(name), NULL);
    if (catalog_has(&recipe_catalog, ws, name))
        return open_recipe(ws, name, error);
    g_autoptr(List) names = backends_list(ws);
    error_set_unknown(error, "backend", name, list_words(names));
    return NULL;
}

Backend *backend_for_plan(Plan *plan, const char *name, GError **error)
{
    return plan_own(plan, backend_open(plan->ws, name, error), backend_free);
}

/* The first of the kind's own options that is given; or NULL. */
static const char *option_of_kind(const BackendKind *kind, const Args *args)
{
    for (const Option *const *table = kind->options; table && *table; table++)
        FOR_EACH_ROW (Option, option, *table, name)
            if (arg_given(args, option->name))
                return option->name;
    return NULL;
}

bool backend_check_options(const Backend *backend, const Args *args, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        const char *option = option_of_kind(kinds[i], args);
        if (option && kinds[i] != backend->kind)
            return fail_syntax(error, "--%s is for %s, and %s is none", option, kinds[i]->title,
                               backend->name);
    }
    return true;
}
