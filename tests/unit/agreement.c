/* The default tolerance passes roundings and fails faults, whatever a tensor's size and scale. */
#include "targets/tensor/compare.h"
#include "targets/tensor/element.h"
#include "targets/tensor/files.h"

#include <math.h>

static const Tolerance plain = {.given = NAN, .narrowest = ELEMENT_F32};
static const Tolerance in_f16 = {.given = NAN, .narrowest = ELEMENT_F16};
static const Tolerance in_f64 = {.given = NAN, .narrowest = ELEMENT_F64};
static const Tolerance quantized = {.given = NAN, .narrowest = ELEMENT_F32, .is_quantized = true};
static const Tolerance given = {.given = 0.01, .narrowest = ELEMENT_F16, .is_quantized = true};

/* Takes both tensors. */
static Agreement compare(Tensor *expected, Tensor *actual, const Tolerance *tolerance)
{
    g_autoptr(GPtrArray) expected_list = tensors_new();
    g_autoptr(GPtrArray) actual_list = tensors_new();
    g_ptr_array_add(expected_list, expected);
    g_ptr_array_add(actual_list, actual);
    return tensors_compare(expected_list, actual_list, tolerance);
}

static Agreement compare_texts(const char *expected, const char *actual, const Tolerance *tolerance)
{
    return compare(tensor_from_text(expected, NULL), tensor_from_text(actual, NULL), tolerance);
}

typedef struct {
    const char *expected, *actual;
    const Tolerance *tolerance;
    const char *difference; /* a part of it */
} Case;

static const Case cases[] = {
    {"2x2xf32=1,2,3,4", "2x2xf32=1,2.1,30,4", &plain,
     "2 of 4 values differ in output 0; the worst, at [1, 0], is 30 instead of 3"},
    {"f32=1", "f32=1.00001", &plain, NULL},
    {"f32=1", "f32=1.001", &plain, "the worst is 1.001 instead of 1"},
    {"3xf32=0,1,2", "3xf32=-0.01,1,2", &plain, "1 of 3"},
    {"2xf32=3e-12", "2xf32=0", &plain, "2 of 2"},
    {"2xf32=1e-40,0", "2xf32=0", &plain, NULL},
    {"3xf32=0", "3xf32=1e-7", &plain, NULL},
    {"3xf32=0", "3xf32=1e-4", &plain, "3 of 3"},
    {"3xf32=0", "3xf32=0.1", &quantized, "3 of 3"},
    {"3xf32=450,1e-13,0", "3xf32=450,1e-5,1e-5", &plain, NULL},
    {"4xf32=0.9,1e-9,1e-9,1e-9", "4xf32=0.9,0,6e-8,0", &plain, NULL},
    {"4xf32=-1e30,-1e30,-1e30,1e-5", "4xf32=-1e30,-1e30,-1e30,0", &plain, "1 of 4"},
    {"4xf32=-1e9,-1e9,-1e4,2", "4xf32=-1e9,-1e9,-1e4,2.4", &quantized, "1 of 4"},
    {"2xf32=-3e38,0", "2xf32=-3e38,1", &plain, "1 of 2"},
    {"4xf32=5000,1,2,1", "4xf32=5000,1,2,1.01", &plain, "1 of 4"},
    {"2xf32=1e5", "2xf32=1.2e5", &quantized, "2 of 2"},
    {"3xf32=nan,inf,-inf", "3xf16=nan,inf,-inf", &plain, NULL},
    {"3xf32=1,inf,1", "3xf32=9,-inf,1", &quantized, "at [1], is -inf instead of inf"},
    {"f32=nan", "f32=1", &given, "is 1 instead of nan"},
    {"f64=1", "f64=1.0000001", &in_f64, "is 1.0000001 instead of 1"},
    {"f64=1", "f64=1.0000001", &plain, NULL},
    {"f64=0.1", "f32=0.1", &in_f64, NULL},
    {"2xf64=1e300,1e-300", "2xf64=-1e300,1e-300", &in_f64, "1 of 2"},
    {"2xf32=1.0004,3", "2xf16=1,3", &plain, NULL},
    {"2xf16=1,3", "2xf16=1.05,3.15", &in_f16, "2 of 2"},
    {"2xf32=100,0", "2xf32=101,0.0099", &given, NULL},
    {"2xf32=100,0", "2xf32=101.02,0.0101", &given, "2 of 2"},
    {"2xi8=100,0", "2xi8=101,0", &given, "1 of 2"},
    {"2xi32=100000,0", "2xi32=100001,0", &in_f16, "1 of 2"},
    {"i64=9007199254740993", "i64=9007199254740992", &plain, "instead of 9007199254740993"},
    {"ui8=200", "i8=200", &plain, NULL},
    {"ui16=0x3fc0", "bf16=1.5", &plain, NULL},
    {"2xi64=1,2", "2xf32=1,2", &plain, NULL},
    {"3xui8=127,130,200", "3xui8=128,129,200", &quantized, NULL},
    {"4xui8=120,136,125,131", "4xui8=128", &quantized, "4 of 4"},
    {"5x2xi32=18", "5x2xi32=6", &quantized, "10 of 10"},
    {"i64=500", "i64=501", &quantized, "1 of 1"},
    {"i32=500", "i32=501", &quantized, "1 of 1"},
    {"2xi1=1,0", "2xi1=1,1", &quantized, "1 of 2"},
    {"2xf32=1,1.3", "2xf32=1.3,1", &quantized, "as a whole"},
    {"2x3xf32", "3x2xf32", &plain, "output 0 is 3x2xf32 instead of 2x3xf32"},
    {"f32", "1xf32", &plain, "is 1xf32 instead of f32"},
    {"0x3xf32", "0x3xf32", &plain, NULL},
    {"0x3xf32", "0x4xf32", &plain, "instead of 0x3xf32"},
    {"2xcf64", "2xcf128", &plain, NULL},
    {"2xcf64", "2xf64", &plain, "instead of 2xcf64"},
    {NULL},
};

static void small_cases(void)
{
    FOR_EACH_ROW (Case, row, cases, expected) {
        g_autofree char *said =
            compare_texts(row->expected, row->actual, row->tolerance).difference;
        bool is_right = said && row->difference ? strstr(said, row->difference) != NULL
                                                : said == row->difference;
        if (!is_right)
            g_test_fail_printf("%s for %s: %s", row->actual, row->expected, said ? said : "agrees");
    }
}

static void figures(void)
{
    Agreement found = compare_texts("4xf32=3,4,nan,0", "4xf32=4,3,nan,inf", &given);
    g_free(found.difference);
    g_assert_true(found.values == 4 && found.non_finite == 2 && found.without_finite == -1);
    g_assert_true(found.largest_error == 1 && found.tolerance == 0.01);
    g_assert_cmpfloat_with_epsilon(found.cosine, 24.0 / 25, 1e-12);

    found = compare_texts("2xf32=nan", "2xf32=nan", &plain);
    g_assert_true(!found.difference && found.without_finite == 0 && isnan(found.cosine));
    g_assert_cmpint(compare_texts("0xf32", "0xf32", &plain).without_finite, ==, -1);
}

/* Values that are spread normally, and another build's, which has noise. */
typedef struct {
    TensorType type;
    size_t count, row_length;
    double unit, zero; /* a value x is stored as zero + unit * x */
    double *expected, *actual;
    const Tolerance *tolerance;
} Pair;

static double random_normal(void)
{
    return sqrt(-2 * log(1 - g_test_rand_double())) * cos(2 * G_PI * g_test_rand_double());
}

static Tensor *store(const Pair *pair, const double *values, double factor)
{
    size_t size = 0;
    void *bytes = tensor_allocate(&pair->type, &size, NULL);
    for (size_t i = 0; i < pair->count; i++) {
        double value = pair->zero + pair->unit * factor * values[i];
        if (!element_is_float(pair->type.element))
            value = fmin(fmax(rint(value), 0), 255);
        element_store(pair->type.element, bytes, i, value);
    }
    return tensor_new(&pair->type, g_bytes_new_take(bytes, size));
}

static bool agrees(const Pair *pair, const double *actual, double factor)
{
    g_autofree char *difference =
        compare(store(pair, pair->expected, 1), store(pair, actual, factor), pair->tolerance)
            .difference;
    return !difference;
}

static void check_wrong_row(const Pair *pair)
{
    g_autofree double *wrong = g_memdup2(pair->actual, pair->count * sizeof(double));
    double *last = wrong + pair->count - pair->row_length;
    memcpy(last, wrong, pair->row_length * sizeof(double));
    g_assert_false(agrees(pair, wrong, 1));
    memset(last, 0, pair->row_length * sizeof(double));
    g_assert_false(agrees(pair, wrong, 1));
}

static void check_wrong_column(const Pair *pair)
{
    g_autofree double *wrong = g_memdup2(pair->actual, pair->count * sizeof(double));
    for (size_t i = pair->row_length - 4; i < pair->count; i += pair->row_length)
        memset(wrong + i, 0, 4 * sizeof(double));
    g_assert_false(agrees(pair, wrong, 1));
}

/* The rows differ from each other by `variety`. */
static void check_pair(Pair pair, size_t rows, double variety, double noise)
{
    pair.count = rows * pair.row_length;
    pair.type.rank = 2;
    pair.type.dims[0] = (int64_t)rows;
    pair.type.dims[1] = (int64_t)pair.row_length;
    g_autofree double *expected = g_new(double, pair.count);
    g_autofree double *actual = g_new(double, pair.count);
    for (size_t i = 0; i < pair.count; i++) {
        double first_row = i < pair.row_length ? 0 : expected[i % pair.row_length];
        double own = i < pair.row_length ? 1 : variety;
        expected[i] = sqrt(1 - own * own) * first_row + own * random_normal();
        if (pair.count <= 16) /* a few values near zero have no scale to tell noise by */
            expected[i] += copysign(1, expected[i]);
        actual[i] = expected[i] + noise * random_normal();
    }
    pair.expected = expected;
    pair.actual = actual;
    g_assert_true(agrees(&pair, actual, 1));
    const double factors[] = {0, -1, 1.2, 0.8};
    for (size_t i = 0; i < G_N_ELEMENTS(factors); i++)
        g_assert_false(agrees(&pair, actual, factors[i]));
    if (rows > 1)
        check_wrong_row(&pair);
    if (rows > 1 && variety == 1 && noise <= 0.015)
        check_wrong_column(&pair);
}

static void roundings_pass_and_faults_fail(void)
{
    for (int round = 0; round < 48; round++) {
        double unit = pow(10, g_test_rand_double_range(-8, 8));
        Pair floats = {.type.element = ELEMENT_F32, .row_length = 128, .unit = unit};
        floats.tolerance = &plain;
        check_pair(floats, 32, 1, 1e-5);
        floats.tolerance = &in_f16;
        check_pair(floats, 32, 1, 0.015);
        floats.tolerance = &quantized;
        check_pair(floats, 32, 1, 0.2);
        check_pair(floats, 32, 1, 0.01);
        check_pair(floats, 64, 0.2, 0.001);
        floats.row_length = 1 + (size_t)round % 16;
        check_pair(floats, 1, 1, 0.01);

        Pair bytes = {.type.element = ELEMENT_U8,
                      .row_length = 128,
                      .unit = 20,
                      .zero = 128,
                      .tolerance = &quantized};
        check_pair(bytes, 32, 1, 0.1);
    }
}

/* Four sides of each box in pixels, and its score; along the last axis or the first. */
static void check_detections(const Tolerance *tolerance, double noise, bool is_transposed)
{
    enum { BOXES = 100, FIELDS = 5, COUNT = BOXES * FIELDS };
    double expected[COUNT];
    double actual[COUNT];
    double wrong[COUNT];
    Pair pair = {.type = {.element = ELEMENT_F32, .rank = 2},
                 .count = COUNT,
                 .unit = 1,
                 .expected = expected,
                 .tolerance = tolerance};
    pair.type.dims[is_transposed] = BOXES;
    pair.type.dims[!is_transposed] = FIELDS;
    const double factors[] = {0, -1, 2};
    for (size_t f = 0; f < G_N_ELEMENTS(factors); f++) {
        for (size_t i = 0; i < COUNT; i++) {
            bool is_score = (is_transposed ? i / BOXES : i % FIELDS) == FIELDS - 1;
            double range = is_score ? 1 : 640;
            expected[i] = range * g_test_rand_double();
            actual[i] = expected[i] + range * noise * random_normal();
            wrong[i] = is_score ? factors[f] * actual[i] : actual[i];
        }
        g_assert_true(agrees(&pair, actual, 1));
        g_assert_false(agrees(&pair, wrong, 1));
    }
}

static void small_parts_count(void)
{
    for (int round = 0; round < 32; round++) {
        check_detections(&plain, 1e-7, round % 2);
        check_detections(&in_f16, 0.001, round % 2);
        check_detections(&quantized, 0.01, round % 2);
    }
}

/* A batch of like inputs gives like rows, and one of few columns is often near zero. */
static void a_column_that_is_small_by_chance_is_no_part(void)
{
    enum { ROWS = 32, COLUMNS = 10, COUNT = ROWS * COLUMNS };
    double expected[COUNT];
    double actual[COUNT];
    Pair pair = {.type = {.element = ELEMENT_F32, .rank = 2, .dims = {ROWS, COLUMNS}},
                 .count = COUNT,
                 .unit = 1,
                 .expected = expected,
                 .tolerance = &quantized};
    for (int round = 0; round < 32; round++) {
        for (size_t i = 0; i < COUNT; i++) {
            expected[i] = (double)(i % COLUMNS) + 0.02 * random_normal();
            actual[i] = (double)(i % COLUMNS) + 0.02 * random_normal();
        }
        g_assert_true(agrees(&pair, actual, 1));
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_set_nonfatal_assertions();
    g_test_add_func("/agreement/cases", small_cases);
    g_test_add_func("/agreement/figures", figures);
    g_test_add_func("/agreement/roundings", roundings_pass_and_faults_fail);
    g_test_add_func("/agreement/small-parts", small_parts_count);
    g_test_add_func("/agreement/small-by-chance", a_column_that_is_small_by_chance_is_no_part);
    return g_test_run();
}
