#include "targets/tensor/parts.h"

#include "targets/tensor/element.h"

#include <math.h>

#define MOST_SLICES 1024
#define SAMPLE_SIZE 256 /* of each slice */
#define FEWEST_VALUES 16
#define GAP 16 /* between the sizes of two parts; chance rarely leaves so wide a one */
#define SHARE_PER_NOISE 8
#define LEAST_ERROR 1e-3 /* of the scale, or of 1: a sigmoid's tail is not computed more finely */

/* The values at one position of an axis. */
typedef struct {
    int position;
    int non_zero; /* in the sample */
    double size;  /* the mean of those */
} Slice;

typedef struct {
    Values expected, actual;
    const Measure *measure;
    size_t before, length, after; /* the sizes of the axes before it, of itself, and of the rest */
} Axis;

typedef struct {
    size_t count;
    double expected[SAMPLE_SIZE];
    double error[SAMPLE_SIZE];
} Sample;

/* Leaves out masks, and what is not finite. */
static void take_sample(const Axis *axis, int position, Sample *sample)
{
    size_t count = axis->before * axis->after;
    sample->count = 0;
    for (size_t i = 0; i < MIN(count, SAMPLE_SIZE); i++) {
        size_t in_slice = scale_sample_index(i, count);
        size_t row = in_slice / axis->after * axis->length + (size_t)position;
        size_t index = row * axis->after + in_slice % axis->after;
        double expected = (double)element_load(axis->expected.element, axis->expected.data, index);
        double actual = (double)element_load(axis->actual.element, axis->actual.data, index);
        if (!isfinite(actual) || !(fabs(expected) < axis->measure->scale.masks_from))
            continue;
        sample->expected[sample->count] = expected;
        sample->error[sample->count] = fabs(actual - expected);
        sample->count++;
    }
}

/* Sums of squares. */
typedef struct {
    double errors;
    double variety; /* of each value's distance from its slice's mean */
} Sums;

static Slice measure_slice(const Axis *axis, int position, Sums *sums)
{
    Sample sample;
    take_sample(axis, position, &sample);
    Slice slice = {.position = position};
    double total = 0;
    for (size_t i = 0; i < sample.count; i++) {
        total += sample.expected[i];
        slice.size += fabs(sample.expected[i]);
        slice.non_zero += sample.expected[i] != 0;
    }
    slice.size /= MAX(slice.non_zero, 1);
    for (size_t i = 0; i < sample.count; i++) {
        sums->errors += pow(sample.error[i], 2);
        sums->variety += pow(sample.expected[i] - total / (double)sample.count, 2);
    }
    return slice;
}

static int largest_first(const void *a, const void *b)
{
    double difference = ((const Slice *)b)->size - ((const Slice *)a)->size;
    return (difference > 0) - (difference < 0);
}

static bool is_mostly_wrong(const Axis *axis, const Slice *slices, size_t count, double share)
{
    double least = LEAST_ERROR * MIN(axis->measure->scale.typical, 1) + axis->measure->step;
    size_t judged = 0;
    size_t wrong = 0;
    for (size_t s = 0; s < count; s++) {
        Sample sample;
        take_sample(axis, slices[s].position, &sample);
        for (size_t i = 0; i < sample.count; i++) {
            double size = fabs(sample.expected[i]);
            if (size <= least && sample.error[i] <= least)
                continue;
            judged++;
            wrong += size > 0 && sample.error[i] > MAX(share * size, least);
        }
    }
    return wrong >= FEWEST_VALUES && 2 * wrong > judged;
}

static size_t end_of_part(const Slice *slices, size_t start, size_t count)
{
    size_t end = start + 1;
    while (end < count && slices[end].size * GAP > slices[end - 1].size)
        end++;
    return end;
}

/* The first position of a wrong part; or -1. */
static int find_along(const Axis *axis, double share)
{
    g_autofree Slice *slices = g_new(Slice, axis->length);
    Sums sums = {0};
    for (size_t i = 0; i < axis->length; i++)
        slices[i] = measure_slice(axis, (int)i, &sums);
    /* Where rows are much alike, a column may be small by chance, and has the others' noise. */
    share = fmax(share, SHARE_PER_NOISE * sqrt(sums.errors / sums.variety));
    qsort(slices, axis->length, sizeof *slices, largest_first);

    size_t start = end_of_part(slices, 0, axis->length);
    while (start < axis->length) {
        size_t end = end_of_part(slices, start, axis->length);
        int first = slices[start].position;
        for (size_t i = start; i < end; i++)
            first = MIN(first, slices[i].position);
        if (is_mostly_wrong(axis, slices + start, end - start, share))
            return first;
        start = end;
    }
    return -1;
}

bool parts_find_wrong(Values expected, Values actual, const TensorType *type,
                      const Measure *measure, double share, SmallPart *found)
{
    Axis axis = {.expected = expected, .actual = actual, .measure = measure, .before = 1};
    axis.after = (size_t)tensor_type_count(type);
    for (found->axis = 0; found->axis < type->rank; found->axis++) {
        axis.length = (size_t)type->dims[found->axis];
        axis.after /= axis.length;
        bool may_have_parts = axis.length > 1 && axis.length <= MOST_SLICES &&
                              axis.before * axis.after >= FEWEST_VALUES;
        found->first = may_have_parts ? find_along(&axis, share) : -1;
        if (found->first >= 0)
            return true;
        axis.before *= axis.length;
    }
    return false;
}
