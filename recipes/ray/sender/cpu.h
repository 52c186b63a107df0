/* Telling a node what `host` means on this machine, so that it compiles for our CPU. */
#pragma once

#include "targets/compile/compile.h"

/* The flags that name this CPU and its features; none if the compiler does not tell them. */
List *cpu_flags_find(Step *step, const Compilation *compilation);
