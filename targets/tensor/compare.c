/* There are three rules. Where a model computes finely, each value must be close. Where it rounds
 * coarsely, two right builds differ by a noise, which in a quantized language model is a fifth of
 * the values themselves. No limit on single values admits that and refuses a wrong scale, so the
 * errors are judged together: noise is limited, leans no way, and has no row, value or small part
 * that stands out. Labels and indices are no amounts, and of those a quantized model may change a
 * few. */
#include "targets/tensor/compare.h"

#include "targets/tensor/element.h"
#include "targets/tensor/parts.h"

#include <float.h>
#include <math.h>

#define F32_TOLERANCE 1e-4
#define F64_TOLERANCE 1e-9
#define SIZE_OF_ZEROS (1.0 / 32) /* for an output that has no size of its own */
#define FEW_VALUES 64
#define SHORTEST_ROW 16
#define LABELS_PER_CHANGE 20

/* What roundings explain, as shares of the values. The last four grow with the noise. */
typedef struct {
    double noise;
    double noise_of_few; /* also the most that errors may ever lean */
    double lean;         /* by a wrong scale or a wrong zero */
    double in_row;
    double in_value;
    double in_small_part;
} Limits;

/* Against ONNX Runtime, MiniLM has a noise of up to 0.23 if it is quantized, and 0.015 in f16. */
static const Limits limits_of_8_bits = {.noise = 0.3,
                                        .noise_of_few = 0.15,
                                        .lean = 0.05,
                                        .in_row = 0.25,
                                        .in_value = 0.5,
                                        .in_small_part = 0.5};
static const Limits limits_of_bf16 = {.noise = 0.2,
                                      .noise_of_few = 0.1,
                                      .lean = 0.03,
                                      .in_row = 0.15,
                                      .in_value = 0.08,
                                      .in_small_part = 0.4};
static const Limits limits_of_f16 = {.noise = 0.05,
                                     .noise_of_few = 0.03,
                                     .lean = 0.01,
                                     .in_row = 0.04,
                                     .in_value = 0.02,
                                     .in_small_part = 0.2};

#define LEAN_PER_NOISE 0.25
#define ROW_PER_NOISE 3.5
#define VALUE_PER_NOISE 8
#define MOST_IN_ROW 0.95 /* a row of zeros is off by 1 */

typedef enum { EACH_IS_CLOSE, ERRORS_ARE_NOISE, MOST_ARE_EQUAL } Rule;

typedef struct {
    const TensorType *type; /* the actual one */
    Values expected, actual;
    size_t count;
    Rule rule;
    const Limits *limits; /* for ERRORS_ARE_NOISE */
    Measure measure;
    Errors errors;
} Output;

static Element coarser_float(Element a, Element b)
{
    if (!element_is_float(a) || !element_is_float(b))
        return element_is_float(a) ? a : b;
    return element_fraction_bits(a) <= element_fraction_bits(b) ? a : b;
}

static void expect_noise(Output *output, const Limits *limits)
{
    output->rule = ERRORS_ARE_NOISE;
    output->limits = limits;
    int rank = output->type->rank;
    if (rank > 1 && output->type->dims[rank - 1] >= SHORTEST_ROW)
        output->measure.row_length =
            (size_t)output->type->dims[rank - 1] * output->count / tensor_type_count(output->type);
}

static void measure_scale(Output *output, double if_none)
{
    Measure *measure = &output->measure;
    measure->scale = scale_measure(output->expected.element, output->expected.data, output->count,
                                   measure->centre);
    if (measure->scale.typical == 0)
        measure->scale.typical = if_none;
}

static void choose_for_floats(Output *output, const Tolerance *tolerance)
{
    Element stored = coarser_float(output->expected.element, output->actual.element);
    Element computed = element_part(coarser_float(stored, tolerance->narrowest));
    measure_scale(output, SIZE_OF_ZEROS);
    bool is_all_f64 = computed == ELEMENT_F64 && tolerance->narrowest != ELEMENT_UNKNOWN;
    /* IREE may flush to zero what is below the normal range. */
    output->measure.step = MAX(element_smallest(stored), is_all_f64 ? DBL_MIN : FLT_MIN);
    if (tolerance->is_quantized || element_size(computed) == 1)
        expect_noise(output, &limits_of_8_bits);
    else if (computed == ELEMENT_BF16)
        expect_noise(output, &limits_of_bf16);
    else if (computed == ELEMENT_F16)
        expect_noise(output, &limits_of_f16);
    else
        output->measure.tolerance = is_all_f64 ? F64_TOLERANCE : F32_TOLERANCE;
}

static void choose_for_quantized_integers(Output *output)
{
    Element element = output->actual.element;
    size_t size = element_size(element);
    if (element == ELEMENT_BOOL || size == 8 || (size == 4 && output->count == 1)) {
        output->rule = MOST_ARE_EQUAL;
        return;
    }
    /* The integer that stands for zero is not known, and may be 128. */
    if (output->count > 1)
        output->measure.centre =
            scale_find_centre(output->expected.element, output->expected.data, output->count);
    measure_scale(output, 1);
    output->measure.step = 1;
    expect_noise(output, &limits_of_8_bits);
}

static void choose_rule(Output *output, const Tolerance *tolerance)
{
    output->rule = EACH_IS_CLOSE;
    output->measure = (Measure){.scale = {.typical = 1}};
    bool has_floats = element_is_float(output->actual.element);
    if (!isnan(tolerance->given))
        output->measure.tolerance = has_floats ? tolerance->given : 0;
    else if (has_floats)
        choose_for_floats(output, tolerance);
    else if (tolerance->is_quantized)
        choose_for_quantized_integers(output);
}

static double most_noise(const Output *output)
{
    return output->count > FEW_VALUES ? output->limits->noise : output->limits->noise_of_few;
}

/* The sum that those of the errors are shares of. */
static double signal_of(const Output *output)
{
    return output->errors.signal > 0 ? output->errors.signal : (double)output->count;
}

static double noise_without(const Output *output, double left_out)
{
    return sqrt(fmax(output->errors.noise - left_out, 0) / signal_of(output));
}

static double step_share(const Output *output)
{
    return output->measure.step / output->measure.scale.typical;
}

/* For one row or value, the others' roundings by a step are noise too. */
static double with_steps(const Output *output, double noise)
{
    return noise + step_share(output) / 4;
}

/* By chance, noise leans a little, and more so over few values. So do roundings by a step. */
static double most_lean(const Output *output)
{
    double chance = 1 / sqrt(signal_of(output));
    double of_noise =
        output->limits->lean * (1 + 6 * chance) + LEAN_PER_NOISE * noise_without(output, 0);
    double of_steps = chance * step_share(output);
    return fmin(of_noise, output->limits->noise_of_few) + 1.5 * of_steps;
}

static char *find_lean(const Output *output)
{
    double stretch = output->errors.stretch / signal_of(output);
    if (fabs(stretch) > most_lean(output))
        return g_strdup_printf("it is %.3g times as large as expected", 1 + stretch);
    double shift = output->errors.shift / sqrt(signal_of(output) * (double)output->count);
    if (fabs(shift) > most_lean(output))
        return g_strdup_printf("it is too %s throughout", shift > 0 ? "high" : "low");
    return NULL;
}

/* The position of a real value, or of a part of a complex one. */
static char *place_of(const Output *output, size_t index)
{
    size_t parts = output->count / (size_t)tensor_type_count(output->type);
    return tensor_index_text(output->type, (int64_t)(index / parts));
}

static char *find_wrong_row(const Output *output)
{
    const Errors *errors = &output->errors;
    if (!output->measure.row_length)
        return NULL;
    g_autofree char *place = place_of(output, errors->worst_row_at);
    double of_others =
        ROW_PER_NOISE * with_steps(output, noise_without(output, errors->noise_in_worst_row));
    if (errors->worst_row > fmin(output->limits->in_row + of_others, MOST_IN_ROW))
        return g_strdup_printf("the row from %s is off by %.0f%%", place, 100 * errors->worst_row);

    /* Where rows are much alike, the wrong one is off by no more than noise might be. */
    size_t other_at = 0;
    if (errors->worst_row <= fmax(output->limits->lean, of_others) ||
        !errors_find_copied_row(output->expected, output->actual, output->count,
                                output->measure.row_length, errors->worst_row_at, &other_at))
        return NULL;
    g_autofree char *other_place = place_of(output, other_at);
    return g_strdup_printf("the row from %s has the values of that from %s", place, other_place);
}

/* Noise reaches a value's neighbours too. A wrong column does not, though it adds to the whole. */
static bool has_wrong_value(const Output *output)
{
    const Errors *errors = &output->errors;
    double nearby = errors_median_around(output->expected, output->actual, output->count,
                                         output->measure.centre, errors->worst_at);
    double noise = fmin(noise_without(output, errors->noise_at_worst), nearby);
    return errors->worst > output->limits->in_value + VALUE_PER_NOISE * with_steps(output, noise);
}

static bool is_complex(const TensorType *type)
{
    return element_part(type->element) != type->element;
}

/* Integers have one scale, on which a small part has only a few steps. */
static char *find_wrong_part(const Output *output)
{
    SmallPart part;
    if (!element_is_float(output->actual.element) || is_complex(output->type) ||
        !parts_find_wrong(output->expected, output->actual, output->type, &output->measure,
                          output->limits->in_small_part, &part))
        return NULL;
    return g_strdup_printf("the small values at position %d of axis %d are mostly wrong",
                           part.first, part.axis);
}

/* Why the errors are not those of roundings, which may be empty; or NULL if they are. */
static char *judge_noise(const Output *output)
{
    double noise = noise_without(output, 0);
    if (!(noise <= most_noise(output)))
        return g_strdup_printf("it is off by %.1f%% as a whole, where roundings explain %.3g%%",
                               100 * noise, 100 * most_noise(output));
    char *why = find_lean(output);
    if (!why)
        why = find_wrong_row(output);
    if (!why)
        why = find_wrong_part(output);
    if (!why && has_wrong_value(output))
        why = g_strdup("");
    return why;
}

static char *judge(const Output *output)
{
    const Errors *errors = &output->errors;
    if (isinf(errors->worst))
        return g_strdup("");
    if (output->rule == ERRORS_ARE_NOISE)
        return judge_noise(output);
    size_t allowed = output->rule == MOST_ARE_EQUAL ? errors->non_zero / LABELS_PER_CHANGE : 0;
    return errors->differing > allowed ? g_strdup("") : NULL;
}

static char *value_text(Values values, size_t index)
{
    return element_value_text(values.element, element_load(values.element, values.data, index));
}

static char *describe(const Output *output, const char *label, const char *why)
{
    const Errors *errors = &output->errors;
    g_autofree char *place = place_of(output, errors->worst_at);
    g_autofree char *actual = value_text(output->actual, errors->worst_at);
    g_autofree char *expected = value_text(output->expected, errors->worst_at);
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%zu of %zu values differ in %s", errors->differing, output->count,
                    label);
    if (*why)
        g_string_append_printf(text, ": %s", why);
    g_string_append_printf(text, "; the worst%s%s%s is %s instead of %s", *place ? ", at " : "",
                           place, *place ? "," : "", actual, expected);
    return g_string_free(text, FALSE);
}

/* One side's i8 may be the other's ui8, and its ui16 the other's bf16. */
static Values values_of(const Tensor *tensor, const Tensor *other)
{
    Element element = element_part(tensor->type.element);
    Element others = other->type.element;
    if (element_kind(others) != 'i' && element_holds_bits_of(element, others))
        element = others;
    return (Values){.element = element, .data = g_bytes_get_data(tensor->bytes, NULL)};
}

static char *compare_types(const TensorType *expected, const TensorType *actual, const char *label)
{
    if (expected->rank == actual->rank && is_complex(expected) == is_complex(actual) &&
        memcmp(expected->dims, actual->dims, (size_t)actual->rank * sizeof *actual->dims) == 0)
        return NULL;
    g_autofree char *expected_text = tensor_type_text(expected);
    g_autofree char *actual_text = tensor_type_text(actual);
    return g_strdup_printf("%s is %s instead of %s", label, actual_text, expected_text);
}

static void add_figures(Agreement *agreement, const Output *output, guint position)
{
    const Errors *errors = &output->errors;
    agreement->values += (int64_t)output->count;
    agreement->non_finite += (int64_t)errors->non_finite;
    agreement->largest_error = fmax(agreement->largest_error, errors->largest_error);
    agreement->cosine = fmin(agreement->cosine, errors->cosine);
    double used = output->rule == ERRORS_ARE_NOISE ? most_noise(output) : output->measure.tolerance;
    agreement->tolerance = fmax(agreement->tolerance, used);
    if (output->rule == ERRORS_ARE_NOISE)
        agreement->noise = fmax(agreement->noise, noise_without(output, 0));
    agreement->tolerated += output->rule == EACH_IS_CLOSE ? 0 : (int64_t)errors->differing;
    if (errors->non_finite == output->count && agreement->without_finite < 0)
        agreement->without_finite = (int)position;
}

/* Adds to the figures, and returns the difference if there is one. */
static char *compare_output(const Tensor *expected, const Tensor *actual, guint position,
                            const Tolerance *tolerance, Agreement *agreement)
{
    g_autofree char *label = actual->name ? g_strdup_printf("output '%s'", actual->name)
                                          : g_strdup_printf("output %u", position);
    char *other_type = compare_types(&expected->type, &actual->type, label);
    if (other_type || !g_bytes_get_size(actual->bytes))
        return other_type;

    Output output = {.type = &actual->type,
                     .expected = values_of(expected, actual),
                     .actual = values_of(actual, expected)};
    output.count = g_bytes_get_size(actual->bytes) / element_size(output.actual.element);
    choose_rule(&output, tolerance);
    output.errors = errors_measure(output.expected, output.actual, output.count, &output.measure);
    add_figures(agreement, &output, position);
    g_autofree char *why = judge(&output);
    return why ? describe(&output, label, why) : NULL;
}

static bool is_of_indices(const Tensor *tensor)
{
    return element_is_integer(tensor->type.element) && element_size(tensor->type.element) >= 4;
}

Agreement tensors_compare(const GPtrArray *expected, const GPtrArray *actual,
                          const Tolerance *tolerance)
{
    Agreement agreement = {
        .cosine = NAN, .noise = NAN, .tolerance = fmax(tolerance->given, 0), .without_finite = -1};
    if (expected->len != actual->len) {
        agreement.difference =
            g_strdup_printf("the model gives %u output%s instead of %u", actual->len,
                            actual->len == 1 ? "" : "s", expected->len);
        agreement.amounts_differ = true;
        return agreement;
    }
    for (guint i = 0; i < actual->len; i++) {
        g_autofree char *difference =
            compare_output(expected->pdata[i], actual->pdata[i], i, tolerance, &agreement);
        if (difference && !is_of_indices(actual->pdata[i]))
            agreement.amounts_differ = true;
        if (!agreement.difference)
            agreement.difference = g_steal_pointer(&difference);
    }
    return agreement;
}
