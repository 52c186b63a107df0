/* `merlinfs chipyard ...`, and `chipyard/` in the tree. The commands that run something are in
 * recipes/backends/chipyard/. */
#pragma once

#include "core/op/operation.h"

extern const Subject chipyard_subject;

extern const Option chipyard_recipe_option[];
extern const Option chipyard_root_option[];

/* The Operation for one step of a recipe. */
#define RECIPE_STEP(name, summary, plan, options)                                 \
    {                                                                             \
        "chipyard " name, summary, "chipyard/{recipe}/" name, OP_TOUCH | OP_ONCE, \
            {chipyard_recipe_option, options, chipyard_root_option}, plan         \
    }
