/* What a recipe's standing workload is made from, and whether that could run. */
#pragma once

#include "recipes/chipyard/firesim/guest.h"
#include "recipes/chipyard/vectors.h"

/* All of it belongs to the plan. */
typedef struct {
    Guest *guest;
    Vectors *vectors;
    const char *argument; /* the user's file or directory; NULL for the recipe's */
    Json *sources;        /* {path: destination in the guest} */

    /* From overlay_survey(). */
    List *files;         /* of all sources */
    const char *program; /* a bare-metal ELF, if that is all there is to run */
    bool needs_script;   /* which then measures each module */
    Json *models;        /* for that script, besides `files`; or NULL */
    const Tool *runtime; /* likewise */
} Overlay;

Overlay *overlay_new(Plan *plan, const Design *design, const char *argument, GError **error);

/* Looks at every file. Fails unless there is something to run that fits the hardware. */
bool overlay_survey(Plan *plan, Overlay *overlay, GError **error);

/* {path: variant} for the recipe's target. It belongs to the Chipyard. */
Json *overlay_compiled_models(Chipyard *cy);
