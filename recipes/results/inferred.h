/* What a result tells only through its variant and its command, as those of every release do. */
#pragma once

#include "recipes/results/result.h"

/* The variant without the parts that only give the inputs: `RVV` for `RVV,input=@long.npy`. */
char *infer_plain_variant(const Result *result);

/* A text that is the same for two runs, unless the user chose to run the artifact in another way.
 * A label, the number of samples, and a model's inputs are no other way. */
char *infer_conditions(const Result *result);

/* A text that is the same for two compiles of the same code, whose bytes differ in the source's
 * path if they were not cached. NULL where the result does not tell all that went into its compile.
 */
char *infer_compile(const Result *result);

/* Whether it is a program's, and not a model's. */
bool infer_is_program(const Result *result);

/* Whether the user chose the model's name. */
bool infer_has_given_name(const Result *result);
