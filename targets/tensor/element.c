#include "targets/tensor/element.h"

#include <float.h>
#include <math.h>

G_STATIC_ASSERT(G_BYTE_ORDER == G_LITTLE_ENDIAN);
G_STATIC_ASSERT(LDBL_MANT_DIG >= 64);

/* Which codes of a float are not finite. */
typedef enum {
    LIKE_IEEE,     /* those with the highest exponent */
    ALL_ONES,      /* only the highest code of each sign, which is NaN */
    NEGATIVE_ZERO, /* only that code, which is NaN */
} NonFinite;

typedef struct {
    const char *name;
    const char *mlir_name; /* if that is another */
    int onnx;
    char kind;
    size_t size;
    int fraction_bits;
    int bias;
    NonFinite non_finite;
} Encoding;

static const Encoding encodings[ELEMENTS] = {
    [ELEMENT_UNKNOWN] = {"unknown"},
    [ELEMENT_BOOL] = {"i1", NULL, 9, 'b', 1},
    [ELEMENT_I8] = {"i8", "si8", 3, 'i', 1},
    [ELEMENT_I16] = {"i16", "si16", 5, 'i', 2},
    [ELEMENT_I32] = {"i32", "si32", 6, 'i', 4},
    [ELEMENT_I64] = {"i64", "si64", 7, 'i', 8},
    [ELEMENT_U8] = {"ui8", NULL, 2, 'u', 1},
    [ELEMENT_U16] = {"ui16", NULL, 4, 'u', 2},
    [ELEMENT_U32] = {"ui32", NULL, 12, 'u', 4},
    [ELEMENT_U64] = {"ui64", NULL, 13, 'u', 8},
    [ELEMENT_F8E4M3FN] = {"f8E4M3FN", NULL, 17, 'f', 1, 3, 7, ALL_ONES},
    [ELEMENT_F8E4M3FNUZ] = {"f8E4M3FNUZ", NULL, 18, 'f', 1, 3, 8, NEGATIVE_ZERO},
    [ELEMENT_F8E5M2] = {"f8E5M2", NULL, 19, 'f', 1, 2, 15, LIKE_IEEE},
    [ELEMENT_F8E5M2FNUZ] = {"f8E5M2FNUZ", NULL, 20, 'f', 1, 2, 16, NEGATIVE_ZERO},
    [ELEMENT_BF16] = {"bf16", NULL, 16, 'f', 2, 7, 127, LIKE_IEEE},
    [ELEMENT_F16] = {"f16", NULL, 10, 'f', 2, 10, 15, LIKE_IEEE},
    [ELEMENT_F32] = {"f32", NULL, 1, 'f', 4, 23, 127, LIKE_IEEE},
    [ELEMENT_F64] = {"f64", NULL, 11, 'f', 8, 52, 1023, LIKE_IEEE},
    [ELEMENT_COMPLEX64] = {"cf64", "complex<f32>", 14, 'c', 8, 23, 127, LIKE_IEEE},
    [ELEMENT_COMPLEX128] = {"cf128", "complex<f64>", 15, 'c', 16, 52, 1023, LIKE_IEEE},
};

const char *element_name(Element element)
{
    return encodings[element].name;
}

Element element_from_name(const char *name)
{
    for (Element element = ELEMENT_BOOL; element < ELEMENTS; element++) {
        const Encoding *encoding = &encodings[element];
        if (streq(name, encoding->name) || (name && streq(name, encoding->mlir_name)))
            return element;
    }
    return ELEMENT_UNKNOWN;
}

Element element_from_onnx(int data_type)
{
    for (Element element = ELEMENT_BOOL; element < ELEMENTS; element++) {
        if (encodings[element].onnx == data_type)
            return element;
    }
    return ELEMENT_UNKNOWN;
}

Element element_from_numpy(char kind, size_t size)
{
    for (Element element = ELEMENT_BOOL; element < ELEMENTS; element++) {
        bool matches = element_kind(element) == kind && element_size(element) == size;
        if (matches && element_is_in_numpy(element))
            return element;
    }
    return ELEMENT_UNKNOWN;
}

size_t element_size(Element element)
{
    return encodings[element].size;
}

char element_kind(Element element)
{
    return encodings[element].kind;
}

bool element_is_float(Element element)
{
    return element_kind(element) == 'f' || element_kind(element) == 'c';
}

bool element_is_integer(Element element)
{
    return element_kind(element) == 'i' || element_kind(element) == 'u';
}

bool element_is_in_numpy(Element element)
{
    bool is_f8 = element_is_float(element) && element_size(element) == 1;
    return element != ELEMENT_UNKNOWN && element != ELEMENT_BF16 && !is_f8;
}

bool element_holds_bits_of(Element stored, Element meant)
{
    if (stored == ELEMENT_U16 && meant == ELEMENT_BF16)
        return true;
    return element_is_integer(stored) && element_is_integer(meant) &&
           element_size(stored) == element_size(meant);
}

Element element_part(Element element)
{
    if (element_kind(element) != 'c')
        return element;
    return element_from_numpy('f', element_size(element) / 2);
}

int element_fraction_bits(Element element)
{
    return encodings[element].fraction_bits;
}

double element_smallest(Element element)
{
    return ldexp(1, 1 - encodings[element].bias - encodings[element].fraction_bits);
}

static unsigned sign_bit(const Encoding *encoding)
{
    return encoding->size == 1 ? 0x80 : 0x8000;
}

/* The first code after those of the finite positive values. */
static unsigned overflow_code(const Encoding *encoding)
{
    if (encoding->non_finite == LIKE_IEEE)
        return sign_bit(encoding) - (1U << encoding->fraction_bits);
    return encoding->non_finite == ALL_ONES ? sign_bit(encoding) - 1 : sign_bit(encoding);
}

static unsigned nan_code(const Encoding *encoding)
{
    unsigned quiet = encoding->non_finite == LIKE_IEEE ? 1U << (encoding->fraction_bits - 1) : 0;
    return overflow_code(encoding) | quiet;
}

static float decode_small_float(const Encoding *encoding, unsigned code)
{
    float sign = code & sign_bit(encoding) ? -1 : 1;
    unsigned magnitude = code & ~sign_bit(encoding);
    if (encoding->non_finite == LIKE_IEEE && magnitude == overflow_code(encoding))
        return sign * INFINITY;
    if (magnitude >= overflow_code(encoding) || code == nan_code(encoding))
        return NAN;
    int exponent = MAX((int)(magnitude >> encoding->fraction_bits), 1);
    unsigned steps = magnitude - ((unsigned)(exponent - 1) << encoding->fraction_bits);
    return sign * ldexpf((float)steps, exponent - encoding->bias - encoding->fraction_bits);
}

static unsigned encode_small_float(const Encoding *encoding, double value)
{
    if (isnan(value))
        return nan_code(encoding);
    unsigned magnitude = value == 0 ? 0 : overflow_code(encoding);
    if (value != 0 && isfinite(value)) {
        int exponent = MAX(ilogb(value) + encoding->bias, 1);
        double steps =
            rint(ldexp(fabs(value), encoding->bias + encoding->fraction_bits - exponent));
        unsigned code = ((unsigned)(exponent - 1) << encoding->fraction_bits) + (unsigned)steps;
        magnitude = MIN(code, overflow_code(encoding));
    }
    bool has_sign = signbit(value) && (magnitude || encoding->non_finite != NEGATIVE_ZERO);
    return has_sign ? magnitude | sign_bit(encoding) : magnitude;
}

static float *decode_all(const Encoding *encoding)
{
    unsigned codes = 2 * sign_bit(encoding);
    float *values = g_new(float, codes);
    for (unsigned code = 0; code < codes; code++)
        values[code] = decode_small_float(encoding, code);
    return values;
}

/* The value of each code of a float of one or two bytes. */
static const float *small_float_values(Element element)
{
    static float *tables[ELEMENTS];
    if (g_once_init_enter(&tables[element]))
        g_once_init_leave(&tables[element], decode_all(&encodings[element]));
    return tables[element];
}

/* A copy of a constant size is one instruction, and any other is a call. */
static inline uint64_t load_bits(const void *array, size_t index, size_t size)
{
    const uint8_t *at = (const uint8_t *)array + index * size;
    uint64_t bits = 0;
    if (size == 1)
        memcpy(&bits, at, 1);
    else if (size == 2)
        memcpy(&bits, at, 2);
    else if (size == 4)
        memcpy(&bits, at, 4);
    else
        memcpy(&bits, at, 8);
    return bits;
}

typedef union {
    uint64_t bits;
    float f32;
    double f64;
} FloatBits;

static int64_t extend_sign(uint64_t bits, size_t size)
{
    size_t unused = 64 - 8 * size;
    return (int64_t)(bits << unused) >> unused;
}

Number element_load(Element element, const void *array, size_t index)
{
    uint64_t bits = load_bits(array, index, element_size(element));
    if (element == ELEMENT_F32)
        return (FloatBits){.bits = bits}.f32;
    if (element == ELEMENT_F64)
        return (FloatBits){.bits = bits}.f64;
    if (element_kind(element) == 'f')
        return small_float_values(element)[bits];
    if (element_kind(element) == 'i')
        return extend_sign(bits, element_size(element));
    return element == ELEMENT_BOOL ? bits != 0 : bits;
}

static void load_floats(Element element, const void *array, size_t count, double *values)
{
    size_t size = element_size(element);
    if (element == ELEMENT_F64) {
        memcpy(values, array, count * size);
    } else if (element == ELEMENT_F32) {
        for (size_t i = 0; i < count; i++)
            values[i] = (FloatBits){.bits = load_bits(array, i, sizeof(float))}.f32;
    } else {
        const float *table = small_float_values(element);
        for (size_t i = 0; i < count; i++)
            values[i] = table[load_bits(array, i, size)];
    }
}

void element_load_many(Element element, const void *array, size_t count, double *values)
{
    size_t size = element_size(element);
    if (element_is_float(element)) {
        load_floats(element, array, count, values);
    } else if (element_kind(element) == 'i') {
        for (size_t i = 0; i < count; i++)
            values[i] = (double)extend_sign(load_bits(array, i, size), size);
    } else {
        uint64_t most = element == ELEMENT_BOOL ? 1 : UINT64_MAX;
        for (size_t i = 0; i < count; i++)
            values[i] = (double)MIN(load_bits(array, i, size), most);
    }
}

static bool is_in_range(Element element, Number value)
{
    uint64_t most = UINT64_MAX >> (64 - 8 * element_size(element));
    if (element == ELEMENT_BOOL)
        most = 1;
    if (element_kind(element) != 'i')
        return value >= 0 && value <= most;
    most /= 2;
    return value >= -(Number)most - 1 && value <= most;
}

bool element_store(Element element, void *array, size_t index, Number value)
{
    FloatBits stored = {0};
    bool is_held = true;
    if (element == ELEMENT_F32) {
        stored.f32 = (float)value;
    } else if (element == ELEMENT_F64) {
        stored.f64 = (double)value;
    } else if (element_is_float(element)) {
        stored.bits = encode_small_float(&encodings[element], (double)value);
    } else if (!is_in_range(element, value)) {
        is_held = false;
    } else if (value < 0) {
        stored.bits = (uint64_t)(int64_t)value;
        is_held = (int64_t)stored.bits == value;
    } else {
        stored.bits = (uint64_t)value;
        is_held = stored.bits == value;
    }
    size_t size = element_size(element);
    memcpy((uint8_t *)array + index * size, &stored, size);
    return is_held;
}

void element_repeat_first(Element element, void *array, size_t count)
{
    size_t size = count * element_size(element);
    for (size_t filled = element_size(element); filled < size; filled *= 2)
        memcpy((char *)array + filled, array, MIN(filled, size - filled));
}

char *element_value_text(Element element, Number value)
{
    if (!element_is_float(element) || !isfinite(value))
        return isnan(value) ? g_strdup("nan") : g_strdup_printf("%.0Lf", value);
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    /* With fewer digits than it has before its point, 100 would be 1e+02. */
    int whole_digits = fabsl(value) >= 1 && fabsl(value) < 1e6 ? (int)log10l(fabsl(value)) + 1 : 1;
    for (int digits = whole_digits; digits <= DBL_DECIMAL_DIG; digits++) {
        char format[16];
        g_snprintf(format, sizeof format, "%%.%dg", digits);
        g_ascii_formatd(text, sizeof text, format, (double)value);
        uint64_t stored = 0;
        element_store(element, &stored, 0, g_ascii_strtod(text, NULL));
        if (element_load(element, &stored, 0) == value)
            break;
    }
    return g_strdup(text);
}
