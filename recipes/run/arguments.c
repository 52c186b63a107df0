#include "recipes/run/arguments.h"

#include "recipes/run/tensor_artifacts.h"
#include "targets/model/dims.h"
#include "targets/tensor/files.h"
#include "targets/tensor/made_up.h"

#define MADE_UP_SCALAR "0.75" /* neither 0 nor 1, which would hide a product or a sum */

typedef struct {
    Plan *plan;
    Function *function;
    List *dims;
} Choosing;

static const char *type_text(Plan *plan, const TensorType *type)
{
    return plan_own(plan, tensor_type_text(type), g_free);
}

static bool fix_dim(Choosing *choosing, const Port *port, int axis, int64_t size, GError **error)
{
    g_autofree char *name = dim_name(port, axis);
    const char *setting = plan_string(choosing->plan, "%s=%" G_GINT64_FORMAT, name, size);
    list_add(choosing->dims, setting);
    return dims_apply(choosing->function, WORDS(setting), error);
}

static bool has_shape(const Port *port)
{
    return port->type.element != ELEMENT_UNKNOWN && !port->is_unranked;
}

bool port_admits(const Port *port, const TensorType *type)
{
    if (!has_shape(port))
        return true;
    if (port->type.rank != type->rank)
        return false;
    for (int axis = 0; axis < type->rank; axis++)
        if (port->type.dims[axis] != DYNAMIC && port->type.dims[axis] != type->dims[axis])
            return false;
    return true;
}

static bool take_shape(Choosing *choosing, const Port *port, const TensorType *type, GError **error)
{
    Plan *plan = choosing->plan;
    if (!port_admits(port, type)) {
        const char *dims = plan_own(plan, list_join(choosing->dims, ", "), g_free);
        return fail(error, EINVAL,
                    "an --input does not fit the function: %s takes %s as its input %.100s, not "
                    "%s%s%.300s",
                    choosing->function->name, type_text(plan, &port->type), port->name,
                    type_text(plan, type), *dims ? "; by --dim and the inputs before it, " : "",
                    dims);
    }
    for (int axis = 0; axis < type->rank; axis++) {
        bool is_open = port->type.dims[axis] == DYNAMIC;
        if (is_open && !fix_dim(choosing, port, axis, type->dims[axis], error))
            return false;
    }
    return true;
}

static bool take_element(Plan *plan, Argument *argument, GError **error)
{
    Element wanted = argument->port->type.element;
    if (wanted == ELEMENT_UNKNOWN || wanted == argument->type.element || !argument->tensor)
        return true;
    Tensor *converted = tensor_convert(argument->tensor, wanted, error);
    if (!converted) {
        g_prefix_error(error,
                       "an --input does not fit the function: its input %.100s is of %s, so save "
                       "that type: ",
                       argument->port->name, element_name(wanted));
        return false;
    }
    argument->tensor = plan_own(plan, converted, tensor_free);
    argument->type = converted->type;
    return true;
}

static Argument *argument_new(Plan *plan, const Port *port, const Given *given)
{
    Argument *argument = plan_new0(plan, Argument);
    *argument = (Argument){.port = port, .given = given};
    if (!given)
        return argument;
    argument->file = given->file;
    size_t length = given->file ? (size_t)(given->file - given->text) : strlen(given->text);
    argument->text = plan_string(plan, "%.*s", (int)length, given->text);
    if (given->tensor) {
        argument->type = given->tensor->type;
        argument->tensor = given->tensor->bytes ? given->tensor : NULL;
    }
    return argument;
}

static bool fit_given(Choosing *choosing, Argument *argument, GError **error)
{
    const Port *port = argument->port;
    if (!argument->given->tensor)
        return true;
    if (port->is_scalar)
        return fail(error, EINVAL,
                    "an --input does not fit the function: its input %.100s is a plain %s, so give "
                    "a bare number",
                    port->name, port->declared);
    if (has_shape(port) && !take_shape(choosing, port, &argument->type, error))
        return false;
    return take_element(choosing->plan, argument, error);
}

/* Any size that was guessed would time another model than the user's. */
static bool check_no_open_dims(const GPtrArray *arguments, GError **error)
{
    g_autoptr(List) options = list_new();
    FOR_EACH (const Argument, argument, arguments) {
        const Port *port = argument->port;
        for (int axis = 0; !argument->given && axis < port->type.rank; axis++) {
            g_autofree char *name = dim_name(port, axis);
            g_autofree char *option = dim_option_text(name);
            if (port->type.dims[axis] == DYNAMIC && !list_has(options, option))
                list_add(options, option);
        }
    }
    g_autofree char *wanted = list_join(options, " ");
    return !options->len ||
           fail(error, EINVAL,
                "the model leaves the size of its inputs open; give %.500s, or real inputs with "
                "--input",
                wanted);
}

static bool describe_made_up(Choosing *choosing, Argument *argument, GError **error)
{
    const Port *port = argument->port;
    if (choosing->function->lacks_types)
        return fail(error, EINVAL,
                    "the module does not say what inputs %s takes; give each with --input, or name "
                    "its source with --reference",
                    choosing->function->name);
    if (port->is_scalar) {
        argument->text = element_is_float(port->type.element) ? MADE_UP_SCALAR : "1";
        return true;
    }
    if (!has_shape(port))
        return fail(error, EINVAL,
                    "no input can be made up for the type %.200s; give each with --input",
                    port->declared);
    argument->type = port->type;
    const char *values = tensor_type_count(&port->type) ? "=1" : "";
    argument->text =
        plan_string(choosing->plan, "%s%s", type_text(choosing->plan, &port->type), values);
    return true;
}

static bool fit_all_given(Choosing *choosing, GPtrArray *arguments, GError **error)
{
    FOR_EACH (Argument, argument, arguments)
        if (argument->given && !fit_given(choosing, argument, error))
            return false;
    return true;
}

static bool fix_batches(Choosing *choosing, GPtrArray *arguments, GError **error)
{
    FOR_EACH (const Argument, argument, arguments) {
        const Port *port = argument->port;
        bool is_open = has_shape(port) && port->type.rank && port->type.dims[0] == DYNAMIC;
        if (!argument->given && is_open && !fix_dim(choosing, port, 0, 1, error))
            return false;
    }
    return true;
}

static bool describe_all_made_up(Choosing *choosing, GPtrArray *arguments, GError **error)
{
    FOR_EACH (Argument, argument, arguments)
        if (!argument->given && !describe_made_up(choosing, argument, error))
            return false;
    return true;
}

/* A given input may share a dimension with a made-up one, so those come first. */
static bool choose_all(Choosing *choosing, GPtrArray *arguments, GError **error)
{
    return fit_all_given(choosing, arguments, error) && fix_batches(choosing, arguments, error) &&
           check_no_open_dims(arguments, error) && describe_all_made_up(choosing, arguments, error);
}

GPtrArray *arguments_choose(Plan *plan, const RunOptions *options, Function *function, List *dims,
                            GError **error)
{
    const GPtrArray *given = given_read(plan, "input", options->inputs, error);
    if (!given)
        return NULL;
    GPtrArray *arguments = plan_own(plan, g_ptr_array_new(), g_ptr_array_unref);
    if (!function) {
        FOR_EACH (const Given, one, given)
            g_ptr_array_add(arguments, argument_new(plan, NULL, one));
        return arguments;
    }
    Given **matched = given_match(plan, "input", given, function, function->inputs, error);
    if (!matched || !dims_apply(function, options->dims, error))
        return NULL;
    list_add_all(dims, options->dims);
    FOR_EACH (const Port, port, function->inputs)
        g_ptr_array_add(arguments, argument_new(plan, port, matched[port_index]));
    Choosing choosing = {.plan = plan, .function = function, .dims = dims};
    return choose_all(&choosing, arguments, error) ? arguments : NULL;
}

/* This process's memory would count into the peak of those that it starts. */
static void drop_values(Argument *argument)
{
    g_clear_pointer(&argument->tensor->bytes, g_bytes_unref);
    if (argument->given)
        g_clear_pointer(&argument->given->tensor->bytes, g_bytes_unref);
}

static bool write_argument(Step *step, Argument *argument, const char *folder, guint position,
                           GError **error)
{
    Plan *plan = step->plan;
    if (!argument->given) {
        Tensor *made_up = tensor_make_up(&argument->type, position, error);
        if (!made_up)
            return false;
        argument->tensor = plan_own(plan, made_up, tensor_free);
    }
    const Tensor *tensor = argument->tensor;
    bool is_npy = element_is_in_numpy(tensor->type.element);
    const char *name = plan_string(plan, "%s/%u.%s", folder, position, is_npy ? "npy" : "bin");
    argument->text = is_npy ? "@" : plan_string(plan, "%s=@", type_text(plan, &tensor->type));
    argument->file = tensor_artifact_add(step, tensor, name, error);
    if (is_npy)
        drop_values(argument);
    return argument->file != NULL;
}

bool arguments_write(Step *step, GPtrArray *arguments, const char *folder, GError **error)
{
    FOR_EACH (Argument, argument, arguments) {
        if (!argument->given)
            step_log(step, "# the input %.100s is made up, as %s", argument->port->name,
                     type_text(step->plan, &argument->port->type));
        bool is_tensor = argument->type.element != ELEMENT_UNKNOWN;
        if (is_tensor && !write_argument(step, argument, folder, argument_index, error))
            return false;
    }
    return true;
}

List *arguments_shapes(const GPtrArray *arguments)
{
    g_autoptr(List) shapes = list_new();
    FOR_EACH (const Argument, argument, arguments) {
        const Port *port = argument->port;
        bool is_scalar = port && port->is_scalar;
        if (is_scalar || argument->type.element != ELEMENT_UNKNOWN)
            g_ptr_array_add(shapes, tensor_type_text(is_scalar ? &port->type : &argument->type));
        else
            g_ptr_array_add(shapes, g_strndup(argument->text, strcspn(argument->text, "=")));
    }
    return g_steal_pointer(&shapes);
}
