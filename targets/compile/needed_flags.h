/* The flags that the compiler gets for a model's sake, whatever the target. */
#pragma once

#include "targets/compile/compile.h"
#include "targets/model/interface.h"

/* Those without which a module of that model is wrong; or NULL. `interface` may be NULL. */
Words needed_flags(const Interface *interface);

/* Adds them to the compilation, and notes that in the plan. The target and the user may overrule.
 */
void needed_flags_add(Plan *plan, Compilation *compilation, const Interface *interface,
                      Words users_flags);
