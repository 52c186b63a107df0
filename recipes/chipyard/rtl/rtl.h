/* Chipyard's own simulators, VCS and Verilator, and `build-sim`. */
#pragma once

#include "recipes/chipyard/chipyard.h"
#include "recipes/results/result.h"

/* The recipe's configuration class for them; NULL if it has none. */
const char *rtl_config(const Chipyard *cy);

/* From --sim (`args` may be NULL), the backend's settings or the recipe; `firesim` is possible. */
const char *rtl_choose_simulator(Chipyard *cy, const Args *args);

/* Likewise, but never `firesim`. */
const char *rtl_simulator(Chipyard *cy, const Args *args);

bool plan_build_sim(Plan *plan, const Args *args, GError **error);
Finding rtl_inspect(Chipyard *cy, bool scan);

/* Whether the recipe and the checkout allow that simulator. */
bool rtl_require(Plan *plan, Chipyard *cy, const char *simulator, GError **error);

/* Adds the step that brings it up to date. Before a run, --timeout does not count during that. */
void rtl_plan_build(Plan *plan, Chipyard *cy, const char *simulator, bool is_for_run);

/* Gives a step the command that runs the simulator's makefile with these words. */
void rtl_set_make(Step *step, Chipyard *cy, const char *simulator, Words words);

/* These are of the simulator as it was last built. */
bool rtl_describe(Chipyard *cy, const char *simulator, Hardware *hardware, GError **error);
const char *rtl_device_tree(Chipyard *cy, const char *simulator);
const char *rtl_output_directory(Chipyard *cy, const char *simulator);
