#include "recipes/run/check.h"

#include "recipes/run/outputs.h"
#include "recipes/run/reference.h"
#include "recipes/run/tensor_artifacts.h"
#include "targets/tensor/compare.h"

#define ON_TIES                                                                   \
    "; if those are the indices of equal values, either order may be right, and " \
    "--expect NAME=FILE checks the other outputs alone"
#define ROUNDING_OF_ONE 1e-4 /* what f32 may lose of values near 1, in a long computation */

typedef struct {
    const char *stored;
    const char *in_words;
} Naming;

static const Naming names[] = {
    [BY_USER] = {"expect", "those of --expect"},
    [BY_ONNXRUNTIME] = {"onnxruntime", "ONNX Runtime's"},
    [BY_PLAIN_BUILD] = {REFERENCE_IREE, "this machine's plain build, which shares the compiler"},
};

/* The outputs that the reference has a counterpart of. */
static GPtrArray *compared_outputs(const Run *run, const GPtrArray *outputs)
{
    GPtrArray *compared = g_ptr_array_new();
    FOR_EACH (Tensor, tensor, outputs)
        if (run->reference->kind != BY_USER || run->call->expected[tensor_index])
            g_ptr_array_add(compared, tensor);
    return compared;
}

static void compare(const Run *run, const GPtrArray *outputs, Result *result)
{
    const Reference *reference = run->reference;
    Tolerance tolerance = {
        .given = run->options.tolerance,
        .narrowest = run->call->interface->narrowest,
        .is_quantized = run->call->interface->is_quantized,
    };
    g_autoptr(GPtrArray) compared = compared_outputs(run, outputs);
    Agreement found = tensors_compare(reference->outputs, compared, &tolerance);
    result->check = (Check){
        .was_made = true,
        .reference = g_strdup(names[reference->kind].stored),
        .values = found.values,
        .non_finite = found.non_finite,
        .largest_error = MIN(found.largest_error, G_MAXDOUBLE),
        .cosine = found.cosine,
        .tolerance = found.tolerance,
        .noise = isinf(found.noise) ? NAN : found.noise,
        .tolerated = found.tolerated ? found.tolerated : NO_NUMBER,
        .difference = found.difference,
    };
    if (found.difference && !found.amounts_differ && compared->len > 1) {
        result->check.difference = g_strconcat(found.difference, ON_TIES, NULL);
        g_free(found.difference);
        return;
    }
    if (found.difference || found.without_finite < 0 || reference->kind == BY_USER)
        return;
    const Tensor *output = compared->pdata[found.without_finite];
    result->unchecked = g_strdup_printf(
        "the output %.100s has no finite value, here or in the reference, so it proves nothing; %s",
        output->name,
        call_has_made_up_inputs(run->call)
            ? "the inputs were made up, so give real ones with --input"
            : "if that is right for these inputs, say so with --expect");
}

/* Text is slow to write, so a check that nobody asked for leaves none unless it fails. */
static bool keep_as_text(Step *step, const Run *run, const GPtrArray *outputs, GError **error)
{
    Plan *plan = step->plan;
    const char *function = run->call->function_name;
    const char *expected = run_artifact_name(plan, run, "expected.txt");
    if (run->reference &&
        !tensor_artifacts_add_text(step, run->reference->outputs, function, expected, error))
        return false;
    const char *actual = run_artifact_name(plan, run, "outputs.txt");
    return tensor_artifacts_add_text(step, outputs, function, actual, error);
}

bool check_output_files(Step *step, const Run *run, const GPtrArray *files, Result *result,
                        GError **error)
{
    const GPtrArray *expected = run->reference ? run->reference->outputs : NULL;
    bool has_each = expected && expected->len == files->len;
    g_autoptr(GPtrArray) outputs =
        outputs_from_files(run->call, files, has_each ? expected : NULL, error);
    return outputs && check_outputs(step, run, outputs, result, error);
}

bool check_outputs(Step *step, const Run *run, const GPtrArray *outputs, Result *result,
                   GError **error)
{
    if (run->reference)
        compare(run, outputs, result);
    bool is_timed = run->machine->can & CAN_TIME;
    bool is_wanted = run->options.saves_outputs || result->check.difference || !is_timed;
    const char *folder = run_artifact_name(step->plan, run, "outputs");
    if (is_wanted && !tensor_artifacts_add(step, outputs, folder, error))
        return false;
    bool is_asked_for = is_wanted || run->options.check == STATED_YES;
    return !is_asked_for || !run->call->function || keep_as_text(step, run, outputs, error);
}

static void append_figures(GString *text, const Check *check)
{
    g_string_append(text, " (");
    if (!check->difference && check->noise > 0)
        g_string_append_printf(text, "%.2g%% off as a whole, where roundings explain %.3g%%; ",
                               100 * check->noise, 100 * check->tolerance);
    g_string_append_printf(text, "largest error %.3g", check->largest_error);
    if (!isnan(check->cosine))
        g_string_append_printf(text, ", cosine %.6g", check->cosine);
    if (check->non_finite)
        g_string_append_printf(text, ", %" G_GINT64_FORMAT " not finite", check->non_finite);
    g_string_append_c(text, ')');
}

const char *check_summary(Plan *plan, const Run *run, const Result *result)
{
    const Check *check = &result->check;
    if (result->unchecked)
        return plan_string(plan, "unchecked: %s", result->unchecked);
    if (!check->was_made)
        return NULL;
    if (!run->reference && check->difference)
        return plan_string(plan, "the output of %s is not the emulator's", check->difference);
    if (!run->reference)
        return "the outputs of the dispatches are the emulator's, bit for bit";
    const char *reference = names[run->reference->kind].in_words;
    GString *text = g_string_new(NULL);
    if (check->difference)
        g_string_printf(text, "the outputs differ from %s", reference);
    else if (check->tolerated > 0)
        g_string_printf(text, "the %" G_GINT64_FORMAT " values agree, but for roundings, with %s",
                        check->values, reference);
    else
        g_string_printf(text, "all %" G_GINT64_FORMAT " values agree with %s", check->values,
                        reference);
    append_figures(text, check);
    if (check->difference)
        g_string_append_printf(text, ": %s", check->difference);
    return plan_own(plan, g_string_free(text, FALSE), g_free);
}

/* An output whose values all cancel has no scale but that of its own roundings. */
static bool may_be_rounding(const Run *run, const Check *check)
{
    bool is_tiny = check->largest_error > 0 && check->largest_error <= ROUNDING_OF_ONE;
    return is_tiny && !check->non_finite && isnan(run->options.tolerance);
}

const char *check_advice(Plan *plan, const Run *run, const Check *check)
{
    if (!run->reference)
        return "";
    if (may_be_rounding(run, check))
        return "\nthe errors are small, but so are the values; if those should be 0, as where they "
               "cancel, give other inputs or --tolerance " G_STRINGIFY(ROUNDING_OF_ONE);
    if (run->reference->kind == BY_USER && call_has_made_up_inputs(run->call))
        return "\nthe inputs were made up; give those that --expect belongs to with --input";
    const char *release = run->compilation ? run->compilation->compiler->release : NULL;
    if (!release || strverscmp(release, DEFAULT_RELEASE) >= 0)
        return "";
    g_autoptr(Tool) newer =
        tool_find(plan->ws, IREE_COMPILE, STOCK_PREFIX DEFAULT_RELEASE, false, NULL);
    return plan_string(plan,
                       "\nIREE %s compiled this, and releases before " DEFAULT_RELEASE
                       " miscompile common models; %s",
                       release,
                       newer ? "try --build-dir " STOCK_PREFIX DEFAULT_RELEASE
                             : "`merlinfs setup iree` installs " DEFAULT_RELEASE);
}
