/* From a request to a Compilation: its names, flags and tools, and whether it can be done. */
#include "targets/compile/compile.h"

#include "core/base/text.h"
#include "core/hash/hash.h"
#include "targets/compile/dim_option.h"
#include "targets/compile/dumps.h"
#include "targets/compile/flag_check.h"
#include "targets/compile/import.h"
#include "targets/compile/needed_flags.h"
#include "targets/compile/releases.h"
#include "targets/compile/speed_flags.h"
#include "targets/compile/steps.h"
#include "targets/compile/winner.h"
#include "targets/model/format.h"
#include "targets/target.h"
#include "targets/tensor/files.h"

static const char *const tracy_flags[] = {
    "--iree-hal-executable-debug-level=3",
    "--iree-llvmcpu-link-embedded=false",
    "--iree-llvmcpu-debug-symbols=true",
    NULL,
};

char *compilation_name(const Args *args, const char *target, const char *hw, const Model *model)
{
    GString *name = g_string_new(target);
    const char *parts[] = {hw, model->stem, arg_text(args, "suffix"), arg_text(args, "label")};
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        if (parts[i])
            g_string_append_printf(name, "_%s", parts[i]);
    return g_string_free(name, FALSE);
}

/* A winner brings its own compiler. */
static void add_origin_of_flags(List *parts, const Args *args)
{
    if (arg_flag(args, "tuned")) {
        list_add(parts, "tuned");
        return;
    }
    list_add_all(parts, arg_words(args, "build-dir"));
    if (!arg_given(args, "base-flag"))
        return;
    g_autofree char *flags = text_join_words(arg_words(args, "base-flag"));
    list_addf(parts, "flags=%.8s", hash_text(flags).hex);
}

char *compilation_variant(const Args *args, const char *hw)
{
    g_autoptr(List) parts = list_of(WORDS(hw));
    add_origin_of_flags(parts, args);
    g_autoptr(List) dims = dim_settings_read(arg_words(args, "dim"), NULL);
    if (dims)
        list_sort(dims);
    list_add_all(parts, list_words(dims));
    FOR_EACH_WORD (flag, arg_words(args, "iree-compile-arg"))
        list_add(parts, flag + strspn(flag, "-"));
    FOR_EACH_WORD (option, WORDS("quantized", "tracy"))
        if (arg_flag(args, option))
            list_add(parts, option);
    list_add_all(parts, arg_words(args, "label"));
    return parts->len ? list_join(parts, ",") : g_strdup("default");
}

const char *compilation_path(Plan *plan, const Compilation *compilation, const char *name)
{
    return plan_string(plan, "%s/%s", compilation->directory, name);
}

char *compilation_first_input(const Compilation *compilation)
{
    if (compilation->stages_nothing)
        return path_join(compilation->directory, compilation->staged);
    return g_strdup(compilation->model.source);
}

/* The output directory's name, and whatever else tells two compiles for a target apart. */
static const char *link_name(Plan *plan, const char *directory_name, const Model *model,
                             const char *last_phase)
{
    GString *name = g_string_new(directory_name);
    if (last_phase)
        g_string_append_printf(name, "_%s", last_phase);
    if (!g_str_has_prefix(model->stem, model->family) && !streq(model->family, "/"))
        g_string_append_printf(name, "@%s", model->family);
    return plan_own(plan, g_string_free(name, FALSE), g_free);
}

static const char *result_name(Plan *plan, const Model *model, const char *last_phase)
{
    if (!last_phase)
        return plan_string(plan, "%s.vmfb", model->stem);
    g_autofree char *phase = g_strdelimit(g_strdup(last_phase), "-", '_');
    return plan_string(plan, "%s_%s.mlir", model->stem, phase);
}

static void choose_names(Plan *plan, Compilation *compilation, const CompileRequest *request)
{
    const Args *args = request->args;
    const Model *model = &compilation->model;
    g_autofree char *name = compilation_name(args, compilation->target, compilation->hw, model);
    compilation->user_chose_directory = arg_given(args, "output-dir");
    if (compilation->user_chose_directory) {
        compilation->directory = arg_text(args, "output-dir");
    } else {
        char *usual = path_join(plan->ws->root, "build/compiled_models", model->family, name);
        compilation->directory = plan_own(plan, usual, g_free);
    }
    compilation->phases_directory = arg_text(args, "dump-compilation-phases-to");
    compilation->link_name = link_name(plan, name, model, request->last_phase);
    const char *extension = path_has_extension(model->source, ".mlirbc") ? "mlirbc" : "mlir";
    compilation->staged = plan_string(plan, "%s.%s", model->stem, extension);
    compilation->result = result_name(plan, model, request->last_phase);
}

static List *base_flags(const Compilation *compilation, const Args *args, const Target *target,
                        const Interface *interface)
{
    if (compilation->winner)
        return list_of(list_words(compilation->winner->flags));
    if (arg_given(args, "base-flag"))
        return list_of(arg_words(args, "base-flag"));
    const Model *model = &compilation->model;
    List *flags = target_flags(target, compilation->hw, model->quantization, model->family);
    Words users_flags = arg_words(args, "iree-compile-arg");
    g_ptr_array_extend_and_steal(
        compilation->speed_flags,
        speed_flags(target, compilation->compiler, interface, users_flags));
    list_add_all(flags, list_words(compilation->speed_flags));
    return flags;
}

/* The flags are Merlin's, in Merlin's order. */
static void choose_flags(Plan *plan, Compilation *compilation, const CompileRequest *request,
                         const Target *target, const Interface *interface)
{
    const Args *args = request->args;
    Words users_flags = arg_words(args, "iree-compile-arg");
    compilation->flags = plan_list(plan);
    compilation->target_flags = plan_list(plan);
    compilation->needed_flags = plan_list(plan);
    compilation->speed_flags = plan_list(plan);
    compilation->own_flags = plan_list(plan);
    compilation->dumps = plan_list(plan);

    g_autoptr(List) from_file = base_flags(compilation, args, target, interface);
    releases_adapt_flags(plan, compilation->compiler, from_file);
    list_add_all(compilation->target_flags, list_words(from_file));
    if (arg_flag(args, "tracy"))
        list_add_all(compilation->target_flags, tracy_flags);
    list_add_all(compilation->flags, list_words(compilation->target_flags));
    needed_flags_add(plan, compilation, interface, users_flags);

    if (arg_flag(args, "dump-artifacts") || compilation->with_benchmarks)
        dumps_add_executables(compilation);
    if (compilation->phases_directory)
        list_addf(compilation->flags, PHASES_FLAG "%s", compilation->phases_directory);
    else if (arg_flag(args, "dump-phases"))
        dumps_add_phases(compilation);
    if (request->last_phase)
        list_addf(compilation->flags, "--compile-to=%s", request->last_phase);
    if (arg_flag(args, "dump-graph"))
        dumps_add_graph(compilation);

    list_add_all(compilation->flags, users_flags);
    if (request->times_dispatches) {
        compilation->dispatch_flags = plan_list(plan);
        list_add_all(compilation->dispatch_flags, users_flags);
    }
}

/* A job must not depend on the mount, and which part of a flag is a path cannot be known. */
static bool check_flags_avoid_mount(const Args *args, GError **error)
{
    if (!args->ws->mount_point)
        return true;
    g_autofree char *inside = g_strconcat(args->ws->mount_point, "/", NULL);
    g_autoptr(List) flags = list_of(arg_words(args, "iree-compile-arg"));
    list_add_all(flags, arg_words(args, "base-flag"));
    FOR_EACH (const char, flag, flags)
        if (strstr(flag, inside))
            return fail(error, EINVAL,
                        "%s names a path in the mount; give the real one, which `realpath` prints",
                        flag);
    return true;
}

/* Links and bind mounts give a directory several paths, so the files themselves are compared. */
static bool is_staged_in_place(const char *source, const char *staged)
{
    if (streq(source, staged))
        return true;
    struct stat one, other;
    if (stat(source, &one) != 0 || lstat(staged, &other) != 0)
        return false;
    return one.st_dev == other.st_dev && one.st_ino == other.st_ino;
}

/* Few build trees have the importer, so the compiler's is only where the search for it begins. */
static const Tool *find_importer(Plan *plan, const Tool *compiler, bool with_plugins,
                                 GError **error)
{
    Tool *beside = tool_find_beside(plan->ws, IREE_IMPORT_ONNX, compiler, NULL);
    if (beside)
        return plan_own(plan, beside, tool_free);
    return tool_for_plan(plan, IREE_IMPORT_ONNX, NULL, with_plugins, error);
}

static bool reuses_staged(const Compilation *compilation)
{
    g_autofree char *staged = path_join(compilation->directory, compilation->staged);
    return compilation->may_reuse_staged && file_exists(staged);
}

static bool choose_source_and_tools(Plan *plan, Compilation *compilation,
                                    const CompileRequest *request, bool with_plugins,
                                    GError **error)
{
    const char *named = arg_text(request->args, "model");
    g_autofree char *staged = path_join(compilation->directory, compilation->staged);
    bool reuses = reuses_staged(compilation);
    compilation->stages_nothing = reuses || is_staged_in_place(compilation->model.source, staged);
    bool source_may_be_gone = reuses && g_file_test(named, G_FILE_TEST_IS_DIR);
    if (!source_may_be_gone && !model_check(&compilation->model, named, error))
        return false;

    const char *build_dir = request->winner ? request->winner->compiler : request->build_dir;
    compilation->compiler = tool_for_plan(plan, IREE_COMPILE, build_dir, with_plugins, error);
    if (!compilation->compiler)
        return false;
    if (!compilation->model.is_onnx || reuses)
        return true;
    compilation->importer = find_importer(plan, compilation->compiler, with_plugins, error);
    return compilation->importer != NULL;
}

/* Decides what needs no tool and reads no model. Gives the target, which belongs to the plan. */
static const Target *choose_target_and_names(Plan *plan, Compilation *compilation,
                                             const CompileRequest *request, GError **error)
{
    const Args *args = request->args;
    compilation->target = request->target;
    compilation->may_reuse_staged = arg_flag(args, "reuse-imported-mlir");
    const Target *target =
        plan_own(plan, target_load(plan->ws, request->target, error), yaml_doc_unref);
    if (!target || !target_choose_hw(target, arg_text(args, "hw"), &compilation->hw, error))
        return NULL;
    compilation->model = model_name(plan, arg_text(args, "model"), arg_flag(args, "quantized"));
    choose_names(plan, compilation, request);
    return target;
}

const char *compile_request_onnx(Plan *plan, const CompileRequest *request)
{
    Compilation named = {0};
    if (!choose_target_and_names(plan, &named, request, NULL))
        return NULL;
    return named.model.is_onnx && !reuses_staged(&named) ? named.model.source : NULL;
}

static bool has_dims(const CompileRequest *request)
{
    return request->dims && request->dims[0];
}

static bool check_dims_can_be_fixed(const Compilation *compilation, const CompileRequest *request,
                                    GError **error)
{
    if (!has_dims(request) || compilation->importer)
        return true;
    if (compilation->model.is_onnx)
        return fail(error, EINVAL, DIM_WITH_REUSE);
    return fail(
        error, EINVAL,
        "--dim fixes the dimensions of an ONNX model, and %s is MLIR; name the .onnx, write "
        "the sizes into the MLIR, or leave out --dim and give it to `run`",
        compilation->model.source);
}

/* `*interface` stays NULL while a submission would have to wait for it. So it does for a model that
 * cannot be parsed here, since IREE may know better; but --dim cannot do without it. */
static bool read_interface(const Plan *plan, const Compilation *compilation,
                           const CompileRequest *request, Interface **interface, GError **error)
{
    g_autofree char *path = compilation_first_input(compilation);
    if (plan->mode == PLAN_CHECK && !interface_is_quick(plan->ws, path))
        return true;
    g_autoptr(GError) cause = NULL;
    *interface = interface_read(plan->ws, path, &cause);
    if (*interface || !has_dims(request))
        return true;
    return fail(error, EINVAL, "--dim needs the model's inputs, but %s", cause->message);
}

static bool choose_import_and_flags(Plan *plan, Compilation *compilation,
                                    const CompileRequest *request, const Target *target,
                                    GError **error)
{
    g_autoptr(Interface) interface = NULL;
    if (!check_dims_can_be_fixed(compilation, request, error) ||
        !read_interface(plan, compilation, request, &interface, error))
        return false;
    if (compilation->importer) {
        compilation->import = import_plan(plan, compilation, interface, request->dims, error);
        if (!compilation->import)
            return false;
    }
    choose_flags(plan, compilation, request, target, interface);
    /* A job checks its flags later, just before the compiler reads them. */
    return plan->mode == PLAN_JOB ||
           flags_check_early(plan->ws, list_words(compilation->flags), error);
}

bool compile_check_output_dir(const Args *args, GError **error)
{
    const char *path = arg_text(args, "output-dir");
    if (!path || g_file_test(path, G_FILE_TEST_IS_DIR))
        return true;
    if (tensor_is_file_name(path))
        return fail(error, EINVAL,
                    "%s would become the compile's --output-dir; to keep a model's outputs, give "
                    "`run` --save-outputs, which leaves them in artifacts/outputs/",
                    path);
    if (path_has_extension(path, ".vmfb"))
        return fail(error, EINVAL,
                    "%s would become the compile's --output-dir; name a directory, in which the "
                    "module gets the model's name",
                    path);
    return true;
}

static bool decide(Plan *plan, Compilation *compilation, const CompileRequest *request,
                   GError **error)
{
    const Args *args = request->args;
    compilation->winner = request->winner;
    compilation->is_trial = arg_flag(args, "trial");
    compilation->with_benchmarks = arg_flag(args, "build-benchmarks") || request->times_dispatches;
    if (compilation->with_benchmarks && request->last_phase)
        return fail(error, EINVAL,
                    "--build-benchmarks needs a whole compile; leave out --compile-to");
    if (!check_flags_avoid_mount(args, error) || !compile_check_output_dir(args, error))
        return false;

    const Target *target = choose_target_and_names(plan, compilation, request, error);
    if (!target)
        return false;
    if (g_file_test(compilation->directory, G_FILE_TEST_IS_REGULAR))
        return fail(error, ENOTDIR, "%s is a file; --output-dir takes a directory",
                    compilation->directory);
    bool with_plugins = target_needs_plugins(target);
    return choose_source_and_tools(plan, compilation, request, with_plugins, error) &&
           choose_import_and_flags(plan, compilation, request, target, error);
}

const Compilation *compilation_plan(Plan *plan, const CompileRequest *request, GError **error)
{
    Compilation *compilation = plan_new0(plan, Compilation);
    if (!decide(plan, compilation, request, error))
        return NULL;
    steps_add(plan, compilation);
    return compilation;
}
