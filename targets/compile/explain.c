#include "targets/compile/explain.h"

#include "core/base/text.h"
#include "targets/compile/command.h"
#include "targets/compile/import.h"
#include "targets/compile/onnx_operator.h"
#include "targets/compile/ways_out.h"

#define LINE_SHOWN 400
#define MOST_LINES_SHOWN 3

/* What only the log needs of a line: a whole operation, a whole target, and LLVM's call for --help.
 */
#define CLUTTER "^(.*?)(: %[\\w:]+ = \"| for backend #hal|\\.  Try: ')"

bool compiles_whole_model(const Step *step, const Compilation *compilation)
{
    return streq(path_below(step->input, compilation->directory), compilation->staged);
}

static const char *imported_from(const Compilation *compilation)
{
    return compilation->importer ? compilation->model.source : NULL;
}

static void add_tool_lines(List *message, const List *lines)
{
    guint most = message->len + MOST_LINES_SHOWN;
    FOR_EACH (const char, line, lines) {
        g_auto(GStrv) parts = text_match(CLUTTER, line);
        g_autofree char *shown = text_one_line(parts ? parts[1] : line, LINE_SHOWN);
        if (message->len < most && !list_has(message, shown) && !strstr(line, GUESS))
            list_add(message, shown);
    }
}

/* What happened, and the tool's own words. */
static List *begin_message(const char *tool, const Problem *problem, const GError *cause)
{
    List *message = list_new();
    if (problem->symptom)
        list_addf(message, "the %s %s", tool, problem->symptom->meaning);
    else if (problem->lines->len)
        list_addf(message, "%.*s", (int)strcspn(cause->message, "\n"), cause->message);
    else
        list_add(message, cause->message);
    add_tool_lines(message, problem->lines);
    return message;
}

static bool fail_with_message(const List *message, const Problem *problem, const GError *cause,
                              GError **error)
{
    g_autofree char *text = list_join(message, "\n");
    if (problem->symptom)
        return fail(error, EINVAL, "%s", text);
    g_set_error_literal(error, cause->domain, cause->code, text);
    return false;
}

/* A job that was told to stop has no fault to explain. */
static bool was_stopped(const GError *cause, GError **error)
{
    if (!cause || step_check_stop(NULL))
        return false;
    g_propagate_error(error, g_error_copy(cause));
    return true;
}

/* When one of Torch's operations is left over, the compiler blames a constant that it uses, which
 * has no location or that of another user. A second compile prints what was left. */
static OnnxOperator *find_left_over(Step *step, const ImportedModel *model)
{
    g_autoptr(List) argv = list_of(WORDS("sh", "-c", "exec \"$@\" 2>&1", "sh"));
    list_add_all(argv, list_words(step->argv));
    list_add_all(argv, WORDS("--mlir-print-ir-after-failure", "--mlir-print-debuginfo",
                             "--mlir-print-local-scope", "--mlir-elide-elementsattrs-if-larger=8",
                             "--mlir-elide-resource-strings-if-larger=8"));
    g_autoptr(GString) dump = g_string_new(NULL);
    step_spawn(step, &(Spawn){.argv = list_words(argv), .out = dump, .silent = true}, NULL);
    g_auto(GStrv) left_over = text_match("= torch\\.(aten|torchvision)\\..*", dump->str);
    g_autoptr(List) lines = list_of(WORDS(left_over ? left_over[0] : NULL));
    ImportedModel as_printed = *model;
    as_printed.named = model->mlir;
    return onnx_operator_find(&as_printed, lines);
}

static OnnxOperator *find_operator(Step *step, const Compilation *compilation,
                                   const Problem *problem)
{
    ImportedModel model = {
        .mlir = step_current_path(step, step->input),
        .named = step->input,
        .onnx = imported_from(compilation),
    };
    if (problem->lines->len && strstr(problem->lines->pdata[0], "operation 'torch.constant."))
        return find_left_over(step, &model);
    g_autoptr(List) lines = list_of(list_words(problem->lines));
    list_add_all(lines, list_words(problem->places));
    return onnx_operator_find(&model, lines);
}

static void add_operator(List *message, const OnnxOperator *found)
{
    if (found->node)
        list_addf(message, "that is the ONNX operator %s, in the node %s", found->type,
                  found->node);
    else
        list_addf(message, "that is the ONNX operator %s", found->type);
}

static void add_advice(List *message, char *advice)
{
    if (advice)
        g_ptr_array_add(message, advice);
}

/* The likeliest comes first. An error of no known kind in an operator is mostly about its shapes.
 */
static void add_ways_out(List *message, const Symptom *symptom, const OnnxOperator *found,
                         const Failure *failure)
{
    if (found && found->lacks_type) {
        list_add(message, "the importer knows no type for its result; export the model with ONNX's "
                          "standard operators only, and if it is quantized, in the format QDQ");
        return;
    }
    if (found && !symptom)
        add_advice(message, advise_on_fixed_shapes(failure));
    if (!found || found->is_dynamic)
        add_advice(message, advise_on_dynamic_shapes(failure));
    if (symptom)
        add_advice(message, symptom_way_out(symptom, failure));
    else if (found)
        add_advice(message, advise_on_operator(failure));
}

bool fail_to_compile(Step *step, const Compilation *compilation, const Problem *problem,
                     const GError *cause, GError **error)
{
    if (was_stopped(cause, error))
        return false;
    const Symptom *symptom = problem->symptom;
    bool is_about_operation = symptom && symptom->traits & ABOUT_OPERATION;
    bool may_be_in_model = is_about_operation || !symptom;
    g_autoptr(OnnxOperator) found = NULL;
    if (may_be_in_model && compiles_whole_model(step, compilation))
        found = find_operator(step, compilation, problem);
    Failure failure = {
        .ws = step->plan->ws,
        .tool = compilation->compiler,
        .input = step_current_path(step, step->input),
        .flags = command_flags(step),
        .lines = problem->lines,
        .onnx = imported_from(compilation),
        .dims = compilation->import ? compilation->import->dims : NULL,
    };
    g_autoptr(Interface) interface = NULL;
    if (is_about_operation || found)
        interface = interface_read(failure.ws, failure.input, NULL);
    failure.interface = interface;

    const char *origin = compilation->compiler->origin;
    g_autofree char *tool = g_strconcat("compiler from ", origin, NULL);
    g_autoptr(List) message = begin_message(tool, problem, cause);
    if (found)
        add_operator(message, found);
    add_ways_out(message, symptom, found, &failure);
    return fail_with_message(message, problem, cause, error);
}

bool fail_to_import(const Step *step, const Compilation *compilation, const Problem *problem,
                    const GError *cause, GError **error)
{
    if (was_stopped(cause, error))
        return false;
    Failure failure = {
        .ws = step->plan->ws,
        .tool = compilation->importer,
        .input = compilation->model.source,
        .dims = compilation->import->dims,
        .lines = problem->lines,
    };
    g_autoptr(List) message = begin_message("importer", problem, cause);
    if (problem->symptom && problem->symptom->traits & ABOUT_OPERATION)
        add_advice(message, advise_on_fixed_shapes(&failure));
    if (problem->symptom)
        add_advice(message, symptom_way_out(problem->symptom, &failure));
    else
        add_advice(message, advise_on_import(&failure));
    return fail_with_message(message, problem, cause, error);
}
