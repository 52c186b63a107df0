/* IREE's run-time tools: finding them for a machine, and recording them. */
#pragma once

#include "recipes/run/run.h"

#define IREE_RUN "iree-run-module"
#define STATUS_CANNOT_RUN 126 /* exit statuses, as shells give them */
#define STATUS_NOT_FOUND 127
#define RUNTIME_ON_PATH "PATH" /* instead of a directory: the machine's own */

/* The plan owns the Tools that these give. */

/* Of the same build or release as the run's compiler, for this machine. */
const Tool *runtime_of_compiler(Plan *plan, const Run *run, const char *name, GError **error);

/* What --runtime or else the backend's config names: RUNTIME_PLAYER, RUNTIME_ON_PATH or a
 * directory. NULL if neither does. */
const char *runtime_named(const Args *args, const Json *config);

/* Whether that is the player, or an option is given that only the player has. */
bool runtime_is_player(const Args *args, const Json *config);

/* The local directory of the tools: `named`, else a build tree of that profile, else
 * RUNTIME_ON_PATH. Either may be NULL. */
const char *runtime_choose(Plan *plan, const char *named, const char *profile);

const Tool *runtime_in(Plan *plan, const char *directory, const Machine *machine, const char *name,
                       GError **error);

/* If so, its `path` is only its name. */
bool runtime_is_on_path(const Tool *tool);

/* Its build with Tracy: a stock release has a second one, and a build tree is one or is not. */
const Tool *runtime_traced(Plan *plan, const Tool *tool, GError **error);
bool runtime_check_traced(Plan *plan, const char *program, GError **error);

/* Checks that the machine can run it, and enters it in the job's record. */
bool runtime_adopt(Step *step, Machine *machine, const Tool *tool, GError **error);

char *runtime_version(const Workspace *ws, const Tool *tool); /* or NULL */

/* As far as its files on this machine tell. */
ToolVersions runtime_read_versions(Plan *plan, const Tool *tool);

/* For --runtime, and a config's `runtime`. */
char *runtime_check_setting(const Args *args, const char *value, GError **error);

/* A further line that gives the way out of how one of the tools failed, or "". */
const char *runtime_advice(const char *message, int exit_status);
