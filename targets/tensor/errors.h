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
    double stretch;      /* of each error times its expected value */
    double shift;        /* of the errors */
    double worst_row;    /* the largest `noise` of one row */
    size_t worst_row_at; /* its first value */
} Errors;

Errors errors_measure(Values expected, Values actual, size_t count, const Measure *measure);
