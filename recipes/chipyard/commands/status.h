/* `chipyard status`: each step of a recipe, and the command to give next. */
#pragma once

#include "core/op/args.h"

bool show_recipe_status(const Args *args, GString *out, GError **error);
