/* Whether a model's outputs are those that were expected. */
#pragma once

#include "targets/tensor/tensor.h"

/* How far the outputs of two right builds of a model may be apart. */
typedef struct {
    double given;      /* --tolerance: a float may be off by that times (1 + its size); or NAN */
    Element narrowest; /* the coarsest float that the model computes in; or ELEMENT_UNKNOWN */
    bool is_quantized; /* it rounds to integers on its way, and a rounding may fall either way */
} Tolerance;

typedef struct {
    int64_t values;
    int64_t non_finite;   /* of the actual values */
    double largest_error; /* among the finite ones */
    double cosine;        /* the lowest of any output; NAN if none has one */
    double tolerance;     /* the one that was given, else the widest relative one that was used */
    double noise;         /* the most of any output that was judged as a whole; or NAN */
    int64_t tolerated;    /* the values that differ in outputs where not each must be close */
    bool amounts_differ;  /* the difference is not only in what may be indices */
    int without_finite;   /* the first output that has values, and no finite one; or -1 */
    char *difference;     /* a sentence on the first output that is wrong; NULL if all agree */
} Agreement;

/* Both are lists of Tensor. The two sides of an output may differ in their element type. NaN agrees
 * with NaN, and an infinity with the same one. `difference` calls an output by the name of the
 * actual Tensor, else by its position, and is the caller's to free. */
Agreement tensors_compare(const GPtrArray *expected, const GPtrArray *actual,
                          const Tolerance *tolerance);
