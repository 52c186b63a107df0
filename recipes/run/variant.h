/* A result's variant. Reports show one result for each, so it names all that changes a timing. */
#pragma once

#include "recipes/run/run.h"

/* The result has its `settings` and its `artifact_sha256`. */
char *variant_of(const Plan *plan, const Run *run, const Result *result);

/* Likewise before there is a result, and so without the backend's settings. */
char *variant_of_call(Plan *plan, const Run *run);
