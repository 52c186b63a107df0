#include "recipes/run/benchmark.h"

#include "core/base/text.h"
#include "core/store/objects.h"
#include "targets/model/signature.h"

#include <math.h>

char *benchmark_source(const Plan *plan, const Run *run)
{
    if (arg_given(run->args, "reference"))
        return g_strdup(arg_text(run->args, "reference"));
    if (!run->compilation)
        return g_strdup_printf("%.*s.mlir", (int)(strlen(run->source) - strlen(".vmfb")),
                               run->source);
    return plan->mode == PLAN_JOB ? artifact_path(plan->job, run->compilation->staged)
                                  : g_strdup(run->compilation->model.source);
}

/* Modules from ONNX or Torch do not declare their shapes, which are then only in the source. */
static GPtrArray *find_signatures(Plan *plan, const Run *run)
{
    g_autoptr(List) paths = list_of(run->compilation ? NULL : WORDS(run->source));
    g_ptr_array_add(paths, benchmark_source(plan, run));
    FOR_EACH (const char, path, paths) {
        g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, NULL);
        g_autoptr(GPtrArray) found =
            file && g_mapped_file_get_length(file)
                ? signatures_read(g_mapped_file_get_contents(file), g_mapped_file_get_length(file))
                : NULL;
        if (found && found->len)
            return g_steal_pointer(&found);
    }
    return g_ptr_array_new();
}

static const Signature *choose(const GPtrArray *signatures, const char *asked, GError **error)
{
    g_autoptr(List) names = list_new();
    FOR_EACH (const Signature, signature, signatures) {
        list_add(names, signature->name);
        if (asked ? streq(signature->name, asked)
                  : signatures->len == 1 ||
                        g_strv_contains(WORDS("main", "main_graph", "forward"), signature->name))
            return signature;
    }
    g_autofree char *choices = list_join(names, ", ");
    if (asked)
        error_set_unknown(error, "function", asked, list_words(names));
    else
        fail(error, EINVAL, "the model has several functions; choose with --function from: %.500s",
             choices);
    return NULL;
}

const char *benchmark_input_file(const char *input)
{
    if (input[0] == '@')
        return input + 1;
    if (strstr(input, "=@"))
        return strstr(input, "=@") + 2;
    return g_str_has_suffix(input, ".npy") ? input : NULL;
}

char *benchmark_find_input(const Args *args, const char *input, GError **error)
{
    const char *file = benchmark_input_file(input);
    if (!file)
        return g_strdup(input);
    g_autofree char *path = workspace_find_input(args->ws, args->cwd, file, error);
    return path ? g_strdup_printf("%.*s@%s", (int)MAX(0, file - input - 1), input, path) : NULL;
}

bool benchmark_add_inputs(const Args *args, List *argv, GError **error)
{
    FOR_EACH_WORD (input, arg_words(args, "input")) {
        const char *path = benchmark_input_file(input);
        if (path && !file_exists(path))
            return fail(error, ENOENT, "the input %s does not exist", path);
        list_addf(argv, "--input=%s", input);
    }
    return true;
}

static bool check_count(const Signature *signature, const Args *args, GError **error)
{
    guint given = g_strv_length((char **)arg_words(args, "input"));
    g_autofree char *example = list_join(signature->inputs, " --input ");
    bool has_example = *example && !signature->unreadable;
    return !given || given == signature->arguments ||
           fail(error, EINVAL, "%s takes %u input%s, not %u; give one --input for each%s%.500s",
                signature->name, signature->arguments, signature->arguments == 1 ? "" : "s", given,
                has_example ? ", such as --input " : "", has_example ? example : "");
}

static bool add_call(Plan *plan, const Run *run, List *argv, GError **error)
{
    const char *function = arg_text(run->args, "function");
    g_autoptr(GPtrArray) signatures = find_signatures(plan, run);
    const Signature *signature = signatures->len ? choose(signatures, function, error) : NULL;
    if (signatures->len && (!signature || !check_count(signature, run->args, error)))
        return false;
    if (signature || function)
        list_addf(argv, "--function=%s", signature ? signature->name : function);
    if (arg_given(run->args, "input") || !signature)
        return benchmark_add_inputs(run->args, argv, error);
    if (signature->unreadable)
        return fail(error, EINVAL,
                    "no input can be made up for the type %.200s; give each with --input",
                    signature->unreadable);
    FOR_EACH (const char, input, signature->inputs)
        list_addf(argv, "--input=%s", input);
    return true;
}

List *benchmark_call(Plan *plan, const Run *run, GError **error)
{
    g_autoptr(List) flags = list_new();
    return add_call(plan, run, flags, error) ? g_steal_pointer(&flags) : NULL;
}

void benchmark_add_timing(const Run *run, List *argv)
{
    list_add(argv, "--benchmark_format=json");
    list_addf(argv, "--benchmark_repetitions=%d", run_repetitions(run));
    list_addf(argv, "--benchmark_min_time=%gs", arg_seconds(run->args, "min-time"));
}

List *benchmark_command(Plan *plan, const Run *run, const char *tool, const char *module,
                        GError **error)
{
    g_autoptr(List) argv = list_of(WORDS(tool, BENCHMARK_DEVICE));
    list_addf(argv, "--module=%s", module);
    if (!add_call(plan, run, argv, error))
        return NULL;
    benchmark_add_timing(run, argv);
    return g_steal_pointer(&argv);
}

static double nanoseconds(const Json *row)
{
    const char *unit = json_get_text(row, "time_unit");
    double scale = streq(unit, "ns")   ? 1
                   : streq(unit, "us") ? 1e3
                   : streq(unit, "ms") ? 1e6
                   : streq(unit, "s")  ? 1e9
                                       : 0;
    return scale * json_number_value(json_object_get(row, "real_time"));
}

/* From BM_NAME/process_time/real_time. */
static char *function_of(const Json *row)
{
    const char *name = json_get_text(row, "name");
    if (!name)
        return g_strdup("unnamed");
    name += g_str_has_prefix(name, "BM_") ? strlen("BM_") : 0;
    return g_strndup(name, strcspn(name, "/"));
}

Json *benchmark_read(const char *printed, GError **error)
{
    const char *start = strchr(printed, '{');
    g_autoptr(Json) report = start ? json_loads(start, JSON_DISABLE_EOF_CHECK, NULL) : NULL;
    g_autoptr(Json) by_function = json_object();
    const Json *rows = json_object_get(report, "benchmarks");
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const Json *row = json_array_get(rows, i);
        g_autofree char *function = function_of(row);
        if (json_is_true(json_object_get(row, "error_occurred"))) {
            fail(error, EIO, "%s failed: %s", function, json_get_text(row, "error_message"));
            return NULL;
        }
        if (streq(json_get_text(row, "run_type"), "iteration") && nanoseconds(row) > 0 &&
            isfinite(nanoseconds(row)))
            samples_add(by_function, function, nanoseconds(row));
    }
    if (!json_object_size(by_function)) {
        fail(error, ENODATA,
             "nothing was measured: the module's functions take inputs that are not known; give "
             "--function and --input, or run the model's source");
        return NULL;
    }
    return samples_to_measurements(by_function);
}
