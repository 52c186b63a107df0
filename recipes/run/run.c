#include "recipes/run/run.h"

#include "core/store/objects.h"
#include "recipes/run/call.h"
#include "recipes/run/play.h"
#include "targets/compile/tuned.h"
#include "targets/target.h"

#include <elf.h>

#define FIRST_LINE_LIMIT 256
#define NOT_COMPILED \
    "is for compiling, and a .vmfb or a program runs as it is; name the model's source"

static const char *const compiling_options[] = {
    "iree-compile-arg", "base-flag",        "tuned",
    "quantized",        "output-dir",       "reuse-imported-mlir",
    "dump-artifacts",   "dump-phases",      "dump-compilation-phases-to",
    "dump-graph",       "build-benchmarks", NULL,
};

/* `start` is the beginning of the file, or NULL if it cannot be read. */
static bool is_program(const GString *start)
{
    return start && (g_str_has_prefix(start->str, ELFMAG) || g_str_has_prefix(start->str, "#!"));
}

static bool is_ready_made(const char *path, const GString *start)
{
    return is_program(start) || g_str_has_suffix(path, ".vmfb");
}

static bool check_ready_made(const Run *run, const GString *start, GError **error)
{
    static const char advice[] = "name a model, a .vmfb or a program";
    if (!start)
        return fail(error, ENOENT, "%s does not exist; %s", run->source, advice);
    if (!start->len)
        return fail(error, EINVAL, "%s is empty; %s", run->source, advice);
    if (g_str_has_prefix(start->str, "#!") && start->str[strcspn(start->str, "\r\n")] == '\r')
        return fail(error, ENOEXEC,
                    "%s has CRLF line ends, with which Linux runs no script; save it with LF",
                    run->source);
    return run_options_refuse(run->args, compiling_options, NOT_COMPILED, error);
}

static bool keep_ready_made(Step *step, GError **error)
{
    const Run *run = step->data;
    Hash hash;
    if (!artifact_add_file(step, run->artifact, run->source, false, &hash, error))
        return false;
    step_record_input(step, run->source, hash.hex);
    return true;
}

static void name_ready_made(Plan *plan, Run *run)
{
    run->artifact = plan_own(plan, g_path_get_basename(run->source), g_free);
    run->path = run->source;
    run->model = model_name(plan, run->source, false).stem;
}

static bool plan_ready_made(Plan *plan, Run *run, const GString *start, GError **error)
{
    if (!check_ready_made(run, start, error))
        return false;
    name_ready_made(plan, run);
    run->hw = arg_text(run->args, "hw");
    if (!run->target)
        run->target = "none";
    Step *step = plan_call(plan, "read", keep_ready_made, run);
    step->flags = STEP_PREPARES;
    return true;
}

/* A model with dynamic dimensions often does not compile for RVV. Only ONNX can be given sizes. */
static bool fix_dims(Plan *plan, Run *run, CompileRequest *request, GError **error)
{
    const char *onnx = compile_request_onnx(plan, request);
    if (!onnx)
        return true;
    if (!call_plan_for_onnx(plan, run, onnx, error))
        return false;
    request->dims = run->call ? list_words(run->call->dims) : run->options.dims;
    return true;
}

/* The best device and threads are a matter of the machine, so only its own winner's count. */
static void take_threads(Run *run, const Winner *winner)
{
    bool is_own = run->backend && streq(run->backend->name, winner->backend);
    if (!is_own || arg_given(run->args, "device") || arg_given(run->args, "threads"))
        return;
    if (winner->device)
        run->options.device = winner->device;
    run->options.threads = winner->threads;
}

static bool apply_winner(Plan *plan, Run *run, CompileRequest *request, GError **error)
{
    const FunctionCall *call = run->call;
    if (!call && !call_read_source(plan, run, &call, error))
        return false;
    WinnerWish wish = {
        .backend = run->backend ? run->backend->name : NULL,
        .function = call ? call->function_name : run->options.function,
        .dims = call ? list_words(call->dims) : run->options.dims,
    };
    request->winner = tuned_find(plan, request, &wish, error);
    if (!request->winner)
        return false;
    run->build_dir = request->winner->compiler;
    take_threads(run, request->winner);
    return true;
}

/* One that the user gave is known to exist; a backend's need not. */
static bool require_target(const Run *run, GError **error)
{
    if (!run->target)
        return fail(error, EINVAL,
                    "%s has no target; set merlin.target in its recipe or `target` in its config, "
                    "or give --target",
                    run->backend->name);
    if (arg_given(run->args, "target"))
        return true;
    g_autoptr(GString) text = catalog_read(&target_catalog, run->args->ws, run->target, error);
    if (!text)
        g_prefix_error(error, "%s needs a --target in place of its own: ", run->backend->name);
    return text != NULL;
}

static bool plan_compilation(Plan *plan, Run *run, GError **error)
{
    if (!require_target(run, error))
        return false;
    CompileRequest request = {
        .args = run->args,
        .target = run->target,
        .times_dispatches = run->options.times_dispatches && play_was_ruled_out(plan),
        .build_dir = run->build_dir,
    };
    if (!fix_dims(plan, run, &request, error))
        return false;
    if (arg_flag(run->args, "tuned") && !apply_winner(plan, run, &request, error))
        return false;
    run->compilation = compilation_plan(plan, &request, error);
    if (!run->compilation)
        return false;
    run->artifact = run->compilation->result;
    run->path = plan_string(plan, "%s/%s", run->compilation->directory, run->artifact);
    run->model = run->compilation->model.stem;
    run->hw = run->compilation->hw;
    return true;
}

const char *run_target(const Backend *backend, const Args *args)
{
    return arg_given(args, "target") || !backend ? arg_text(args, "target")
                                                 : backend_target(backend);
}

Run *run_plan_artifact(Plan *plan, const Backend *backend, const Args *args, GError **error)
{
    return run_plan_artifact_with(plan, backend, args, arg_text(args, "build-dir"), error);
}

Run *run_plan_artifact_with(Plan *plan, const Backend *backend, const Args *args,
                            const char *build_dir, GError **error)
{
    const char *source = arg_text(args, "model");
    g_autoptr(GString) start = file_read_start(source, FIRST_LINE_LIMIT, NULL);
    Run *run = plan_new0(plan, Run);
    *run = (Run){
        .backend = backend,
        .args = args,
        .target = run_target(backend, args),
        .build_dir = build_dir,
        .source = source,
        .is_program = is_program(start),
        .folder = "",
    };
    if (!run_options_read(plan, args, run->is_program, &run->options, error))
        return NULL;
    bool is_planned = is_ready_made(source, start) ? plan_ready_made(plan, run, start, error)
                                                   : plan_compilation(plan, run, error);
    return is_planned ? run : NULL;
}

Run *run_of_module(Plan *plan, const char *path)
{
    Run *run = plan_new0(plan, Run);
    *run = (Run){.options = run_options_default(), .source = path, .file = path, .folder = ""};
    name_ready_made(plan, run);
    return run;
}

Use run_use_of_files(const Args *args)
{
    bool has_model = false;
    bool has_program = false;
    FOR_EACH_WORD (path, arg_words(args, "model")) {
        g_autoptr(GString) start = file_read_start(path, SELFMAG, NULL);
        if (!start && !file_exists(path))
            return FOR_BOTH; /* under --after, it may yet become either */
        has_program |= is_program(start);
        has_model |= !is_program(start);
    }
    if (has_model && has_program)
        return FOR_BOTH;
    return has_program ? FOR_PROGRAMS : FOR_MODELS;
}

/* The option that asks for several builds of one model; or NULL. */
static const char *sweep_of_builds(const Args *args)
{
    const char *hw = arg_text(args, "hw");
    if (arg_given(args, "sweep"))
        return "--sweep";
    return hw && (strchr(hw, ',') || streq(hw, "all")) ? "a list in --hw" : NULL;
}

static bool check_sweep(const Args *args, GError **error)
{
    const char *sweep = sweep_of_builds(args);
    if (!sweep)
        return true;
    FOR_EACH_WORD (path, arg_words(args, "model")) {
        g_autoptr(GString) start = file_read_start(path, SELFMAG, NULL);
        if (is_ready_made(path, start))
            return fail_syntax(error, "%s " NOT_COMPILED, sweep);
    }
    return true;
}

static bool check_target(const Args *args, GError **error)
{
    const char *name = arg_text(args, "target");
    if (!name)
        return true;
    g_autoptr(GString) text = catalog_read(&target_catalog, args->ws, name, error);
    return text != NULL;
}

bool run_check_request(const Args *args, GError **error)
{
    if (arg_given(args, "name") && arg_words(args, "model")[1])
        return fail_syntax(error, "--name names one model; run each by itself");
    return check_target(args, error) && check_sweep(args, error);
}

uint64_t run_processor_word(const Run *run)
{
    bool is_given = arg_given(run->args, "processor-word");
    return is_given ? run->options.processor_word : run->machine->packing.processor_word;
}

const char *run_artifact_name(Plan *plan, const Run *run, const char *name)
{
    return plan_string(plan, "%s%s", run->folder, name);
}
