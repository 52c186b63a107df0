/* A refusal is a product like the outputs, so a repeat starts no Python either way. */
#include "targets/compile/onnxruntime.h"

#include "core/base/text.h"
#include "core/store/objects.h"
#include "core/store/product.h"
#include "targets/compile/onnx_script.h"
#include "targets/model/side_files.h"
#include "targets/model/weights.h"
#include "targets/tensor/files.h"

#include <signal.h>

#define PACKAGE "onnxruntime"
#define LONGEST_REASON 400

typedef struct {
    int status;       /* of the script */
    const char *file; /* that has the reason, in place of the outputs */
    int code;
    const char *what;
} Refusal;

enum { OF_MODEL, OF_INPUTS };

static const Refusal refusals[] = {
    [OF_MODEL] = {3, "refused-model.txt", ENOTSUP, "the model"},
    [OF_INPUTS] = {4, "refused-inputs.txt", EDOM, "the inputs"},
    {0},
};

const char *onnxruntime_find(Plan *plan, GError **error)
{
    char *python = onnx_script_find_python(plan->args, PACKAGE);
    if (python)
        return plan_own(plan, python, g_free);
    fail(error, ENOENT, "ONNX Runtime is not installed; `merlinfs setup iree` installs it");
    return NULL;
}

/* An input may be an artifact, whose stamp moves whenever another job links to it. So the key gets
 * only its hash. */
static void describe_input(Inputs *inputs, int position, const char *path)
{
    g_autoptr(GError) error = NULL;
    Hash hash = {0};
    if (!hash_file(path, &hash, &error))
        inputs_doubt(inputs, "%s", error->message);
    g_autofree char *part = g_strdup_printf("input %d", position);
    inputs_add_text(inputs, part, hash.hex);
}

static void describe(Step *step, Inputs *inputs)
{
    const OnnxCall *call = step->data;
    inputs_add_text(inputs, "(outputs to)", call->folder);
    inputs_add_path(inputs, "the model", call->model);
    model_describe_side_files(inputs, step->plan->ws, call->model, true);
    int position = 0;
    FOR_EACH_WORD (path, call->inputs)
        describe_input(inputs, position++, path);
    onnx_script_describe(inputs, "ONNX Runtime", call->python, PACKAGE);
}

static bool write_refusal(const char *folder, const Refusal *refusal, const char *reason,
                          GError **error)
{
    g_autofree char *path = path_join(folder, refusal->file);
    g_autofree char *line = text_one_line(reason, LONGEST_REASON);
    g_autofree char *text = g_strconcat(g_strstrip(line), "\n", NULL);
    return file_remove_tree(folder, error) && directory_make(folder, error) &&
           file_create(path, text, strlen(text), 0666, error);
}

/* Any other signal comes from outside, and may not come again. */
static bool is_crash(int signal)
{
    return signal == SIGSEGV || signal == SIGABRT || signal == SIGFPE;
}

static bool make(Step *step, GString *transcript, GError **error)
{
    const OnnxCall *call = step->data;
    g_autofree char *folder = path_join(step->relocation->private_directory, call->folder);
    if (!onnx_script_write(call->directory, error) || !directory_make(folder, error))
        return false;
    g_autoptr(GString) reason = g_string_new(NULL);
    g_autoptr(GError) cause = NULL;
    int status = 0;
    Spawn spawn = {.out = reason, .transcript = transcript, .trim_lines = true, .status = &status};
    if (step_spawn(step, &spawn, &cause) && !status)
        return true;
    if (!step_check_stop(error))
        return false;
    FOR_EACH_ROW (Refusal, refusal, refusals, file)
        if (status == refusal->status)
            return write_refusal(folder, refusal, reason->str, error);
    if (is_crash(status - SIGNALLED) && !onnx_script_lacked_memory(transcript)) {
        g_string_printf(reason, "it crashed (%s)", g_strsignal(status - SIGNALLED));
        return write_refusal(folder, &refusals[OF_MODEL], reason->str, error);
    }
    g_autofree char *why = text_one_line(cause ? cause->message : reason->str, LONGEST_REASON);
    return fail(error, ENOTSUP, "ONNX Runtime failed: %s", g_strstrip(why));
}

static List *command_of(const OnnxCall *call, const List *weights)
{
    g_autofree char *folder = path_join(call->directory, call->folder);
    List *argv = onnx_script_command(call->python, call->directory);
    list_add_all(argv, WORDS("reference", call->model, folder));
    list_add_all(argv, call->inputs);
    list_add(argv, "--");
    list_add_all(argv, list_words(weights));
    return argv;
}

/* Adds the names of the new artifacts to `files`. The caller's step has a command and data of its
 * own, so a copy of it makes the product. */
static bool obtain(const Step *step, const OnnxCall *call, Json *files, GError **error)
{
    Plan *plan = step->plan;
    if (!model_check_weights(plan->ws, call->model, error))
        return false;
    g_autoptr(Interface) interface = interface_read(plan->ws, call->model, NULL);
    g_autoptr(List) weights = interface ? weights_names(interface) : list_new();
    g_autoptr(List) argv = command_of(call, weights);
    Step own = *step;
    own.argv = argv;
    own.data = (void *)call;
    Product product = {.directory = call->directory,
                       .outputs = WORDS(call->folder),
                       .subject = plan_string(plan, PACKAGE " %s", call->model),
                       .subject_kind = "model",
                       .memory_mib = 200 + 3 * weights_model_size_mib(plan->ws, call->model),
                       .describe = describe,
                       .make = make,
                       .input = INPUT_STAYS,
                       .files = files};
    return product_obtain(&own, &product, error);
}

/* The artifact of that name in the call's folder; NULL unless it is among `files`. */
static char *find_artifact(const Job *job, const OnnxCall *call, const Json *files,
                           const char *file)
{
    g_autofree char *name = path_join(call->folder, file);
    return json_object_get(files, name) ? artifact_path(job, name) : NULL;
}

static bool check_not_refused(const Job *job, const OnnxCall *call, const Json *files,
                              GError **error)
{
    FOR_EACH_ROW (Refusal, refusal, refusals, file) {
        g_autofree char *path = find_artifact(job, call, files, refusal->file);
        if (!path)
            continue;
        g_autofree char *reason = file_read_value(path);
        return fail(error, refusal->code, "ONNX Runtime refuses %s: %s", refusal->what, reason);
    }
    return true;
}

GPtrArray *onnxruntime_call(Step *step, const OnnxCall *call, GError **error)
{
    const Job *job = step->plan->job;
    g_autoptr(Json) files = json_object();
    if (!obtain(step, call, files, error) || !check_not_refused(job, call, files, error))
        return NULL;
    g_autoptr(GPtrArray) outputs = tensors_new();
    for (;;) {
        g_autofree char *file = g_strdup_printf("%u.npy", outputs->len);
        g_autofree char *path = find_artifact(job, call, files, file);
        if (!path)
            return g_steal_pointer(&outputs);
        GPtrArray *one = tensors_read(path, error);
        if (!one)
            return NULL;
        g_ptr_array_extend_and_steal(outputs, one);
    }
}
