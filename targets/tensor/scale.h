/* The typical size of a tensor's values, which the errors of computing them follow. */
#pragma once

#include "targets/tensor/tensor.h"

typedef struct {
    double typical;    /* 0 if there are only zeros, masks and values that are not finite */
    double masks_from; /* larger values, such as -1e9, stand for "none" and not for an amount */
} Scale;

/* Of the values' distances from `centre`. The typical one is the root of their mean square, to
 * within 10%, in which zeros and masks do not count and outliers count little. */
Scale scale_measure(Element element, const void *values, size_t count, double centre);

/* Where a sample of `count` values takes its nth. */
size_t scale_sample_index(size_t nth, size_t count);

/* The mean of the values, or of a sample of them. There must be one. */
double scale_find_centre(Element element, const void *values, size_t count);
