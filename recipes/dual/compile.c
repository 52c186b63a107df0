/* compile-dual-vmfb. Two modules in one process need different names. */
#include "core/base/text.h"
#include "core/plan/step.h"
#include "core/store/delivery.h"
#include "core/store/objects.h"
#include "recipes/backends/backends.h"
#include "recipes/backends/board/board.h"
#include "recipes/dual/dual.h"
#include "recipes/run/build_dir.h"
#include "recipes/run/runtime.h"
#include "recipes/run/scratch.h"
#include "targets/compile/scratch.h"

#define UNNAMED "module "
#define SOURCE_LIMIT (1 << 30)

static const char *const models[] = {"dronet", "mlp", NULL};

const Option dual_compile_options[] = {
    {"iree-compile", OPTION_INPUT, .value = "PATH", .help = "else $IREE_COMPILE, or the usual one"},
    {"out-dir", OPTION_OUTPUT, .value = "DIR",
     .help = "else $OUT_DIR, or " DUAL_DIRECTORY "/artifacts/vmfb"},
    {"target", OPTION_TEXT, .value = "spacemit-riscv|host", .help = "else $TARGET, or the first"},
    {"dronet-mlir", OPTION_INPUT, .value = "PATH",
     .help = "else $DRONET_MLIR, or models/dronet/dronet.mlir"},
    {"mlp-mlir", OPTION_INPUT, .value = "PATH", .help = "else $MLP_MLIR, or models/mlp/mlp.mlir"},
    {0},
};

static const char *const spacemit_flags[] = {
    "--iree-llvmcpu-target-triple=riscv64-unknown-linux-gnu",
    "--iree-llvmcpu-target-abi=lp64d",
    ("--iree-llvmcpu-target-cpu-features=+m,+a,+f,+d,+c,+v,+zvl256b,+zba,+zbb,+zbc,+zbs,+zicbom,"
     "+zicboz,+zicbop,+zihintpause"),
    "--iree-llvmcpu-enable-ukernels=all",
    NULL,
};

typedef struct {
    const char *name;
    const char *source;
} Renaming;

typedef struct {
    const char *directory;
    List *sources;
} Destination;

/* The option, else the variable of its name in upper case. */
static const char *given(Plan *plan, const Args *args, const char *option)
{
    g_autofree char *variable = g_strdelimit(g_ascii_strup(option, -1), "-", '_');
    return arg_given(args, option) ? arg_text(args, option)
                                   : plan_own(plan, workspace_getenv(plan->ws, variable), g_free);
}

static const char *given_path(Plan *plan, const Args *args, const char *option, const char *usual)
{
    const char *path = given(plan, args, option);
    return plan_own(
        plan, path ? g_canonicalize_filename(path, args->cwd) : path_join(plan->ws->root, usual),
        g_free);
}

static bool copy_renamed(Step *step, GError **error)
{
    const Renaming *model = step->data;
    const char *copy = scratch_path(step->plan, plan_string(step->plan, "%s.mlir", model->name));
    g_autoptr(GString) text = file_read(model->source, SOURCE_LIMIT, error);
    if (!text)
        return false;
    step_record_input(step, model->source, hash_bytes(text->str, text->len).hex);
    g_string_erase(text, 0, (gssize)text_bom_length(text->str));
    const char *line =
        g_str_has_prefix(text->str, UNNAMED) ? text->str : strstr(text->str, "\n" UNNAMED);
    const char *after = line ? strchr(line, ' ') + 1 : NULL;
    if (after && *after != '@')
        g_string_insert(text, after - text->str, plan_string(step->plan, "@%s ", model->name));
    else
        step_log(step, "# %s has no unnamed `module` line, so its module is not renamed to %s",
                 model->source, model->name);
    return file_remove_tree(copy, error) && directory_make_parent(copy, error) &&
           file_create(copy, text->str, text->len, 0644, error);
}

static bool deliver(Step *step, GError **error)
{
    Plan *plan = step->plan;
    const Destination *destination = step->data;
    const char *directory = destination->directory;
    g_autoptr(Json) files = json_object();
    FOR_EACH_WORD (model, models) {
        const char *name = plan_string(plan, "%s.vmfb", model);
        json_set_text(files, name, record_output_hash(&plan->job->record, name));
    }
    Delivery delivery = {.directory = directory,
                         .files = files,
                         .readers = privacy_readers(list_words(destination->sources), directory)};
    if (!delivery_make(plan, &delivery, error))
        return false;
    FOR_EACH_WORD (model, models)
        step_log(step, "# wrote %s/%s.vmfb", directory, model);
    return scratch_remove(plan, error);
}

/* The program that will load the modules is built with the board's run-time, as a rule. Since it
 * need not be, the lack of a compiler for that is only a warning. */
static const char *build_dir_for_board(Plan *plan)
{
    const Backend *board = backend_for_plan(plan, DUAL_BOARD, NULL);
    const char *directory = board ? board_runtime(plan, board) : RUNTIME_ON_PATH;
    if (streq(directory, RUNTIME_ON_PATH))
        return NULL;
    g_autoptr(Tool) runtime = tool_find_below(directory, IREE_BENCHMARK);
    if (!runtime)
        return NULL;
    BuildDir choice = {0};
    g_autoptr(GError) lack = NULL;
    ToolVersions versions = runtime_read_versions(plan, runtime);
    if (!build_dir_choose_compiler(plan, DUAL_BOARD, versions, false, &choice, &lack))
        plan_note(plan, "warning: %s", lack->message);
    if (choice.reason)
        plan_note(plan, "%s", choice.reason);
    return choice.build_dir;
}

static const Tool *find_compiler(Plan *plan, const Args *args, GError **error)
{
    const char *name = given(plan, args, "iree-compile");
    if (!name) {
        bool is_for_host = streq(given(plan, args, "target"), "host");
        const char *build_dir = is_for_host ? NULL : build_dir_for_board(plan);
        return tool_for_plan(plan, IREE_COMPILE, build_dir, false, error);
    }
    g_autofree char *on_path = strchr(name, '/') ? NULL : workspace_find_program(plan->ws, name);
    const char *path = on_path ? on_path : given_path(plan, args, "iree-compile", NULL);
    g_autofree char *directory = g_path_get_dirname(path);
    Tool *tool = tool_find_below(directory, strrchr(path, '/') + 1);
    if (!tool)
        fail(error, ENOENT,
             "%s is no program; leave out --iree-compile and $IREE_COMPILE to use the usual one",
             path);
    return plan_own(plan, tool, tool_free);
}

static List *flags_for(const char *target, GError **error)
{
    Words targets = WORDS("spacemit-riscv", "host");
    if (target && !g_strv_contains(targets, target)) {
        error_set_unknown(error, "--target", target, targets);
        return NULL;
    }
    List *flags = list_of(WORDS("--iree-hal-target-device=local",
                                "--iree-hal-local-target-device-backends=llvm-cpu"));
    if (streq(target, "host"))
        list_add(flags, "--iree-llvmcpu-target-cpu=host");
    else
        list_add_all(flags, spacemit_flags);
    list_add(flags, "--iree-opt-level=O3");
    return flags;
}

/* Adds the step that copies the model to the scratch directory. Gives the model's path. */
static const char *plan_renaming(Plan *plan, const Args *args, const char *name, GError **error)
{
    const char *option = plan_string(plan, "%s-mlir", name);
    const char *usual = plan_string(plan, "models/%s/%s.mlir", name, name);
    Renaming *model = plan_new0(plan, Renaming);
    *model = (Renaming){.name = name, .source = given_path(plan, args, option, usual)};
    if (!file_exists(model->source)) {
        fail(error, ENOENT, "%s does not exist; name the model with --%s", model->source, option);
        return NULL;
    }
    Step *step = plan_call(plan, "rename", copy_renamed, model);
    step->flags = STEP_PREPARES;
    return model->source;
}

bool dual_plan_compile(Plan *plan, const Args *args, GError **error)
{
    g_autoptr(List) flags = flags_for(given(plan, args, "target"), error);
    if (!flags)
        return false;
    const Tool *compiler = find_compiler(plan, args, error);
    if (!compiler)
        return false;
    Destination *destination = plan_new0(plan, Destination);
    destination->sources = plan_list(plan);
    FOR_EACH_WORD (name, models) {
        const char *source = plan_renaming(plan, args, name, error);
        if (!source)
            return false;
        list_add(destination->sources, source);
        ScratchCompile compile = {
            .compiler = compiler,
            .directory = scratch_path(plan, NULL),
            .input = plan_string(plan, "%s.mlir", name),
            .output = plan_string(plan, "%s.vmfb", name),
            .flags = list_words(flags),
        };
        scratch_compile_plan(plan, &compile);
    }
    destination->directory = given_path(plan, args, "out-dir", DUAL_DIRECTORY "/artifacts/vmfb");
    if (plan->mode == PLAN_DRY_RUN)
        plan_note(plan, "both modules would then be copied to %s", destination->directory);
    plan_hold_directory(plan, NEED_ALL, destination->directory);
    plan_call(plan, "deliver", deliver, destination);
    plan_release(plan);
    return true;
}
