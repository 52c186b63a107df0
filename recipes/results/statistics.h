/* The arithmetic of reports. */
#pragma once

#include "core/base/base.h"

typedef struct {
    double count, mean, stdev, min, max; /* stdev is 0 for fewer than two samples */
} Summary;

Summary summary_of(const double *samples, size_t count);

/* A mean, and how well it is known. */
typedef struct {
    double mean;
    double error;   /* the standard error */
    double freedom; /* degrees of freedom; 0 if nothing is known of the error */
} Estimate;

/* The samples of one process agree better than separate runs do. So the error is that of the
 * samples, or the scatter of the means of `reruns` of the same code, whichever is larger. */
Estimate estimate_of(Summary samples, Summary reruns);

/* Whether two means differ by more than the noise in their measurements. */
typedef enum { NOISE_UNKNOWN, WITHIN_NOISE, BEYOND_NOISE } Significance;

/* Welch's t-test, two-sided, at 95%. */
Significance estimates_differ(Estimate a, Estimate b);

/* The unit in which values are shown, and how many of their own unit make one of it. */
typedef struct {
    const char *unit;
    double divisor;
} Scale;

Scale scale_for(double value, const char *unit); /* ns become us, ms or s */
char *scale_show(Scale scale, double value);     /* four digits, or a whole number */
