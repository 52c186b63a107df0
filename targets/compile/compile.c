/* From a command's options to a Compilation. */
#include "targets/compile/compile.h"

#include "core/base/text.h"
#include "core/job/pointers.h"
#include "core/store/objects.h"
#include "targets/compile/flags.h"
#include "targets/compile/steps.h"
#include "targets/target.h"

static const struct {
    const char *kind, *directory;
} executable_dumps[] = {{"sources", SOURCES},
                        {"files", "files"},
                        {"binaries", "binaries"},
                        {"configurations", CONFIGURATIONS},
                        {"benchmarks", BENCHMARKS}};

char *compilation_name(const Args *args, const char *target, const char *hw, const Model *model)
{
    GString *name = g_string_new(target);
    const char *parts[] = {hw, model->stem, arg_text(args, "suffix"), arg_text(args, "label")};
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        if (parts[i])
            g_string_append_printf(name, "_%s", parts[i]);
    return g_string_free(name, FALSE);
}

char *compilation_variant(const Args *args, const char *hw)
{
    g_autoptr(List) parts = list_of(WORDS(hw));
    list_add_all(parts, arg_words(args, "build-dir"));
    FOR_EACH_WORD (flag, arg_words(args, "iree-compile-arg"))
        list_add(parts, flag + strspn(flag, "-"));
    FOR_EACH_WORD (option, WORDS("quantized", "tracy"))
        if (arg_flag(args, option))
            list_add(parts, option);
    list_add_all(parts, arg_words(args, "label"));
    return parts->len ? list_join(parts, ",") : g_strdup("default");
}

static void add_dump_flags(Compilation *compilation, const Args *args)
{
    const char *out = compilation->directory;
    List *flags = compilation->flags;
    bool of_executables = arg_flag(args, "dump-artifacts") || compilation->with_benchmarks;
    for (size_t i = 0; of_executables && i < G_N_ELEMENTS(executable_dumps); i++) {
        list_addf(compilation->own_flags, "--iree-hal-dump-executable-%s-to=%s/%s/",
                  executable_dumps[i].kind, out, executable_dumps[i].directory);
        list_add(compilation->dumps, executable_dumps[i].directory);
    }
    if (arg_flag(args, "dump-phases") && !arg_given(args, "dump-compilation-phases-to")) {
        list_addf(compilation->own_flags, PHASES_FLAG "%s/" PHASES "/", out);
        list_add(compilation->dumps, PHASES);
    }
    list_add_all(flags, list_words(compilation->own_flags));
    compilation->phases_directory = arg_text(args, "dump-compilation-phases-to");
    FOR_EACH_WORD (option, WORDS("dump-compilation-phases-to", "compile-to"))
        if (arg_given(args, option))
            list_addf(flags, "--%s=%s", option, arg_text(args, option));
    if (arg_flag(args, "dump-graph")) {
        g_autofree char *graph = g_strconcat(compilation->model.stem, "_dispatch_graph.dot", NULL);
        g_autofree char *to_file =
            g_strdup_printf("--iree-flow-dump-dispatch-graph-output-file=%s/%s", out, graph);
        list_add_all(flags, WORDS("--iree-flow-dump-dispatch-graph", to_file));
        list_add_all(compilation->own_flags, WORDS("--iree-flow-dump-dispatch-graph", to_file));
        list_add(compilation->dumps, graph);
    }
}

static void choose_flags(Plan *plan, Compilation *compilation, const Args *args,
                         const Target *target)
{
    const Model *model = &compilation->model;
    compilation->target_flags =
        plan_own(plan, target_flags(target, compilation->hw, model->quantization, model->family),
                 (GDestroyNotify)g_ptr_array_unref);
    if (arg_flag(args, "tracy"))
        list_add_all(compilation->target_flags, WORDS("--iree-hal-executable-debug-level=3",
                                                      "--iree-llvmcpu-link-embedded=false",
                                                      "--iree-llvmcpu-debug-symbols=true"));
    compilation->flags = plan_list(plan);
    compilation->own_flags = plan_list(plan);
    compilation->dumps = plan_list(plan);
    list_add_all(compilation->flags, list_words(compilation->target_flags));
    add_dump_flags(compilation, args);
    list_add_all(compilation->flags, arg_words(args, "iree-compile-arg"));
}

static void choose_names(Plan *plan, Compilation *compilation, const Args *args)
{
    const Model *model = &compilation->model;
    const char *phase = arg_text(args, "compile-to");
    g_autofree char *name = compilation_name(args, compilation->target, compilation->hw, model);
    compilation->directory =
        arg_given(args, "output-dir")
            ? arg_text(args, "output-dir")
            : plan_own(plan,
                       path_join(plan->ws->root, "build/compiled_models", model->family, name),
                       g_free);
    compilation->staged = plan_string(plan, "%s.mlir", model->stem);
    compilation->result = phase
                              ? plan_string(plan, "%s_%s.mlir", model->stem,
                                            g_strdelimit(plan_string(plan, "%s", phase), "-", '_'))
                              : plan_string(plan, "%s.vmfb", model->stem);
}

/* A job must not depend on the mount, and which part of a flag is a path cannot be known. */
static bool check_extra_flags(const Args *args, GError **error)
{
    g_autofree char *inside =
        args->ws->mount_point ? g_strconcat(args->ws->mount_point, "/", NULL) : NULL;
    FOR_EACH_WORD (flag, inside ? arg_words(args, "iree-compile-arg") : NULL)
        if (strstr(flag, inside))
            return fail(error, EINVAL,
                        "%s names a path in the mount; give the real one, which `realpath` prints",
                        flag);
    return true;
}

/* Few build trees have the importer, so --build-dir is only where the search for it begins. */
static bool choose_tools(Plan *plan, const Args *args, Compilation *compilation, bool with_plugins,
                         bool imports, GError **error)
{
    if (!(compilation->compiler =
              tool_for_plan(plan, IREE_COMPILE, arg_text(args, "build-dir"), with_plugins, error)))
        return false;
    if (!imports)
        return true;
    compilation->importer =
        plan_own(plan, tool_find_beside(plan->ws, IREE_IMPORT_ONNX, compilation->compiler, NULL),
                 (GDestroyNotify)tool_free);
    return compilation->importer || (compilation->importer = tool_for_plan(
                                         plan, IREE_IMPORT_ONNX, NULL, with_plugins, error));
}

/* Links and bind mounts give a directory several paths. */
static bool is_staged_in_place(const char *source, const char *staged)
{
    struct stat one, other;
    if (streq(source, staged))
        return true;
    return stat(source, &one) == 0 && lstat(staged, &other) == 0 && one.st_dev == other.st_dev &&
           one.st_ino == other.st_ino;
}

const Compilation *compilation_plan(Plan *plan, const Args *args, const char *target_name,
                                    GError **error)
{
    if (arg_flag(args, "build-benchmarks") && arg_given(args, "compile-to")) {
        fail(error, EINVAL, "--build-benchmarks needs a whole compile; leave out --compile-to");
        return NULL;
    }
    if (!check_extra_flags(args, error))
        return NULL;
    objects_heed_no_cache(plan);
    Compilation *compilation = plan_new0(plan, Compilation);
    const Target *target =
        plan_own(plan, target_load(plan->ws, target_name, error), (GDestroyNotify)yaml_doc_unref);
    if (!target || !target_choose_hw(target, arg_text(args, "hw"), &compilation->hw, error))
        return NULL;
    compilation->target = target_name;
    compilation->with_benchmarks = arg_flag(args, "build-benchmarks");
    compilation->model = model_name(plan, arg_text(args, "model"), arg_flag(args, "quantized"));
    choose_names(plan, compilation, args);
    choose_flags(plan, compilation, args, target);
    if (plan->mode != PLAN_JOB &&
        !flags_check_early(plan->ws, list_words(compilation->flags), error))
        return NULL;
    g_autofree char *staged = path_join(compilation->directory, compilation->staged);
    bool reuses = arg_flag(args, "reuse-imported-mlir") && file_exists(staged);
    compilation->stages_nothing = reuses || is_staged_in_place(compilation->model.source, staged);
    bool only_staged_is_left = reuses && g_file_test(arg_text(args, "model"), G_FILE_TEST_IS_DIR);
    if ((!only_staged_is_left &&
         !model_check(&compilation->model, arg_text(args, "model"), error)) ||
        !choose_tools(plan, args, compilation, target_needs_plugins(target),
                      compilation->model.is_onnx && !reuses, error))
        return NULL;
    if (g_file_test(compilation->directory, G_FILE_TEST_IS_REGULAR)) {
        fail(error, ENOTDIR, "%s is a file; --output-dir takes a directory",
             compilation->directory);
        return NULL;
    }
    steps_add(plan, compilation);
    return compilation;
}

static bool plan_compile(Plan *plan, const Args *args, GError **error)
{
    const char *target = arg_text(args, "target");
    return sweep_plan(plan, args, target, error) &&
           (plan->children->len || compilation_plan(plan, args, target, error));
}

static List *list_variants(const Args *args)
{
    g_autofree char *group = steps_pointer_group(arg_text(args, "target"));
    return pointers_list(args->ws, group);
}

static char *variant_link(const Args *args)
{
    g_autofree char *group = steps_pointer_group(arg_text(args, "target"));
    JobId id = pointer_follow(args->ws, group, arg_text(args, "variant"));
    return id ? store_job_path(args->ws, id, "artifacts") : NULL;
}

static bool has_variant(const Args *args, const char *name)
{
    return true; /* the link is absent if there is none */
}

const Option model_options[] = {
    {"model", OPTION_INPUT, POSITIONAL | REQUIRED | REPEATED, "MODEL",
     "a .mlir or .onnx file, or a model's directory; several make a sweep",
     .make_real = model_find},
    {0},
};

const Option compile_options[] = {
    {"hw", OPTION_TEXT, .value = "HW[,HW]|all",
     .help = "the target's hardware variant; else its default_hw"},
    {"quantized", OPTION_FLAG, .help = "treat it as quantized, as .q. in its name does"},
    {"output-dir", OPTION_OUTPUT, .value = "DIR",
     .help = "instead of build/compiled_models/FAMILY/TARGET_HW_STEM"},
    {"build-dir", OPTION_TEXT, .value = "NAME[,NAME]",
     .help = "the compiler: a tree in build/, or iree-VERSION"},
    {"iree-compile-arg", OPTION_TEXT, REPEATED, "FLAG",
     "one more flag for the compiler, as --iree-compile-arg=--x",
     .alias = "compilation-custom-arg"},
    {"sweep", OPTION_TEXT, REPEATED, "FLAG=A,B",
     "a job for each value of a compiler flag; \\, is a comma"},
    {"suffix", OPTION_NAME, .value = "NAME",
     .help = "append _NAME to the output directory, as a sweep does"},
    {"reuse-imported-mlir", OPTION_FLAG,
     .help = "compile the MLIR that is already in the output directory"},
    {"tracy", OPTION_FLAG, .help = "build for profiling with Tracy"},
    {"dump-artifacts", OPTION_FLAG,
     .help = "keep the executables' sources, binaries and configurations"},
    {"dump-phases", OPTION_FLAG, .help = "keep the MLIR of each phase, in phases/"},
    {"dump-compilation-phases-to", OPTION_OUTPUT, .value = "DIR", .help = "keep it there instead"},
    {"dump-graph", OPTION_FLAG, .help = "keep the graph of dispatches, as .dot"},
    {"build-benchmarks", OPTION_FLAG,
     .help = "also compile each dispatch by itself, and zip those"},
    {0},
};

static const Option own_options[] = {
    {"target", OPTION_TEXT, REQUIRED, "TARGET", "what to compile for; `targets list` shows them"},
    {"compile-to", OPTION_NAME, .value = "PHASE",
     .help = "stop after this phase, such as flow, and give MLIR"},
    {0},
};

static const Operation operations[] = {
    {"compile",
     "Compile models for a target",
     "compile/{target}/in",
     OP_WRITE,
     {model_options, own_options, compile_options},
     plan_compile},
    {0},
};

static const View views[] = {
    {"compile/{target}", "Compiles for one target"},
    {"compile/{target}/out/{variant}", "The artifacts of that variant's latest good compile",
     .link = variant_link},
    {0},
};

static const Collection collections[] = {{"variant", list_variants, has_variant}, {0}};

const Subject compile_subject = {operations, views, collections};
