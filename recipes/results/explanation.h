/* `results show`: one result in words. */
#pragma once

#include "core/op/args.h"
#include "recipes/results/result.h"

extern const Subject explanation_subject;
extern const Option result_id_option[];

/* The result that the command's `id` names: `12`, `12-2` or a file's name, or else the first result
 * of the job that `last` or a label names. */
Result *result_find(const Args *args, GError **error);

/* The first measurement with its unit, such as `26.10 ms`; NULL if there is none. */
char *result_show_timing(const Result *result);
