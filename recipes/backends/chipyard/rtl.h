/* VCS or Verilator as a machine, which runs one bare-metal program. */
#pragma once

#include "recipes/backends/chipyard/simulator.h"

Machine *rtl_open(Plan *plan, Chipyard *cy, const char *name, GError **error);
