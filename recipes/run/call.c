#include "recipes/run/call.h"

#include "core/base/text.h"
#include "core/store/objects.h"
#include "recipes/run/option_files.h"
#include "recipes/run/parameters.h"
#include "recipes/run/reference_ports.h"

static const char *const usual_functions[] = {"main", "main_graph", "forward", NULL};

static const char *own_source(Plan *plan, const Run *run)
{
    if (!run->compilation)
        return plan_own(plan, model_source_beside(run->source), g_free);
    if (plan->mode == PLAN_JOB)
        return plan_own(plan, artifact_path(plan->job, run->compilation->staged), g_free);
    return run->compilation->model.source;
}

const char *call_source(Plan *plan, const Run *run)
{
    return run->options.reference ? run->options.reference : own_source(plan, run);
}

/* NULL if the file is missing, cannot be parsed or has no function. */
static Interface *read_interface(Plan *plan, const char *path)
{
    Interface *interface = path ? interface_read(plan->ws, path, NULL) : NULL;
    if (!interface)
        return NULL;
    plan_own(plan, interface, interface_free);
    return interface->functions->len ? interface : NULL;
}

static Function *choose_function(const Interface *interface, const char *asked, GError **error)
{
    g_autoptr(List) names = list_new();
    FOR_EACH (Function, function, interface->functions) {
        bool is_usual =
            interface->functions->len == 1 || g_strv_contains(usual_functions, function->name);
        if (asked ? streq(function->name, asked) : is_usual)
            return function;
        list_add(names, function->name);
    }
    g_autofree char *choices = list_join(names, ", ");
    if (asked)
        error_set_unknown(error, "function", asked, list_words(names));
    else
        fail(error, EINVAL, "the model has several functions; choose with --function from: %.500s",
             choices);
    return NULL;
}

static bool match_expected(Plan *plan, const Run *run, FunctionCall *call, GError **error)
{
    if (!*run->options.expected)
        return true;
    const GPtrArray *given = given_read(plan, "expect", run->options.expected, error);
    if (!given)
        return false;
    FOR_EACH (const Given, one, given)
        if (!one->tensor)
            return fail(error, EINVAL,
                        "--expect takes a .npy, .npz or .pb file, or values such as 2x4xf32=9, not "
                        "'%.100s'",
                        one->text);
    if (!call->function)
        return true;
    call->expected =
        given_match(plan, "expect", given, call->function, call->function->outputs, error);
    return call->expected != NULL;
}

/* `function` may be NULL. */
static FunctionCall *call_new(Plan *plan, const Run *run, const Interface *interface,
                              Function *function, GError **error)
{
    FunctionCall *call = plan_new0(plan, FunctionCall);
    *call = (FunctionCall){
        .interface = interface,
        .function = function,
        .function_name = function ? function->name : run->options.function,
        .dims = plan_list(plan),
    };
    call->arguments = arguments_choose(plan, &run->options, function, call->dims, error);
    return call->arguments && match_expected(plan, run, call, error) ? call : NULL;
}

static Function *find_original(const Interface *source, const Function *function)
{
    return source ? interface_find_original(source, function) : NULL;
}

bool call_plan_for_onnx(Plan *plan, Run *run, const char *path, GError **error)
{
    const Interface *interface = read_interface(plan, path);
    if (!interface)
        return true;
    Function *function = choose_function(interface, run->options.function, error);
    if (!function)
        return false;
    const Function *of_reference =
        find_original(read_interface(plan, run->options.reference), function);
    if (of_reference && !reference_ports_check(function, of_reference, error))
        return false;
    run->call = call_new(plan, run, interface, function, error);
    return run->call != NULL;
}

static void copy_names(GPtrArray *ports, const GPtrArray *from)
{
    FOR_EACH (Port, port, ports) {
        const Port *named = from->pdata[port_index];
        g_free(port->name);
        port->name = g_strdup(named->name);
    }
}

/* A module's own types count, since flags can change them. Those from ONNX or Torch declare none,
 * and only the source has the names that users know. */
static Function *complete_from_source(Function *in_module, const Interface *source)
{
    Function *original = interface_find_original(source, in_module);
    if (!original)
        return in_module;
    if (in_module->lacks_types)
        return original;
    copy_names(in_module->inputs, original->inputs);
    copy_names(in_module->outputs, original->outputs);
    return in_module;
}

static bool has_flag(const Run *run, const char *part)
{
    const List *flags = run->compilation ? run->compilation->flags : NULL;
    FOR_EACH (const char, flag, flags)
        if (strstr(flag, part))
            return true;
    return false;
}

/* The compiler can be told to put the weights into the module, and the source then says nothing. */
static bool check_scopes(const Run *run, const Interface *source, GError **error)
{
    if (!source || !run->compilation || has_flag(run, "-iree-opt-import-parameters") ||
        has_flag(run, "-iree-parameter-import"))
        return true;
    return parameters_check_scopes(run->options.parameters, source->scopes, error);
}

static bool fit_reference(Plan *plan, const Run *run, const Interface *reference,
                          const Function *function, GError **error)
{
    Function *of_reference = find_original(reference, function);
    const Function *own = find_original(read_interface(plan, own_source(plan, run)), function);
    if (!of_reference || !own)
        return true;
    reference_ports_take_sizes(own, of_reference);
    return reference_ports_check(own, of_reference, error);
}

static FunctionCall *read_call(Plan *plan, const Run *run, const char *module_path, GError **error)
{
    const Interface *module = read_interface(plan, module_path);
    const Interface *source = read_interface(plan, call_source(plan, run));
    if (!module && !source)
        return call_new(plan, run, NULL, NULL, error);
    if (!check_scopes(run, source, error))
        return NULL;
    Function *function = choose_function(module ? module : source, run->options.function, error);
    if (!function)
        return NULL;
    if (run->options.reference && !fit_reference(plan, run, source, function, error))
        return NULL;
    const char *name = function->name;
    if (module && source)
        function = complete_from_source(function, source);
    FunctionCall *call = call_new(plan, run, source ? source : module, function, error);
    if (call)
        call->function_name = name;
    return call;
}

bool call_find(Plan *plan, Run *run, GError **error)
{
    const char *ready_made = run->compilation ? NULL : run->source;
    if (!run->call)
        run->call = read_call(plan, run, run->file ? run->file : ready_made, error);
    if (!run->call && *run->options.dims && arg_flag(run->args, "reuse-imported-mlir"))
        g_prefix_error(error,
                       "with --reuse-imported-mlir, the model is the MLIR of an earlier compile: ");
    return run->call != NULL;
}

static bool is_quick_to_read(const Plan *plan, const char *path)
{
    return !file_exists(path) || interface_is_quick(plan->ws, path);
}

bool call_read_source(Plan *plan, const Run *run, const FunctionCall **call, GError **error)
{
    const char *source = model_name(plan, run->source, false).source;
    if (plan->mode == PLAN_CHECK && !is_quick_to_read(plan, source))
        return true;
    const Interface *interface = read_interface(plan, source);
    if (!interface)
        return true;
    Function *function = choose_function(interface, run->options.function, error);
    *call = function ? call_new(plan, run, interface, function, error) : NULL;
    return *call != NULL;
}

bool call_check(Plan *plan, Run *run, GError **error)
{
    if (run->call || plan->mode == PLAN_JOB)
        return true;
    bool source_is_final =
        !arg_given(run->args, "after") && !arg_flag(run->args, "reuse-imported-mlir");
    bool is_quick = is_quick_to_read(plan, run->source) &&
                    is_quick_to_read(plan, own_source(plan, run)) &&
                    is_quick_to_read(plan, call_source(plan, run));
    bool may_take_wider_types = *run->options.inputs && has_flag(run, "-iree-input-promote-");
    if (source_is_final && is_quick && !may_take_wider_types)
        return call_find(plan, run, error);
    return given_read(plan, "input", run->options.inputs, error) &&
           given_read(plan, "expect", run->options.expected, error);
}

static bool record_files(Step *step, const Args *args, const char *option, GError **error)
{
    FOR_EACH_WORD (value, arg_words(args, option)) {
        const char *path = option_file(option, value);
        Hash hash;
        if (!path)
            continue;
        if (!hash_file(path, &hash, error))
            return false;
        step_record_input(step, path, hash.hex);
    }
    return true;
}

static bool write_inputs(Step *step, const Run *run, GError **error)
{
    FOR_EACH_WORD (option, WORDS("input", "expect", "parameters"))
        if (!record_files(step, run->args, option, error))
            return false;
    const char *folder = run_artifact_name(step->plan, run, "inputs");
    return arguments_write(step, run->call->arguments, folder, error);
}

static bool prepare_call(Step *step, GError **error)
{
    Run *run = step->data;
    if (!call_find(step->plan, run, error))
        return false;
    const FunctionCall *call = run->call;
    if (run->options.saves_outputs && !call->function)
        return fail(error, EINVAL,
                    "the outputs cannot be saved, since the functions of %s cannot be read",
                    run->path);
    if (call->interface && call->interface->has_expectations)
        step_log(step,
                 "# the model's check.expect_* are not evaluated; iree-check-module does that");
    return write_inputs(step, run, error);
}

bool call_plan(Plan *plan, Run *run, GError **error)
{
    const char *reference = run->options.reference;
    if (reference && !arg_given(run->args, "after") && !file_exists(reference))
        return fail(error, ENOENT, "the reference %s does not exist", reference);
    if (!parameters_check(run->options.parameters, error) || !call_check(plan, run, error))
        return false;
    Step *preparing = plan_call(plan, "prepare", prepare_call, run);
    preparing->flags = STEP_PREPARES;
    return true;
}

static void add_flag(Plan *plan, GPtrArray *flags, const char *start, const char *value,
                     const char *file)
{
    CallFlag *flag = plan_new0(plan, CallFlag);
    *flag = (CallFlag){.text = plan_string(plan, "%s%s", start, value), .file = file};
    g_ptr_array_add(flags, flag);
}

const GPtrArray *call_flags(Plan *plan, const Run *run, Words outputs)
{
    GPtrArray *flags = plan_own(plan, g_ptr_array_new(), g_ptr_array_unref);
    FOR_EACH_WORD (value, run->options.parameters) {
        /* IREE ends the scope at the first =, which must therefore not be the path's. */
        g_autofree char *scope = parameters_scope(value);
        add_flag(plan, flags, "--parameters=", plan_string(plan, "%s=", scope),
                 option_file("parameters", value));
    }
    if (run->call->function_name)
        add_flag(plan, flags, "--function=", run->call->function_name, NULL);
    FOR_EACH (const Argument, argument, run->call->arguments)
        add_flag(plan, flags, "--input=", argument->text, argument->file);
    FOR_EACH_WORD (name, outputs)
        add_flag(plan, flags, "--output=@", name, NULL);
    return flags;
}

const char *call_advice(const Run *run, const char *complaint, bool has_crashed)
{
    const char *on_parameters = parameters_advice(complaint, run->options.parameters);
    if (on_parameters)
        return on_parameters;
    bool failed_in_call = has_crashed || strstr(complaint, "invoking function");
    if (!failed_in_call || strstr(complaint, "loading ") || !call_has_made_up_inputs(run->call))
        return "";
    return "\nthe inputs were made up, so this is no verdict on the model; give real ones with "
           "--input";
}

bool call_has_made_up_inputs(const FunctionCall *call)
{
    FOR_EACH (const Argument, argument, call->arguments)
        if (!argument->given)
            return true;
    return false;
}
