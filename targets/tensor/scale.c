#include "targets/tensor/scale.h"

#include "targets/tensor/element.h"

#include <math.h>

/* Sizes are counted by the top bits of their doubles: four bins for each power of two. */
#define BINS_PER_DOUBLING 4
#define BIN_SHIFT 50
#define BINS (2047 * BINS_PER_DOUBLING) /* the bins after these are not finite, and 0 has zeros */

/* A mask is large, its values are within 8 times of each other, and 64 times above all others. */
#define SMALLEST_MASK 8192.0
#define MASK_WIDTH (3 * BINS_PER_DOUBLING)
#define MASK_GAP (6 * BINS_PER_DOUBLING)

#define OUTLIER_RATIO 16 /* a value counts as at most so many times the median */
#define PEAK_RATIO 64
#define SAMPLE_SIZE 4096

typedef union {
    double size;
    uint64_t bits;
} Size;

static int bin_of(double size)
{
    return (int)((Size){.size = size}.bits >> BIN_SHIFT);
}

static double middle_of(int bin)
{
    return (Size){.bits = (2 * (uint64_t)bin + 1) << (BIN_SHIFT - 1)}.size;
}

static size_t *count_sizes(Element element, const char *values, size_t count, double centre)
{
    size_t *bins = g_new0(size_t, BINS + BINS_PER_DOUBLING);
    double chunk[CHUNK_VALUES];
    for (size_t start = 0; start < count; start += CHUNK_VALUES) {
        size_t length = MIN(CHUNK_VALUES, count - start);
        element_load_many(element, values + start * element_size(element), length, chunk);
        for (size_t i = 0; i < length; i++)
            bins[bin_of(fabs(chunk[i] - centre))]++;
    }
    return bins;
}

/* The highest bin up to `bin` that has values; or 0. */
static int highest_bin(const size_t *bins, int bin)
{
    while (bin > 0 && !bins[bin])
        bin--;
    return bin;
}

static int highest_bin_below_masks(const size_t *bins)
{
    int top = highest_bin(bins, BINS - 1);
    while (top >= bin_of(SMALLEST_MASK)) {
        int next = highest_bin(bins, top - MASK_WIDTH);
        bool is_alone = !next && !bins[0]; /* with not even a zero to be a mask for */
        if (top - next < MASK_GAP || is_alone)
            break;
        top = next;
    }
    return top;
}

static double typical_size(const size_t *bins, int top)
{
    size_t counted = 0;
    for (int bin = 1; bin <= top; bin++)
        counted += bins[bin];
    int median_bin = 0;
    for (size_t below = 0; 2 * below < counted; below += bins[median_bin])
        median_bin++;

    double median = middle_of(median_bin);
    double squares = 0;
    for (int bin = 1; bin <= top; bin++) {
        if (bins[bin])
            squares += (double)bins[bin] * pow(MIN(middle_of(bin) / median, OUTLIER_RATIO), 2);
    }
    /* Where most values are near zero, as a sigmoid's may be, their errors follow the peak. */
    double of_peak = MIN(middle_of(top) / PEAK_RATIO, 1);
    return MAX(median * sqrt(squares / (double)counted), of_peak);
}

Scale scale_measure(Element element, const void *values, size_t count, double centre)
{
    g_autofree size_t *bins = count_sizes(element, values, count, centre);
    int top = highest_bin_below_masks(bins);
    return (Scale){.typical = top ? typical_size(bins, top) : 0, .masks_from = 2 * middle_of(top)};
}

/* Even steps could meet the same column of each row. A prime step meets every value. */
size_t scale_sample_index(size_t nth, size_t count)
{
    return nth * 2147483647 % count;
}

double scale_find_centre(Element element, const void *values, size_t count)
{
    size_t taken = MIN(count, SAMPLE_SIZE);
    double sum = 0;
    for (size_t i = 0; i < taken; i++)
        sum += (double)element_load(element, values, scale_sample_index(i, count));
    return sum / (double)taken;
}
