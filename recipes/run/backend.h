/* A backend is a place where models run: one for each built-in kind, and one for each recipe. */
#pragma once

#include "core/plan/plan.h"
#include "recipes/recipe.h"
#include "recipes/run/config.h"

typedef struct Backend Backend;
typedef struct Run Run;

typedef struct {
    Words modes;           /* of the recipes that it serves; or: */
    const char *name;      /* of its one backend */
    const char *target;    /* unless the recipe or the config names one */
    const ConfigKey *keys; /* of its config, besides `target` */

    /* The name that the physical device is locked by; NULL if it needs no lock or is not set up. */
    char *(*device)(const Backend *backend);
    /* Lines for its status, or NULL. Must be quick, and must not touch the network. */
    void (*show)(const Backend *backend, GString *out);
    bool (*plan_check)(Plan *plan, const Backend *backend, GError **error);
    /* Adds the steps that follow those which make the run's artifact. */
    bool (*plan_run)(Plan *plan, const Run *run, GError **error);
    PlanFunc plan_request; /* or: plans the whole of `run`, and takes the simulators' options */
} BackendKind;

struct Backend {
    const Workspace *ws;
    char *name;
    const BackendKind *kind;
    Recipe *recipe; /* or NULL */
    Json *config;   /* the keys that are set */
};

extern const Subject backends_subject;
extern const Option input_options[]; /* what `run` runs */

Backend *backend_open(const Workspace *ws, const char *name, GError **error);
void backend_free(Backend *backend);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Backend, backend_free)

const char *backend_target(const Backend *backend); /* or NULL */
