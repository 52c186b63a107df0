/* FireSim's four configuration files. What the site has set in the user's is always the start:
 * `configure-firesim` writes the changes back, and jobs write them into private copies. */
#pragma once

#include "recipes/chipyard/firesim/design.h"

typedef enum { CONFIG_BUILD, CONFIG_RECIPES, CONFIG_HWDB, CONFIG_RUNTIME, CONFIG_KINDS } ConfigKind;

/* Where FireSim builds or runs. */
typedef struct {
    const char *host;
    const char *directory;
    bool is_local;
} Farm;

/* The strings and values that these give belong to the Chipyard. */
const char *config_path(Chipyard *cy, ConfigKind kind);

/* The user's file; an empty mapping if there is none. */
Json *config_read(Chipyard *cy, ConfigKind kind, GError **error);

/* That file, or else FireSim's sample, as it has to be for the design. The build and run-time files
 * also fill in `farm`. */
Json *config_for_design(const Design *design, ConfigKind kind, Farm *farm, GError **error);

/* The text of the user's file after the edits that make it `wanted`, which removes no key. */
const char *config_edit(Chipyard *cy, ConfigKind kind, const Json *wanted, GError **error);

/* Unless the file has that text already. */
bool config_save(Step *step, Chipyard *cy, ConfigKind kind, const char *text, GError **error);

/* Keeps each file that is set among the job's artifacts. */
bool config_keep_private(Step *step, Json *const files[CONFIG_KINDS], GError **error);

/* The manager's command for a task, with those private files. */
Words config_task(const Plan *plan, const Design *design, Words task,
                  Json *const files[CONFIG_KINDS]);
