/* A target's `for_speed` flags. They make most models faster, but help only together, and some
 * models do not compile with them. So they are all or none, and never the reason of a failure. */
#pragma once

#include "targets/compile/compile.h"
#include "targets/model/interface.h"

/* A file beside the module that says that they were left out. It is a part of the product, so that
 * a hit in the cache or a node of a cluster tells it too. */
#define WITHOUT_SPEED_FLAGS "without-flags"

/* There are none unless the model's shapes are known to be fixed and the compiler is a stock
 * release that is new enough, or if the user gives a flag of the same name as one of them. */
List *speed_flags(const Target *target, const Tool *compiler, const Interface *interface,
                  Words users_flags);

/* invoke_compiler(), and if that fails, once more without them. For the `make` of a Product. */
bool speed_flags_compile(Step *step, const Compilation *compilation, GString *transcript,
                         GError **error);

/* Once the product's `files` are there. If the flags were left out, takes them out of the
 * compilation and the job's record too. */
void speed_flags_settle(Step *step, const Compilation *compilation, Json *files);
