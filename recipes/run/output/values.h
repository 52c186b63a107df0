/* Comparing a function's outputs, as iree-run-module prints them. */
#pragma once

#include "core/base/base.h"

#define ALL_VALUES_FLAG "--output_max_element_count=2000000000"

typedef struct {
    int64_t values;
    int64_t wrong;
    double largest_error;
    char first[160]; /* the first difference */
} Comparison;

/* Shapes, types and integers must be equal; a float may be off by `tolerance` times (1 + the size
 * of the expected one). Having nothing to compare is a difference. */
Comparison values_compare(const char *expected, const char *actual, double tolerance);
