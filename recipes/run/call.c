#include "recipes/run/call.h"

#include "core/base/text.h"
#include "core/store/cache.h"
#include "core/store/objects.h"
#include "targets/model/signature.h"

#define QUICK_SIZE (4 << 20)

static const char *const usual_functions[] = {"main", "main_graph", "forward", NULL};

char *call_source(const Plan *plan, const Run *run)
{
    if (run->options.reference)
        return g_strdup(run->options.reference);
    if (!run->compilation) {
        int without_suffix = (int)(strlen(run->source) - strlen(".vmfb"));
        return g_strdup_printf("%.*s.mlir", without_suffix, run->source);
    }
    if (plan->mode == PLAN_JOB)
        return artifact_path(plan->job, run->compilation->staged);
    return g_strdup(run->compilation->model.source);
}

/* NULL if the file declares none. */
static GPtrArray *signatures_in(const char *path)
{
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, NULL);
    if (!file || !g_mapped_file_get_length(file))
        return NULL;
    g_autoptr(GPtrArray) found =
        signatures_read(g_mapped_file_get_contents(file), g_mapped_file_get_length(file));
    return found && found->len ? g_steal_pointer(&found) : NULL;
}

/* Modules from ONNX or Torch do not declare their shapes, which are then only in the source. */
static GPtrArray *find_signatures(Plan *plan, const Run *run)
{
    GPtrArray *declared = run->compilation ? NULL : signatures_in(run->source);
    if (declared)
        return declared;
    g_autofree char *source = call_source(plan, run);
    return signatures_in(source);
}

static const Signature *choose_function(const GPtrArray *signatures, const char *asked,
                                        GError **error)
{
    g_autoptr(List) names = list_new();
    FOR_EACH (const Signature, signature, signatures) {
        bool is_usual = signatures->len == 1 || g_strv_contains(usual_functions, signature->name);
        if (asked ? streq(signature->name, asked) : is_usual)
            return signature;
        list_add(names, signature->name);
    }
    g_autofree char *choices = list_join(names, ", ");
    if (asked)
        error_set_unknown(error, "function", asked, list_words(names));
    else
        fail(error, EINVAL, "the model has several functions; choose with --function from: %.500s",
             choices);
    return NULL;
}

static bool check_input_files(Words inputs, GError **error)
{
    FOR_EACH_WORD (input, inputs) {
        const char *path = input_file(input);
        if (path && !file_exists(path))
            return fail(error, ENOENT, "the input %s does not exist", path);
    }
    return true;
}

static bool check_input_count(const Signature *signature, Words inputs, GError **error)
{
    guint given = g_strv_length((char **)inputs);
    if (given == signature->arguments)
        return true;
    g_autoptr(GString) example = g_string_new(NULL);
    g_autofree char *made_up = list_join(signature->inputs, " --input ");
    if (*made_up && !signature->unreadable)
        g_string_printf(example, ", such as --input %.500s", made_up);
    return fail(error, EINVAL, "%s takes %u input%s, not %u; give one --input for each%s",
                signature->name, signature->arguments, signature->arguments == 1 ? "" : "s", given,
                example->str);
}

/* The user's, else made-up ones. */
static Words choose_inputs(const Signature *signature, Words given, GError **error)
{
    if (*given)
        return check_input_count(signature, given, error) ? given : NULL;
    if (!signature->unreadable)
        return list_words(signature->inputs);
    fail(error, EINVAL, "no input can be made up for the type %.200s; give each with --input",
         signature->unreadable);
    return NULL;
}

static List *read_call(Plan *plan, const Run *run, GError **error)
{
    const char *function = run->options.function;
    Words inputs = run->options.inputs;
    g_autoptr(GPtrArray) signatures = find_signatures(plan, run);
    if (signatures) {
        const Signature *signature = choose_function(signatures, function, error);
        if (!signature)
            return NULL;
        function = signature->name;
        inputs = choose_inputs(signature, inputs, error);
    }
    if (!inputs || !check_input_files(inputs, error))
        return NULL;
    List *flags = plan_list(plan);
    if (function)
        list_addf(flags, "--function=%s", function);
    FOR_EACH_WORD (input, inputs)
        list_addf(flags, INPUT_FLAG "%s", input);
    return flags;
}

/* A source may be hundreds of megabytes, so a call with made-up inputs is kept in the cache. */
static List *recall_or_read_call(Plan *plan, const Run *run, GError **error)
{
    g_autofree char *source = call_source(plan, run);
    Hash of_source = {0};
    if (file_exists(source) && !hash_file(source, &of_source, error))
        return NULL;
    const char *function = run->options.function ? run->options.function : "";
    Hash key =
        hash_text(plan_string(plan, "call %s %s %s", run->artifact_hash, of_source.hex, function));
    g_autofree char *note = cache_recall_note(plan->ws, &key);
    g_autoptr(Json) known = note ? json_loads(note, 0, NULL) : NULL;
    if (known)
        return plan_own(plan, json_to_list(known), g_ptr_array_unref);
    List *flags = read_call(plan, run, error);
    if (!flags)
        return NULL;
    g_autoptr(Json) array = json_from_words(list_words(flags));
    cache_keep_note(plan->ws, &key, plan_own(plan, json_dumps(array, 0), free));
    return flags;
}

Words call_flags(Plan *plan, const Run *run, GError **error)
{
    bool can_be_kept = run->artifact_hash && !*run->options.inputs;
    const List *flags =
        can_be_kept ? recall_or_read_call(plan, run, error) : read_call(plan, run, error);
    return flags ? list_words(flags) : NULL;
}

static bool is_quick_to_read(const char *path)
{
    struct stat info;
    return stat(path, &info) != 0 || info.st_size <= QUICK_SIZE;
}

bool call_check(Plan *plan, const Run *run, GError **error)
{
    if (!check_input_files(run->options.inputs, error))
        return false;
    bool source_is_final =
        !arg_given(run->args, "after") && !arg_flag(run->args, "reuse-imported-mlir");
    if (plan->mode == PLAN_JOB || !source_is_final)
        return true;
    g_autofree char *source = call_source(plan, run);
    if (!is_quick_to_read(run->source) || !is_quick_to_read(source))
        return true;
    return read_call(plan, run, error) != NULL;
}
