/* What the compiler may be asked to leave in the output directory besides the module. */
#pragma once

#include "targets/compile/compile.h"

#define BENCHMARKS "benchmarks"
#define CONFIGURATIONS "configs"
#define SOURCES "sources"
#define PHASES "phases"
#define PHASES_FLAG "--dump-compilation-phases-to="

/* Each adds to the compilation's `flags`, `own_flags` and `dumps`. */
void dumps_add_executables(Compilation *compilation);
void dumps_add_phases(Compilation *compilation);
void dumps_add_graph(Compilation *compilation);
