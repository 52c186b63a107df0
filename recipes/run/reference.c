#include "recipes/run/reference.h"

#include "recipes/run/output/markers.h"
#include "recipes/run/plain_build.h"
#include "recipes/run/scratch.h"
#include "recipes/run/tensor_artifacts.h"
#include "targets/compile/onnxruntime.h"
#include "targets/tensor/files.h"

#define EXPECTED "expected"
#define CONSOLE_LIMIT (GUEST_OUTPUT_LIMIT / 2)

static bool go_unchecked(Plan *plan, Run *run, const char *reason, GError **error)
{
    if (run->reference->is_demanded)
        return fail(error, EINVAL, "the outputs cannot be checked: %s", reason);
    run->unchecked = plan_string(plan, "%s", reason);
    run->reference = NULL;
    return true;
}

/* Why no reference could tell anything about this call; or NULL. */
static const char *obstacle(const Run *run)
{
    const FunctionCall *call = run->call;
    if (!call->function)
        return "the module's functions cannot be read";
    if (!call->function->outputs->len && call->interface->has_expectations)
        return "the function has no outputs, and its check.expect_* are not evaluated; "
               "iree-check-module does that";
    if (!call->function->outputs->len)
        return "the function has no outputs";
    if (call->interface->is_random && run->reference->kind != BY_USER)
        return "the model draws random numbers; export it with those as an input";
    return NULL;
}

static GPtrArray *users_outputs(Plan *plan, const FunctionCall *call)
{
    GPtrArray *outputs = plan_own(plan, g_ptr_array_new(), g_ptr_array_unref);
    for (guint i = 0; i < call->function->outputs->len; i++)
        if (call->expected[i])
            g_ptr_array_add(outputs, call->expected[i]->tensor);
    return outputs;
}

/* The module reads a type that NumPy lacks as bare bytes, which have no shape. */
static const char *input_as_npy(Plan *plan, const Argument *argument, guint position,
                                GError **error)
{
    if (!argument->tensor) {
        fail(error, ENOTSUP, "ONNX Runtime cannot be given '%.100s' as an input", argument->text);
        return NULL;
    }
    if (element_is_in_numpy(argument->type.element))
        return argument->file;
    const char *path = scratch_path(plan, plan_string(plan, "widened%u.npy", position));
    if (!file_remove_tree(path, error) || !tensor_write_npy(argument->tensor, path, error))
        return NULL;
    return path;
}

static GPtrArray *call_onnxruntime(Step *step, const Run *run, GError **error)
{
    Plan *plan = step->plan;
    List *inputs = plan_list(plan);
    FOR_EACH (const Argument, argument, run->call->arguments) {
        const char *path = input_as_npy(plan, argument, argument_index, error);
        if (!path)
            return NULL;
        list_add(inputs, path);
    }
    OnnxCall call = {
        .python = run->reference->python,
        .model = run->reference->onnx,
        .inputs = list_words(inputs),
        .directory = scratch_path(plan, "onnxruntime"),
        .folder = run_artifact_name(plan, run, EXPECTED),
    };
    if (!file_remove_tree(call.directory, error) || !directory_make(call.directory, error))
        return NULL;
    GPtrArray *outputs = onnxruntime_call(step, &call, error);
    return outputs ? plan_own(plan, outputs, g_ptr_array_unref) : NULL;
}

static bool has_made_up_integers(const FunctionCall *call)
{
    FOR_EACH (const Argument, argument, call->arguments)
        if (!argument->given && !element_is_float(argument->type.element))
            return true;
    return false;
}

/* Integers may be sizes. With others than the model was made for, IREE writes past its buffers. */
static bool check_made_up_inputs_suit(const Run *run, GError **error)
{
    const FunctionCall *call = run->call;
    FOR_EACH (const Tensor, tensor, run->reference->outputs) {
        const Port *port = array_item(call->function->outputs, tensor_index);
        if (!port || port_admits(port, &tensor->type) || !has_made_up_integers(call))
            continue;
        g_autofree char *given = tensor_type_text(&tensor->type);
        g_autofree char *declared = tensor_type_text(&port->type);
        return fail(error, EINVAL,
                    "the inputs were made up, and do not suit the model: they make its output "
                    "%.100s a %s, where it declares %s; give real ones with --input",
                    port->name, given, declared);
    }
    return true;
}

static bool ask_onnxruntime(Step *step, Run *run, GError **error)
{
    g_autoptr(GError) cause = NULL;
    run->reference->outputs = call_onnxruntime(step, run, &cause);
    if (!cause)
        return check_made_up_inputs_suit(run, error);
    bool refuses_inputs = g_error_matches(cause, FAILURE, EDOM);
    if (!refuses_inputs && !g_error_matches(cause, FAILURE, ENOTSUP))
        return fail_with(error, &cause);
    const char *remedy = "give the right outputs with --expect";
    if (refuses_inputs && call_has_made_up_inputs(run->call))
        remedy = "the inputs were made up, so give real ones with --input";
    const char *reason = plan_string(step->plan, "%s; %s", cause->message, remedy);
    return go_unchecked(step->plan, run, reason, error);
}

static bool ask_iree(Step *step, Run *run, GError **error)
{
    GPtrArray *outputs = plain_build_call(step, run, error);
    if (!outputs)
        return false;
    run->reference->outputs = plan_own(step->plan, outputs, g_ptr_array_unref);
    return tensor_artifacts_add(step, outputs, run_artifact_name(step->plan, run, EXPECTED), error);
}

/* Known before the boot, which may take an hour. */
static bool check_fits_console(Plan *plan, Run *run, GError **error)
{
    size_t size = 0;
    FOR_EACH (const Tensor, tensor, run->reference->outputs)
        size += g_bytes_get_size(tensor->bytes);
    if (!(run->machine->can & HAS_CONSOLE) || size <= CONSOLE_LIMIT)
        return true;
    const char *reason =
        plan_string(plan,
                    "they are %.1f MiB, and a check on %s takes at most %d, since "
                    "they come over its console; check a smaller input",
                    (double)size / (1 << 20), run->machine->name, CONSOLE_LIMIT >> 20);
    return go_unchecked(plan, run, reason, error);
}

static bool compute(Step *step, GError **error)
{
    Run *run = step->data;
    Reference *reference = run->reference;
    if (obstacle(run))
        return go_unchecked(step->plan, run, obstacle(run), error);
    if (reference->kind == BY_USER)
        reference->outputs = users_outputs(step->plan, run->call);
    if (reference->kind == BY_ONNXRUNTIME && !ask_onnxruntime(step, run, error))
        return false;
    if (reference->kind == BY_PLAIN_BUILD && !ask_iree(step, run, error))
        return false;
    return !run->reference || check_fits_console(step->plan, run, error);
}

/* The run's source if that is ONNX; else NULL. */
static const char *onnx_source(Plan *plan, const Run *run)
{
    const char *named = run->options.reference;
    if (named)
        return model_name(plan, named, false).is_onnx ? named : NULL;
    const Model *model = run->compilation ? &run->compilation->model : NULL;
    bool is_there = model && (plan->mode != PLAN_JOB || file_exists(model->source));
    return is_there && model->is_onnx ? model->source : NULL;
}

const char *reference_onnx_model(Plan *plan, const Run *run)
{
    bool is_needless = run->options.check == STATED_NO || *run->options.expected;
    return is_needless ? NULL : onnx_source(plan, run);
}

/* NULL if the run is not to be checked. */
static Reference *choose(Plan *plan, const Run *run)
{
    const RunOptions *options = &run->options;
    if (options->check == STATED_NO)
        return NULL;
    Reference *reference = plan_new0(plan, Reference);
    reference->is_demanded =
        options->check == STATED_YES || *options->expected || options->reference;
    reference->onnx = onnx_source(plan, run);
    if (*options->expected)
        reference->kind = BY_USER;
    else if (reference->onnx)
        reference->kind = BY_ONNXRUNTIME;
    else
        reference->kind = BY_PLAIN_BUILD;
    unsigned can = run->machine->can;
    bool is_usual = !(can & CAN_TIME) || (can & USES_PLAYER);
    bool is_due = reference->kind != BY_PLAIN_BUILD || reference->is_demanded || is_usual;
    return is_due ? reference : NULL;
}

static bool find_onnxruntime(Plan *plan, Run *run, GError **error)
{
    g_autoptr(GError) lack = NULL;
    run->reference->python = onnxruntime_find(plan, &lack);
    if (!lack)
        return true;
    if (!run->reference->is_demanded)
        return go_unchecked(plan, run, lack->message, error);
    g_prefix_error(&lack, "the outputs cannot be checked: ");
    return plan_tolerate(plan, &lack, error);
}

bool reference_plan(Plan *plan, Run *run, GError **error)
{
    run->reference = choose(plan, run);
    if (!run->reference)
        return isnan(run->options.tolerance) ||
               fail_syntax(error, "--tolerance compares nothing by itself; add --check");
    ReferenceKind kind = run->reference->kind;
    if (run->call && obstacle(run) && run->call->function)
        return go_unchecked(plan, run, obstacle(run), error);
    if (kind == BY_ONNXRUNTIME && !find_onnxruntime(plan, run, error))
        return false;
    if (kind == BY_PLAIN_BUILD && !plain_build_plan(plan, run, error))
        return false;
    if (!run->reference)
        return true;
    Step *step = plan_call(plan, "reference", compute, run);
    if (kind != BY_PLAIN_BUILD) {
        step->flags = STEP_PREPARES;
        return true;
    }
    step_need(step, NEED_CPU, 1);
    step_need(step, NEED_MACHINE, NEED_SHARED);
    return true;
}
