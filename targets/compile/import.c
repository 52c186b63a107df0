#include "targets/compile/import.h"

#include "targets/compile/dim_option.h"
#include "targets/compile/invoke.h"
#include "targets/compile/onnx_script.h"
#include "targets/model/dims.h"
#include "targets/model/side_files.h"
#include "targets/model/weights.h"

#include <signal.h>

#define PACKAGE "onnx"
#define LARGE_MIB 2000 /* protobuf's limit is 2048, and the importer adds shapes */
#define COPY_DIRECTORY ".prepared"

enum { AT_IMPORTER, AT_MODEL, AT_CONVERSION, AT_OPSET };

static void list_sizes(List *sizes, const Port *input, guint position, const TensorType *declared)
{
    for (int axis = 0; axis < declared->rank; axis++)
        if (input->type.dims[axis] != declared->dims[axis])
            list_addf(sizes, "%u.%d=%" G_GINT64_FORMAT, position, axis, input->type.dims[axis]);
}

static bool fix_dims(Import *import, Function *function, GError **error)
{
    g_autofree TensorType *declared = g_new0(TensorType, function->inputs->len);
    FOR_EACH (const Port, input, function->inputs)
        declared[input_index] = input->type;
    if (!dims_apply(function, list_words(import->dims), error))
        return false;
    FOR_EACH (const Port, input, function->inputs)
        list_sizes(import->sizes, input, input_index, &declared[input_index]);
    return true;
}

/* The importer converts if the first opset is older, even if that is not ONNX's own. */
static void decide_on_opset(Plan *plan, Import *import, const Interface *interface)
{
    int opset = interface->opset;
    bool first_is_older = interface->first_opset < IMPORT_OPSET;
    if (opset > IMPORT_OPSET || (opset == IMPORT_OPSET && first_is_older)) {
        import->converts = false;
        plan_note(plan, "the model has opset %d, so the importer gets no --opset-version", opset);
    } else if (!opset) {
        import->converts = false;
        plan_note(
            plan,
            "the model has none of ONNX's own operators, so the importer gets no --opset-version");
    } else if (opset < IMPORT_OPSET && !first_is_older) {
        import->changes_model = true;
        plan_note(plan, "the importer gets a copy of the model that lists ONNX's own opset first");
    }
    import->may_fail_to_convert = import->converts && opset < IMPORT_OPSET;
}

/* Gives whether the importer needs a copy for their sake. */
static bool decide_on_weights(Plan *plan, Import *import, const Interface *interface,
                              const char *source)
{
    if (!g_hash_table_size(interface->weights_files))
        return false;
    import->is_large = weights_model_size_mib(plan->ws, source) >= LARGE_MIB;
    if (import->is_large) {
        import->converts = false;
        import->changes_model = true;
        plan_note(plan, "the model is too large for the importer's --opset-version, so that gets "
                        "a converted copy and --large-model");
        return true;
    }
    if (!weights_are_linked(interface, source))
        return false;
    plan_note(plan, "the importer gets a copy of the model, since it refuses linked weights");
    return true;
}

/* The importer's own onnx is the best one to prepare for it. */
static bool find_python(Plan *plan, Import *import, const Tool *importer, GError **error)
{
    char *python = onnx_script_python_beside(importer->path, PACKAGE);
    if (!python)
        python = onnx_script_find_python(plan->args, PACKAGE);
    if (python) {
        import->python = plan_own(plan, python, g_free);
        return true;
    }
    g_autoptr(GError) lack = NULL;
    fail(&lack, ENOENT,
         "the model must be prepared for the importer, and that takes Python's onnx package; "
         "`merlinfs setup iree` installs it");
    return plan_tolerate(plan, &lack, error);
}

const Import *import_plan(Plan *plan, const Compilation *compilation, Interface *interface,
                          Words dims, GError **error)
{
    List *settings = dim_settings_read(dims, error);
    if (!settings)
        return NULL;
    list_sort(plan_own(plan, settings, g_ptr_array_unref));
    Import *import = plan_new0(plan, Import);
    *import = (Import){.dims = settings, .sizes = plan_list(plan), .converts = true};
    if (!interface)
        return import;
    const char *source = compilation->model.source;
    g_autoptr(GError) lack = NULL;
    if (!weights_check(interface, source, &lack) && !plan_tolerate(plan, &lack, error))
        return NULL;
    if (!fix_dims(import, interface->functions->pdata[0], error))
        return NULL;
    if (import->sizes->len) {
        g_autofree char *listed = list_join(settings, ", ");
        plan_note(plan, "the importer gets a copy of the model with %s", listed);
        import->changes_model = true;
    }
    bool needs_copy = decide_on_weights(plan, import, interface, source);
    if (!import->is_large)
        decide_on_opset(plan, import, interface);
    if (!needs_copy && !import->changes_model)
        return import;
    return find_python(plan, import, compilation->importer, error) ? import : NULL;
}

List *import_command(const Compilation *compilation, const char *output)
{
    List *argv = list_of(WORDS(compilation->importer->path, compilation->model.source));
    if (compilation->import->converts)
        list_add_all(argv, WORDS("--opset-version", G_STRINGIFY(IMPORT_OPSET)));
    if (compilation->import->is_large)
        list_add(argv, "--large-model");
    list_add_all(argv, WORDS("-o", output));
    return argv;
}

/* What follows from the model is there too, since that may change after it was read for the plan.
 */
void import_describe(Inputs *inputs, const Import *import)
{
    g_autofree char *listed = list_join(import->dims, "\n");
    if (import->dims->len)
        inputs_add_text(inputs, "--dim", listed);
    g_autofree char *sizes = list_join(import->sizes, " ");
    if (import->sizes->len)
        inputs_add_text(inputs, "(sizes)", sizes);
    if (!import->converts)
        inputs_add_text(inputs, "(unconverted)", "");
    if (import->changes_model && import->python)
        onnx_script_describe(inputs, "(prepared by)", import->python, PACKAGE);
}

/* Makes the copy in `directory`, and has the step's command name it. */
static bool prepare(Step *step, const Import *import, const char *directory, GError **error)
{
    g_autofree char *copy = path_join(directory, "model.onnx");
    g_autoptr(List) argv = onnx_script_command(import->python, directory);
    list_add_all(argv, WORDS(import->is_large ? "prepare-large" : "prepare", step->input, copy));
    list_add_all(argv, list_words(import->sizes));
    Spawn spawn = {.argv = list_words(argv), .trim_lines = true};
    if (!directory_make(directory, error) || !onnx_script_write(directory, error))
        return false;
    if (!step_spawn(step, &spawn, error)) {
        g_prefix_error(error, "cannot prepare %s for the importer: ", step->input);
        return false;
    }
    g_free(step->argv->pdata[AT_MODEL]);
    step->argv->pdata[AT_MODEL] = g_steal_pointer(&copy);
    return true;
}

static List *without_conversion(Words command)
{
    List *argv = list_of(command);
    g_ptr_array_remove_range(argv, AT_CONVERSION, AT_OPSET - AT_CONVERSION + 1);
    return argv;
}

static bool import_unconverted(const Step *step, const Compilation *compilation,
                               GString *transcript)
{
    g_string_printf(
        transcript,
        "# the model cannot be converted to opset %d, so the importer gets no --opset-version\n",
        IMPORT_OPSET);
    if (!step_log_text(step, transcript->str, transcript->len, NULL))
        return false;
    g_autoptr(List) planned = without_conversion(step->relocation->planned);
    g_autoptr(List) argv = without_conversion(list_words(step->argv));
    Relocation relocation = *step->relocation;
    relocation.planned = list_words(planned);
    Step again = *step;
    again.argv = argv;
    again.relocation = &relocation;
    return invoke_importer(&again, compilation, transcript, NULL);
}

/* Only the attempt tells whether onnx can convert a model. One that lacks memory tells nothing, and
 * the cache must not keep an unconverted import for that. If neither way works, the error is that
 * of the first. */
static bool import_either_way(Step *step, const Compilation *compilation, GString *transcript,
                              GError **error)
{
    Step first = *step;
    first.flags |= STEP_PASSES_STATUS;
    g_autoptr(GError) cause = NULL;
    if (invoke_importer(&first, compilation, transcript, &cause))
        return true;
    bool was_killed = g_error_matches(cause, EXIT_STATUS, SIGNALLED + SIGKILL);
    if (cause->domain == EXIT_STATUS)
        cause->code = EXIT_FAILURE; /* the job's */
    bool lacked_memory = was_killed || onnx_script_lacked_memory(transcript);
    if (compilation->import->may_fail_to_convert && !lacked_memory && step_check_stop(NULL) &&
        import_unconverted(step, compilation, transcript))
        return true;
    return fail_with(error, &cause);
}

bool import_execute(Step *step, const Compilation *compilation, GString *transcript, GError **error)
{
    const Import *import = compilation->import;
    if (!model_check_weights(step->plan->ws, step->input, error))
        return false;
    if (!import->python)
        return import_either_way(step, compilation, transcript, error);
    g_autofree char *directory = path_join(step->relocation->private_directory, COPY_DIRECTORY);
    return prepare(step, import, directory, error) &&
           import_either_way(step, compilation, transcript, error);
}
