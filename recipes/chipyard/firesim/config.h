/* FireSim's four configuration files. merlinfs always starts from what the user's files say, and
 * changes only what a design needs. `configure-firesim` writes those changes back, and the other
 * jobs write them into private copies. */
#pragma once

#include "recipes/chipyard/firesim/farm.h"

typedef enum { CONFIG_BUILD, CONFIG_RECIPES, CONFIG_HWDB, CONFIG_RUNTIME, CONFIG_KINDS } ConfigKind;

/* The strings and values that these give belong to the Chipyard. */
const char *config_path(Chipyard *cy, ConfigKind kind);

/* The user's file; an empty mapping if there is none. */
Json *config_read(Chipyard *cy, ConfigKind kind, GError **error);

/* That file, or else FireSim's sample, as it has to be for the design. For CONFIG_BUILD and
 * CONFIG_RUNTIME this also fills in `farm`. */
Json *config_for_design(const Design *design, ConfigKind kind, Farm *farm, GError **error);

/* The text of the user's file after the edits that make it `wanted`, which removes no key. */
const char *config_edit(Chipyard *cy, ConfigKind kind, const Json *wanted, GError **error);

bool config_has_text(Chipyard *cy, ConfigKind kind, const char *text);

/* Replaces the user's file, unless it has that text already. */
bool config_save(Step *step, Chipyard *cy, ConfigKind kind, const char *text, GError **error);

/* Keeps each of the files that is not NULL among the job's artifacts. */
bool config_keep_private(Step *step, Json *const files[CONFIG_KINDS], GError **error);

/* The manager's command for a task, with those private files. */
Words config_task(const Plan *plan, const Design *design, Words task,
                  Json *const files[CONFIG_KINDS]);
