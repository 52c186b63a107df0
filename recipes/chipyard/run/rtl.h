/* Chipyard's own simulators, VCS and Verilator: `build-sim`, and running a program in one. */
#pragma once

#include "recipes/chipyard/run/experiment.h"

/* The recipe's configuration class for them; NULL if it has none. */
const char *rtl_config(const Chipyard *cy);

/* From --sim (`args` may be NULL), the backend's settings or the recipe; `firesim` is possible. */
const char *rtl_choose_simulator(const Chipyard *cy, const Args *args);

/* Likewise, but never `firesim`. */
const char *rtl_simulator(const Chipyard *cy, const Args *args);

bool plan_build_sim(Plan *plan, const Args *args, GError **error);
Finding rtl_inspect(Chipyard *cy, bool scan);

/* Whether the recipe and the checkout allow that simulator. */
bool rtl_require(Plan *plan, Chipyard *cy, const char *simulator, GError **error);

/* Adds the steps for the experiment's one bare-metal program. */
bool rtl_plan_run(Plan *plan, Experiment *experiment, const char *simulator, GError **error);
