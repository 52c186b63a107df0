#include "recipes/results/statistics.h"

#include "recipes/results/measurement.h"

#include <math.h>

/* Welford's method, which keeps its digits on numbers as large as cycle counts. */
Summary summary_of(const double *samples, size_t count)
{
    Summary summary = {.count = (double)count};
    double squares = 0;
    for (size_t i = 0; i < count; i++) {
        double step = samples[i] - summary.mean;
        summary.mean += step / (double)(i + 1);
        squares += step * (samples[i] - summary.mean);
        summary.min = i ? MIN(summary.min, samples[i]) : samples[i];
        summary.max = i ? MAX(summary.max, samples[i]) : samples[i];
    }
    summary.stdev = count > 1 ? sqrt(squares / (summary.count - 1)) : 0;
    return summary;
}

Estimate estimate_of(Summary samples, Summary reruns)
{
    Estimate estimate = {.mean = samples.mean};
    if (samples.count > 1) {
        estimate.error = samples.stdev / sqrt(samples.count);
        estimate.freedom = samples.count - 1;
    }
    if (reruns.count > 1 && reruns.stdev >= estimate.error) {
        estimate.error = reruns.stdev;
        /* Two runs alone have one degree of freedom, which would turn a clear gain into noise. */
        estimate.freedom = MAX(estimate.freedom, reruns.count - 1);
    }
    return estimate;
}

/* Student's t at 97.5%. Rounds the degrees of freedom down, which errs toward noise. */
static double critical_t(double freedom)
{
    static const double few[] = {12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262};
    size_t whole = (size_t)CLAMP(freedom + 1e-9, 1, 1e6);
    if (whole <= G_N_ELEMENTS(few))
        return few[whole - 1];
    return 1.96 + 2.4 / ((double)whole - 1.1); /* a fit to the rest of the table */
}

Significance estimates_differ(Estimate a, Estimate b)
{
    if (!a.freedom || !b.freedom)
        return NOISE_UNKNOWN;
    double variance = a.error * a.error + b.error * b.error;
    if (variance == 0)
        return a.mean == b.mean ? WITHIN_NOISE : BEYOND_NOISE;
    double share = a.error * a.error / variance;
    double freedom = 1 / (share * share / a.freedom + (1 - share) * (1 - share) / b.freedom);
    double noise = critical_t(freedom) * sqrt(variance);
    return fabs(a.mean - b.mean) > noise ? BEYOND_NOISE : WITHIN_NOISE;
}

Scale scale_for(double value, const char *unit)
{
    static const Scale times[] = {{"s", 1e9}, {"ms", 1e6}, {"us", 1e3}, {0}};
    FOR_EACH_ROW (Scale, scale, times, unit)
        if (streq(unit, UNIT_NS) && value >= scale->divisor)
            return *scale;
    return (Scale){.unit = unit, .divisor = 1};
}

char *scale_show(Scale scale, double value)
{
    double scaled = value / scale.divisor;
    bool is_whole = fabs(scaled) >= 999.95 || (scale.divisor == 1 && scaled == round(scaled));
    return g_strdup_printf(is_whole ? "%.0f" : "%#.4g", scaled);
}
