/* The reference for MLIR: the same source, built for this machine without the user's choices. It
 * shows what flags, a target or hardware get wrong, but not what the compiler always does. */
#pragma once

#include "recipes/run/reference.h"

/* The key under which a parent's record may list its children's compilers, so that they all get the
 * same reference. */
#define SEARCHED_COMPILERS "compilers"

/* Adds the steps that compile it, and sets the reference's `runner`. */
bool plain_build_plan(Plan *plan, Run *run, GError **error);

/* Gives a Tensor for each of its outputs. */
GPtrArray *plain_build_call(Step *step, const Run *run, GError **error);
