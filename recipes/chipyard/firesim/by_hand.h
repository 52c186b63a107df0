/* Work that someone has started outside merlinfs. FireSim takes no locks, so only its processes
 * show such work. */
#pragma once

#include "recipes/chipyard/chipyard.h"

/* A process in that directory with `word` in its command line that no job started; or 0. */
pid_t by_hand_process(const char *directory, const char *word);

/* The log of a manager that is doing that task in this checkout; or NULL. */
const char *by_hand_log(Chipyard *cy, const char *task);

/* The finding for a step whose manager writes that log. `doing` is its stage, or NULL. */
Finding by_hand_finding(Chipyard *cy, const char *log, const char *doing);
