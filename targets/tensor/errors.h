/* How far one output is from the one that was expected. This measures, and compare.c judges. */
#pragma once

#include "targets/tensor/scale.h"

/* Real values. A complex one is two of them. */
typedef struct {
    Element element;
    const char *data;
} Values;

/* What errors are measured against. A value's size is its distance from `centre`. */
typedef struct {
    double centre;
    Scale scale;      /* whose typical size is above 0 */
    double tolerance; /* a value differs if it is off by more than this times (size + typical) */
    double step;      /* an error of this size is a rounding */
    size_t row_length;
} Measure;

typedef struct {
    size_t differing;
    size_t worst_at;
    double worst; /* the largest error / (size + typical); infinite if only one side is finite */
    double largest_error;
    size_t non_finite; /* of the actual values */
    size_t non_zero;   /* of the expected ones */
    double cosine;     /* or NAN */

    /* Sums over all but the masks. Each value and error is first divided by the larger of its size
     * and the typical one, so that a few large values do not outweigh the rest. */
    double signal; /* of the squares of the expected values */
    double noise;  /* of the squares of the errors, each less a step */
    double noise_at_worst;
    double stretch; /* of each error times its expected value */
    double shift;   /* of the errors */

    double worst_row;    /* the largest errors of one row, as a share of its values */
    size_t worst_row_at; /* its first value */
    double noise_in_worst_row;
} Errors;

Errors errors_measure(Values expected, Values actual, size_t count, const Measure *measure);

/* Whether the actual row that starts at `row_at` is far nearer to another expected row than to its
 * own, and too near for chance. */
bool errors_find_copied_row(Values expected, Values actual, size_t count, size_t row_length,
                            size_t row_at, size_t *other_at);

/* The median error of the values around that one, as a share of each. Zeros that agree do not
 * count. */
double errors_median_around(Values expected, Values actual, size_t count, double centre, size_t at);
