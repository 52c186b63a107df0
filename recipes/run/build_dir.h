/* Choosing what --build-dir would name, so that the machine's run-time loads the module.
 *
 * A model is compiled by the first compiler, in the usual order, whose modules that run-time loads.
 * This machine has a run-time beside each compiler, so here it is a .vmfb's run-time that is
 * chosen. Whatever is not known to be wrong is tried, and fails later with runtime_advice(). */
#pragma once

#include "recipes/run/backend.h"

/* All of it belongs to the plan. */
typedef struct {
    const char *build_dir; /* NULL for the usual one */
    const char *reason;    /* for the log, if it is neither that nor the user's; else NULL */
} BuildDir;

/* For a `run` that is no sweep. Fails with ENOENT if nothing that is installed would do, and with
 * ENOEXEC if the user's --build-dir or .vmfb would not. It adds nothing to the plan. */
bool build_dir_choose(Plan *plan, const Backend *backend, const Machine *machine, const Args *args,
                      BuildDir *choice, GError **error);

/* The compiler for the run-time of the machine `name`. Fails likewise. */
bool build_dir_choose_compiler(Plan *plan, const char *name, ToolVersions runtime,
                               bool with_plugins, BuildDir *choice, GError **error);

/* Fails with ENOEXEC if that run-time is known not to load the .vmfb, and names a compiler. */
bool build_dir_check_module(Plan *plan, const char *name, ToolVersions runtime, const char *path,
                            GError **error);

/* Fails with ENOEXEC if the machine is known not to load the modules of that compiler. */
bool build_dir_check_compiler(Plan *plan, const Machine *machine, const char *build_dir,
                              GError **error);

/* The installed compilers that pass this and suit the target. The list belongs to the plan. */
List *build_dir_list_compilers(Plan *plan, const Machine *machine, const char *target);
