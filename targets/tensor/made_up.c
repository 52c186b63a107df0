#include "targets/tensor/made_up.h"

#include "targets/tensor/element.h"

#define MOST_FRACTION_BITS 12
#define ZERO_SHARE 16 /* one float in so many is zero */

typedef struct {
    Element element; /* never complex */
    char *values;
    size_t count;
    uint64_t state;
} Filling;

/* SplitMix64. GRand is several times slower, and a variable in the environment changes it. */
static uint64_t next_random(Filling *filling)
{
    filling->state += 0x9e3779b97f4a7c15;
    uint64_t bits = filling->state;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
}

static int random_between(Filling *filling, int least, int most)
{
    return least + (int)(next_random(filling) % (uint64_t)(most - least + 1));
}

/* Stores as many of these as there is room for, so that a small tensor needs no luck for them. */
static void include(Filling *filling, const double *values, size_t count)
{
    size_t start = next_random(filling) % filling->count;
    for (size_t i = 0; i < MIN(count, filling->count); i++)
        element_store(filling->element, filling->values, (start + i) % filling->count, values[i]);
}

/* Each is a whole number of steps, which the type holds exactly. */
static void fill_floats(Filling *filling)
{
    int one = 1 << MIN(element_fraction_bits(filling->element), MOST_FRACTION_BITS);
    size_t levels = 4 * (size_t)one;
    size_t size = element_size(filling->element);
    g_autofree char *encoded = g_malloc_n(levels, size);
    for (size_t level = 0; level < levels; level++)
        element_store(filling->element, encoded, level, (double)level / one - 2);

    bool has_zeros = filling->count > ZERO_SHARE;
    for (size_t i = 0; i < filling->count; i++) {
        uint64_t bits = next_random(filling);
        if (!has_zeros || (bits >> 32) % ZERO_SHARE)
            memcpy(filling->values + i * size, encoded + (bits & (levels - 1)) * size, size);
    }

    double fraction = (double)random_between(filling, one / 4 + 1, one - 1) / one;
    double negative = (double)-random_between(filling, one / 4 + 1, 2 * one - 1) / one;
    double above_one = (double)random_between(filling, one + 1, 2 * one - 1) / one;
    const double needed[] = {fraction, negative, above_one, 0};
    include(filling, needed, G_N_ELEMENTS(needed));
}

static void fill_bytes(Filling *filling, uint64_t mask)
{
    size_t size = filling->count * element_size(filling->element);
    for (size_t at = 0; at < size; at += sizeof mask) {
        uint64_t bits = next_random(filling) & mask;
        memcpy(filling->values + at, &bits, MIN(sizeof bits, size - at));
    }
}

static void fill_small_integers(Filling *filling)
{
    fill_bytes(filling, UINT64_MAX);
    int half = element_size(filling->element) == 1 ? 0x80 : 0x8000;
    int least = element_kind(filling->element) == 'i' ? -half : 0;
    int most = least + 2 * half - 1;
    int high = random_between(filling, least + half + 2, most - 1);
    int low = random_between(filling, least + 2, least + half - 1);
    const double needed[] = {high, low, least, most};
    include(filling, needed, G_N_ELEMENTS(needed));
}

static void fill(Filling *filling)
{
    if (element_is_float(filling->element)) {
        fill_floats(filling);
    } else if (filling->element == ELEMENT_BOOL) {
        fill_bytes(filling, 0x0101010101010101);
        include(filling, (const double[]){true, false}, 2);
    } else if (element_size(filling->element) <= 2) {
        fill_small_integers(filling);
    } else {
        element_store(filling->element, filling->values, 0, 1);
        element_repeat_first(filling->element, filling->values, filling->count);
    }
}

static bool check_type(const TensorType *type, GError **error)
{
    g_autofree char *name = tensor_type_text(type);
    if (type->element == ELEMENT_UNKNOWN)
        return fail(error, ENOTSUP, "no values can be made up for %s; give --input", name);
    for (int axis = 0; axis < type->rank; axis++) {
        if (type->dims[axis] == DYNAMIC)
            return fail(error, EINVAL, "no values can be made up for %s; give --dim or --input",
                        name);
    }
    int64_t count = tensor_type_count(type);
    if (count < 0 || (size_t)count * element_size(type->element) > (size_t)MOST_MADE_UP_GIB << 30)
        return fail(error, E2BIG,
                    "%s is larger than the %d GiB that are made up for one input; give a smaller "
                    "--dim, or --input",
                    name, MOST_MADE_UP_GIB);
    return true;
}

Tensor *tensor_make_up(const TensorType *type, guint seed, GError **error)
{
    size_t size = 0;
    char *values = check_type(type, error) ? tensor_allocate(type, &size, error) : NULL;
    if (!values)
        return NULL;
    Element part = element_part(type->element);
    Filling filling = {
        .element = part, .values = values, .count = size / element_size(part), .state = seed};
    if (filling.count)
        fill(&filling);
    return tensor_new(type, g_bytes_new_take(values, size));
}
