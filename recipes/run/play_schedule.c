#include "recipes/run/play_schedule.h"

#include "recipes/run/call.h"
#include "recipes/run/option_files.h"
#include "recipes/run/parameters.h"
#include "targets/tensor/files.h"

static Tensor *read_npy(const char *path, GError **error)
{
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, error);
    if (!file)
        return NULL;
    g_autoptr(GBytes) bytes = g_mapped_file_get_bytes(file);
    return tensor_from_npy(bytes, error);
}

static Tensor *read_input(Plan *plan, const Argument *argument, GError **error)
{
    const Tensor *tensor = argument->tensor;
    if (tensor && tensor->bytes)
        return tensor_new(&tensor->type, g_bytes_ref(tensor->bytes));
    if (tensor)
        return read_npy(argument->file, error);
    const Port *port = argument->port;
    if (port && port->is_scalar) {
        const char *element = element_name(port->type.element);
        return tensor_from_text(plan_string(plan, "%s=%s", element, argument->text), error);
    }
    fail(error, ENOTSUP, "the player takes tensors and numbers as inputs, and not '%.100s'",
         argument->text);
    return NULL;
}

static GPtrArray *read_inputs(Plan *plan, const FunctionCall *call, GError **error)
{
    g_autoptr(GPtrArray) inputs = tensors_new();
    FOR_EACH (const Argument, argument, call->arguments) {
        Tensor *input = read_input(plan, argument, error);
        if (!input)
            return NULL;
        g_ptr_array_add(inputs, input);
    }
    return g_steal_pointer(&inputs);
}

/* Finding the call passes over a module that cannot be read, since IREE's tools may know better. */
static bool check_function(Plan *plan, const Run *run, GError **error)
{
    if (run->call->function)
        return true;
    g_autoptr(Interface) interface =
        interface_read(plan->ws, run->compilation ? run->file : run->source, error);
    return interface && fail(error, EINVAL, "%s has no function to call", run->path);
}

Schedule *play_schedule_make(Plan *plan, const Run *run, GError **error)
{
    if (!check_function(plan, run, error))
        return NULL;
    g_autoptr(GPtrArray) inputs = read_inputs(plan, run->call, error);
    if (!inputs)
        return NULL;
    g_autoptr(List) scopes = list_new();
    g_autoptr(List) files = list_new();
    FOR_EACH_WORD (value, run->options.parameters) {
        g_ptr_array_add(scopes, parameters_scope(value));
        list_add(files, option_file("parameters", value));
    }
    ScheduleRequest request = {
        .module = run->file,
        .name = run->path,
        .function = run->call->function_name,
        .inputs = inputs,
        .scopes = list_words(scopes),
        .parameters = list_words(files),
    };
    return schedule_make(&request, error);
}
