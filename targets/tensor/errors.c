#include "targets/tensor/errors.h"

#include "targets/tensor/element.h"

#include <math.h>

#define EXACT_IN_DOUBLE 0x1p53
#define LEAST_ROW_SIGNAL 0.05 /* per value: a row of small values has the others' noise */
#define COPY_IS_NEARER 8
#define NEIGHBOURS 64

typedef struct {
    Values expected, actual;
    Measure measure;
    Errors errors;
    double products, expected_squares, actual_squares; /* for the cosine */
    double noise_before_row, signal_before_row;
} Pass;

static inline void add_finite(Pass *pass, size_t index, double expected, double actual,
                              double error)
{
    const Measure *measure = &pass->measure;
    Errors *errors = &pass->errors;
    pass->products += expected * actual;
    pass->expected_squares += expected * expected;
    pass->actual_squares += actual * actual;
    errors->non_zero += expected != 0;
    errors->largest_error = MAX(errors->largest_error, fabs(error));

    double centred = expected - measure->centre;
    double size = fabs(centred);
    double weight = 0;
    if (size < measure->scale.masks_from)
        weight = 1 / MAX(size, measure->scale.typical);
    double signal = centred * weight;
    errors->signal += signal * signal;

    double beyond_step = fabs(error) - MIN(measure->step, fabs(error));
    double noise = beyond_step * weight * (beyond_step * weight);
    errors->noise += noise;
    errors->stretch += error * weight * signal;
    errors->shift += error * weight;

    double span = size + measure->scale.typical;
    /* Without a tolerance, a rounding by a step is counted too. */
    double counted = measure->tolerance > 0 ? beyond_step : fabs(error);
    errors->differing += counted > measure->tolerance * span;
    if (counted > errors->worst * span) {
        errors->worst = counted / span;
        errors->worst_at = index;
        errors->noise_at_worst = noise;
    }
}

static inline void add_non_finite(Errors *errors, size_t index, double expected, double actual)
{
    errors->non_finite += !isfinite(actual);
    if (expected == actual || (isnan(expected) && isnan(actual)))
        return;
    errors->differing++;
    if (isfinite(errors->worst))
        errors->worst_at = index;
    errors->worst = INFINITY;
}

static inline void add_value(Pass *pass, size_t index, double expected, double actual)
{
    if (!isfinite(expected) || !isfinite(actual)) {
        add_non_finite(&pass->errors, index, expected, actual);
        return;
    }
    double error = actual - expected;
    if (fabs(expected) >= EXACT_IN_DOUBLE && element_is_integer(pass->actual.element))
        error = (double)(element_load(pass->actual.element, pass->actual.data, index) -
                         element_load(pass->expected.element, pass->expected.data, index));
    add_finite(pass, index, expected, actual, error);
}

static inline void end_row(Pass *pass, size_t end)
{
    Errors *errors = &pass->errors;
    size_t length = pass->measure.row_length;
    double noise = errors->noise - pass->noise_before_row;
    double signal =
        MAX(errors->signal - pass->signal_before_row, LEAST_ROW_SIGNAL * (double)length);
    pass->noise_before_row = errors->noise;
    pass->signal_before_row = errors->signal;
    if (noise <= errors->worst_row * errors->worst_row * signal)
        return;
    errors->worst_row = sqrt(noise / signal);
    errors->worst_row_at = end - length;
    errors->noise_in_worst_row = noise;
}

static void load_chunk(Values values, size_t start, size_t length, double *chunk)
{
    const char *data = values.data + start * element_size(values.element);
    element_load_many(values.element, data, length, chunk);
}

Errors errors_measure(Values expected, Values actual, size_t count, const Measure *measure)
{
    Pass pass = {.expected = expected, .actual = actual, .measure = *measure};
    size_t row_end = measure->row_length;
    for (size_t start = 0; start < count; start += CHUNK_VALUES) {
        size_t length = MIN(CHUNK_VALUES, count - start);
        double expected_chunk[CHUNK_VALUES];
        double actual_chunk[CHUNK_VALUES];
        load_chunk(expected, start, length, expected_chunk);
        load_chunk(actual, start, length, actual_chunk);
        for (size_t i = 0; i < length; i++) {
            add_value(&pass, start + i, expected_chunk[i], actual_chunk[i]);
            if (start + i + 1 == row_end) {
                end_row(&pass, row_end);
                row_end += measure->row_length;
            }
        }
    }
    double lengths = sqrt(pass.expected_squares) * sqrt(pass.actual_squares);
    pass.errors.cosine = NAN;
    if (isnormal(lengths))
        pass.errors.cosine = fmax(-1, fmin(pass.products / lengths, 1));
    return pass.errors;
}

/* The square of the distance between two rows; or some part of it that is above `enough`. */
static double row_distance(Values a, size_t a_at, Values b, size_t b_at, size_t length,
                           double enough)
{
    double sum = 0;
    for (size_t i = 0; i < length && sum <= enough; i++) {
        double error = (double)(element_load(a.element, a.data, a_at + i) -
                                element_load(b.element, b.data, b_at + i));
        sum += error * error;
    }
    return sum;
}

bool errors_find_copied_row(Values expected, Values actual, size_t count, size_t row_length,
                            size_t row_at, size_t *other_at)
{
    /* Among many short rows, such as the pixels of an image, some other row is always near. */
    if (count / row_length > 4 * row_length)
        return false;
    double own = row_distance(expected, row_at, actual, row_at, row_length, INFINITY);
    double near = own / (COPY_IS_NEARER * COPY_IS_NEARER);
    for (*other_at = 0; *other_at < count; *other_at += row_length) {
        if (row_distance(expected, *other_at, actual, row_at, row_length, near) < near)
            return true;
    }
    return false;
}

static int by_size(const void *a, const void *b)
{
    double difference = *(const double *)a - *(const double *)b;
    return (difference > 0) - (difference < 0);
}

double errors_median_around(Values expected, Values actual, size_t count, double centre, size_t at)
{
    size_t start = at - MIN(at, NEIGHBOURS / 2);
    size_t length = MIN(NEIGHBOURS, count - start);
    double expected_chunk[NEIGHBOURS];
    double actual_chunk[NEIGHBOURS];
    load_chunk(expected, start, length, expected_chunk);
    load_chunk(actual, start, length, actual_chunk);
    double shares[NEIGHBOURS] = {0};
    size_t found = 0;
    for (size_t i = 0; i < length; i++) {
        double size = fmax(fabs(expected_chunk[i] - centre), fabs(actual_chunk[i] - centre));
        double share = fabs(actual_chunk[i] - expected_chunk[i]) / size;
        if (isfinite(share) && start + i != at)
            shares[found++] = share;
    }
    qsort(shares, found, sizeof *shares, by_size);
    return shares[found / 2];
}
