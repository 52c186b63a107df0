/* A module's outputs, which iree-run-module writes into files. */
#pragma once

#include "recipes/run/call.h"

/* A file's name for each output. They belong to the plan. */
Words outputs_file_names(Plan *plan, const FunctionCall *call);

/* A Tensor for each, from the GBytes of those files. `expected` may be NULL; it gives the shape of
 * an output whose file and whose declaration do not. */
GPtrArray *outputs_from_files(const FunctionCall *call, const GPtrArray *files,
                              const GPtrArray *expected, GError **error);

/* Gives the player's Tensors the names and the signs that the function declares. */
bool outputs_take_declarations(const FunctionCall *call, const GPtrArray *tensors, GError **error);
