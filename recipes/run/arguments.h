/* What a function gets for each of its inputs: the user's tensor, or a made-up one of a shape that
 * follows from the model, --dim and the other inputs. */
#pragma once

#include "core/plan/step.h"
#include "recipes/run/given.h"
#include "recipes/run/options.h"

/* All of it belongs to the plan. */
typedef struct {
    const Port *port;   /* NULL if the function is not known */
    const Given *given; /* NULL if it is made up */
    TensorType type;    /* its element is ELEMENT_UNKNOWN if only `text` can pass it */
    Tensor *tensor; /* of that type; NULL until it is read or made up; a .npy then has its bytes */
    const char *text; /* as IREE's tools take it, up to `file`; made-up values are then ones */
    const char *file; /* or NULL */
} Argument;

/* Gives the function's dimensions their sizes, and adds NAME=N to `dims` for each that was dynamic.
 * Without a function, the user's inputs are taken as they are. */
GPtrArray *arguments_choose(Plan *plan, const RunOptions *options, Function *function, List *dims,
                            GError **error);

/* Makes the values up, and gives each tensor a file among the artifacts, in `folder`. The module
 * and its reference read the same files. */
bool arguments_write(Step *step, GPtrArray *arguments, const char *folder, GError **error);

/* Whether it could have the shape of `type`. */
bool port_admits(const Port *port, const TensorType *type);

/* As a result has them. */
List *arguments_shapes(const GPtrArray *arguments);
