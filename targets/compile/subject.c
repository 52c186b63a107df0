/* The `compile` command: its options, and `compile/` in the tree. */
#include "targets/compile/compile.h"
#include "targets/compile/links.h"
#include "targets/compile/tuned.h"

const Compilation *compile_command_plan(Plan *plan, GError **error)
{
    const Args *args = plan->args;
    CompileRequest request = {
        .args = args,
        .target = arg_text(args, "target"),
        .last_phase = arg_text(args, "compile-to"),
        .build_dir = arg_text(args, "build-dir"),
        .dims = arg_words(args, "dim"),
    };
    if (arg_flag(args, "tuned") && !tuned_apply_to_compile(plan, &request, error))
        return NULL;
    return compilation_plan(plan, &request, error);
}

static bool plan_compile(Plan *plan, const Args *args, GError **error)
{
    if (arg_given(args, "dim") && arg_flag(args, "reuse-imported-mlir"))
        return fail(error, EINVAL, DIM_WITH_REUSE);
    if (!sweep_plan(plan, args, arg_text(args, "target"), error))
        return false;
    return plan->children->len || compile_command_plan(plan, error);
}

static List *list_variants(const Args *args)
{
    return compile_links_list(args->ws, arg_text(args, "target"));
}

static char *variant_link(const Args *args)
{
    JobId id = compile_link_follow(args->ws, arg_text(args, "target"), arg_text(args, "variant"));
    return id ? store_job_path(args->ws, id, "artifacts") : NULL;
}

/* Any name will do here, since variant_link() leaves out a link that leads to no job. */
static bool has_variant(const Args *args, const char *name)
{
    return true;
}

const Option model_options[] = {
    {"model", OPTION_INPUT, POSITIONAL | REQUIRED | REPEATED, "MODEL",
     "a .mlir, .mlirbc or .onnx file, or a model's directory; several make a sweep",
     .make_real = model_find},
    {0},
};

const Option compile_options[] = {
    {"hw", OPTION_TEXT, .value = "HW[,HW]|all",
     .help = "the target's hardware variant; else its default_hw"},
    {"quantized", OPTION_FLAG, .help = "treat it as quantized, as .q. in its name does"},
    {"dim", OPTION_TEXT, REPEATED, "NAME=N[,N]",
     "the size of a dynamic dimension; an unnamed one is INPUT.AXIS"},
    {"output-dir", OPTION_OUTPUT, .value = "DIR",
     .help = "instead of build/compiled_models/FAMILY/TARGET_HW_STEM"},
    {"build-dir", OPTION_TEXT, .value = "NAME[,NAME]",
     .help = "the compiler: a tree in build/, or iree-VERSION"},
    {"iree-compile-arg", OPTION_TEXT, REPEATED, "FLAG",
     "one more flag for the compiler, as --iree-compile-arg=--x",
     .alias = "compilation-custom-arg"},
    {"tuned", OPTION_FLAG,
     .help = "take the compiler, flags, device and threads that `tune` found"},
    {"base-flag", OPTION_TEXT, REPEATED, "FLAG",
     "with each of these, in place of all the target's own flags"},
    {"trial", OPTION_FLAG,
     .help = "leave only the job's artifacts: no output directory, and nothing in results/"},
    {"sweep", OPTION_TEXT, REPEATED, "FLAG=A,B",
     "a job for each value of a compiler flag; \\, is a comma"},
    {"suffix", OPTION_NAME, .value = "NAME",
     .help = "append _NAME to the output directory, as a sweep does"},
    {"reuse-imported-mlir", OPTION_FLAG, REREADS,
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

const Subject compile_subject = {
    .operations = operations, .views = views, .collections = collections};
