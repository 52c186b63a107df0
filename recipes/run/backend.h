/* A backend is where users have models run: there is one for each built-in kind, and one for each
 * recipe. recipes/backends/ has the kinds. */
#pragma once

#include "recipes/recipe.h"
#include "recipes/run/config.h"
#include "recipes/run/machine.h"

typedef struct Backend Backend;

typedef struct {
    Words modes;           /* of the recipes that it serves; or: */
    const char *name;      /* of its one backend */
    const char *target;    /* unless the recipe or the config names one */
    const ConfigKey *keys; /* of its config, besides `target` */

    /* The machine for the plan's `run`. Adds no step. */
    Machine *(*open)(Plan *plan, const Backend *backend, GError **error);
    /* Adds the steps of `backend check`. */
    bool (*plan_check)(Plan *plan, const Backend *backend, GError **error);

    /* The rest may be NULL. */

    /* The name that the physical device is locked by; NULL if it is not set up. */
    char *(*device)(const Backend *backend);
    /* Adds the step that asks its run-time what it loads, and calls question_take_answer(). */
    bool (*plan_question)(Plan *plan, const Backend *backend, Machine *machine, GError **error);
    /* Lines for its status. Must be quick, and must not touch the network. */
    void (*show)(const Backend *backend, GString *out);

    const Option *const *options; /* tables of options of `run` that only this kind takes */
    const char *title;            /* for refusing those elsewhere: "--sim is for TITLE" */
    /* For a `run` that names no file: adds child jobs for the programs that its options choose. */
    bool (*plan_own_programs)(Plan *plan, const Backend *backend, GError **error);
} BackendKind;

struct Backend {
    const Workspace *ws;
    char *name;
    const BackendKind *kind;
    Recipe *recipe; /* or NULL */
    Json *config;   /* the keys that are set */
};

/* Takes `recipe`, which may be NULL. */
Backend *backend_new(const Workspace *ws, const char *name, const BackendKind *kind,
                     Recipe *recipe);
void backend_free(Backend *backend);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Backend, backend_free)

/* What it compiles for; or NULL. */
const char *backend_target(const Backend *backend);

/* Likewise, from a backend's config and its recipe, which may be NULL. */
const char *backend_target_in(const Json *config, const Yaml *recipe);

/* NULL if it needs no lock. */
char *backend_device(const Backend *backend);
