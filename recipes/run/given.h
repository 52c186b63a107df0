/* The tensors that a user gave with --input or --expect, and which input or output each is for. */
#pragma once

#include "core/plan/plan.h"
#include "targets/model/interface.h"

/* All of it belongs to the plan. */
typedef struct {
    const char *text;   /* as IREE's tools would take it */
    const char *file;   /* that it came from; or NULL */
    const char *name;   /* of its input or output, by NAME= or in a .npz; or NULL */
    bool is_of_several; /* in one file */
    Tensor *tensor; /* NULL for a text of no known type; without bytes if only types were read */
} Given;

/* A Given for each tensor. Outside a job, the values of a large one are not read. */
GPtrArray *given_read(Plan *plan, const char *option, Words values, GError **error);

/* The Given for each of `ports`, which are the function's inputs or its outputs. By name, some may
 * be left out, and are then NULL. The array belongs to the plan. */
Given **given_match(Plan *plan, const char *option, const GPtrArray *given,
                    const Function *function, const GPtrArray *ports, GError **error);
