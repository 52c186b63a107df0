/* Code that needs a large library lives in a module, loaded on first use: linking them all would
 * add 12 ms to every start. Module NAME is merlinfs-NAME.so and exports one table of functions,
 * `NAME_module`. It may call anything in the program. */
#pragma once

#include "core/base/base.h"

const void *module_load(const char *name, GError **error);
