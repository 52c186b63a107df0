/* All that a compile's products depend on. A stale hit is the worst fault we can have. */
#pragma once

#include "core/store/product.h"
#include "targets/compile/compile.h"

void key_describe_import(Inputs *inputs, const Workspace *ws, const Compilation *compilation);

/* For the command `argv`: the compiler, its input, `-o`, its output, then flags. */
void key_describe_compile(Inputs *inputs, const Workspace *ws, const Compilation *compilation,
                          Words argv);

/* Whether the compile will be a hit, told before any of its steps has run. For a supervisor. */
bool key_is_cached(const Plan *plan, const Compilation *compilation);
