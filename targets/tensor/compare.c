/* There are three rules. Where a model computes finely, each value must be close. Where it rounds
 * coarsely, two right builds differ by a noise, which in a quantized language model is a fifth of
 * the values themselves. No limit on single values admits that and refuses a wrong scale, so the
 * errors are judged together: noise is limited, leans no way, and has no row or value that stands
 * out. Labels and indices are no amounts, and of those a quantized model may change a few. */
#include "targets/tensor/compare.h"

#include "targets/tensor/element.h"
#include "targets/tensor/errors.h"

#include <float.h>
#include <math.h>

#define F32_TOLERANCE 1e-4
#define F64_TOLERANCE 1e-6
#define SIZE_OF_ZEROS (1.0 / 32) /* for an output that has no size of its own */

/* The limits for a quantized model, as shares of the values. Coarse floats get a part of each. */
#define MOST_NOISE 0.35
#define MOST_NOISE_OF_FEW 0.15 /* also the most that errors may ever lean */
#define MOST_LEAN 0.05
#define MOST_IN_ROW 0.25
#define MOST_IN_VALUE 0.5
#define F16_PART 0.1
#define BF16_PART 0.5

#define FEW_VALUES 64
#define SHORTEST_ROW 16
#define LABELS_PER_CHANGE 20

typedef enum { EACH_IS_CLOSE, ERRORS_ARE_NOISE, MOST_ARE_EQUAL } Rule;

typedef struct {
    const TensorType *type; /* the actual one */
    Values expected, actual;
    size_t count;
    Rule rule;
    double part; /* of the limits on noise */
    Measure measure;
    Errors errors;
} Output;

static Element coarser_float(Element a, Element b)
{
    if (!element_is_float(a) || !element_is_float(b))
        return element_is_float(a) ? a : b;
    return element_fraction_bits(a) <= element_fraction_bits(b) ? a : b;
}

static void expect_noise(Output *output, double part)
{
    output->rule = ERRORS_ARE_NOISE;
    output->part = part;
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
    /* IREE may flush what is below the normal range of f32 to zero. */
    output->measure.step = stored == ELEMENT_F64 && computed == ELEMENT_F64
                               ? DBL_MIN
                               : MAX(element_smallest(stored), FLT_MIN);
    if (tolerance->is_quantized || element_size(computed) == 1)
        expect_noise(output, 1);
    else if (computed == ELEMENT_BF16)
        expect_noise(output, BF16_PART);
    else if (computed == ELEMENT_F16)
        expect_noise(output, F16_PART);
    else
        output->measure.tolerance = computed == ELEMENT_F64 ? F64_TOLERANCE : F32_TOLERANCE;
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
    expect_noise(output, 1);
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
    return output->part * (output->count > FEW_VALUES ? MOST_NOISE : MOST_NOISE_OF_FEW);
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

/* By chance, noise leans a little, and more so over few values. So do roundings by a step. */
static double most_lean(const Output *output)
{
    double chance = 1 / sqrt(signal_of(output));
    double of_noise = output->part * (MOST_LEAN + 0.3 * chance) + noise_without(output, 0) / 4;
    double of_steps = chance * output->measure.step / output->measure.scale.typical;
    return fmin(of_noise, output->part * MOST_NOISE_OF_FEW) + 1.5 * of_steps;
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
    double in_row = sqrt(errors->worst_row / (double)output->measure.row_length);
    if (in_row <= output->part * MOST_IN_ROW + 2 * noise_without(output, errors->worst_row))
        return NULL;
    g_autofree char *place = place_of(output, errors->worst_row_at);
    return g_strdup_printf("the row from %s is off by %.0f%%", place, 100 * in_row);
}

/* Why the errors are not those of roundings, which may be empty; or NULL if they are. */
static char *judge_noise(const Output *output)
{
    const Errors *errors = &output->errors;
    double noise = noise_without(output, 0);
    if (!(noise <= most_noise(output)))
        return g_strdup_printf("it is off by %.1f%% as a whole, where roundings explain %.3g%%",
                               100 * noise, 100 * most_noise(output));
    char *why = find_lean(output);
    if (!why)
        why = find_wrong_row(output);
    double most = output->part * MOST_IN_VALUE + 6 * noise_without(output, errors->noise_at_worst);
    return why || errors->worst <= most ? why : g_strdup("");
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

/* IREE's integers have no sign, so one side's i8 may be the other's ui8. */
static Values values_of(const Tensor *tensor, const Tensor *other)
{
    Element element = element_part(tensor->type.element);
    Element others = other->type.element;
    if (element_kind(element) == 'i' && others == element_from_numpy('u', element_size(element)))
        element = others;
    return (Values){.element = element, .data = g_bytes_get_data(tensor->bytes, NULL)};
}

static bool is_complex(const TensorType *type)
{
    return element_part(type->element) != type->element;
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

Agreement tensors_compare(const GPtrArray *expected, const GPtrArray *actual,
                          const Tolerance *tolerance)
{
    Agreement agreement = {
        .cosine = NAN, .tolerance = fmax(tolerance->given, 0), .without_finite = -1};
    if (expected->len != actual->len) {
        agreement.difference =
            g_strdup_printf("the model gives %u output%s instead of %u", actual->len,
                            actual->len == 1 ? "" : "s", expected->len);
        return agreement;
    }
    for (guint i = 0; i < actual->len; i++) {
        g_autofree char *difference =
            compare_output(expected->pdata[i], actual->pdata[i], i, tolerance, &agreement);
        if (!agreement.difference)
            agreement.difference = g_steal_pointer(&difference);
    }
    return agreement;
}
