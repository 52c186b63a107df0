#include "recipes/tune/tuning.h"

#include "core/base/embedded.h"
#include "core/base/files.h"
#include "core/base/system.h"
#include "core/base/text.h"
#include "core/base/yaml.h"
#include "core/op/parse.h"
#include "recipes/run/build_dir.h"
#include "recipes/run/call.h"
#include "targets/compile/speed_flags.h"
#include "targets/iree/identity.h"

#define EMULATOR "qemu"
#define MOST_THREADS_TRIED 64

Args *tuning_args_for(const char *operation, const Args *args)
{
    return args_for(parse_operation(WORDS(operation), NULL), args);
}

static bool read_space_file(const Workspace *ws, Space *space, const char *path, GError **error)
{
    g_autoptr(GString) text = file_read(path, YAML_SIZE_LIMIT, error);
    return text && space_read(space, workspace_short_path(ws, path), text, error);
}

static Space *load_space(Plan *plan, GError **error)
{
    Space *space = plan_own(plan, space_new(), space_free);
    const char *named = arg_text(plan->args, "space");
    if (named)
        return read_space_file(plan->ws, space, named, error) ? space : NULL;
    g_autoptr(GString) built_in = g_string_new(embedded_text(BUILT_IN_SPACE));
    if (!space_read(space, "the built-in space", built_in, error))
        return NULL;
    g_autofree char *own = path_join(plan->ws->root, SPACE_FILE);
    return !file_or_link_exists(own) || read_space_file(plan->ws, space, own, error) ? space : NULL;
}

/* The call's sizes go into the compile of an ONNX model, and never into that of MLIR. */
static const Interface *compiled_interface(const Tuning *tuning)
{
    const Compilation *compilation = tuning->run->compilation;
    if (!tuning->call || compilation->importer)
        return tuning->call ? tuning->call->interface : NULL;
    Interface *interface = interface_read(tuning->plan->ws, compilation->model.source, NULL);
    return interface ? plan_own(tuning->plan, interface, interface_free) : NULL;
}

static bool add_compiler(Tuning *tuning, const Target *target, const char *origin, GError **error)
{
    Plan *plan = tuning->plan;
    Choice *choice = tuning->space->choices->pdata[CHOICE_COMPILER];
    if (choice_find_value(choice, origin) >= 0 || choice->values->len == MOST_VALUES)
        return true;
    const Tool *tool = tool_for_plan(plan, IREE_COMPILE, origin, false, error);
    if (!tool)
        return false;
    const Compilation *compilation = tuning->run->compilation;
    const Model *model = &compilation->model;
    List *flags = target_flags(target, compilation->hw, model->quantization, model->family);
    Words users_flags = arg_words(plan->args, "iree-compile-arg");
    g_ptr_array_extend_and_steal(
        flags, speed_flags(target, tool, compiled_interface(tuning), users_flags));
    Value *value = space_add_value(tuning->space, choice, origin);
    value->flags = list_words(plan_own(plan, flags, g_ptr_array_unref));
    value->release = tool_is_stock(tool) ? tool->release : NULL;
    if (plan->mode == PLAN_JOB)
        value->identity = plan_string(plan, "%s", identity_of_compiler(plan->ws, tool).hex);
    return true;
}

static bool add_compilers(Tuning *tuning, GError **error)
{
    Plan *plan = tuning->plan;
    const Run *run = tuning->run;
    g_autoptr(Target) target = target_load(plan->ws, run->target, error);
    if (!target || !add_compiler(tuning, target, run->compilation->compiler->origin, error))
        return false;
    g_autoptr(List) named = arg_split(plan->args, "build-dir");
    const List *origins =
        named->len ? named : build_dir_list_compilers(plan, tuning->machine, run->target);
    FOR_EACH (const char, origin, origins)
        if (!build_dir_check_compiler(plan, tuning->machine, origin, error) ||
            !add_compiler(tuning, target, origin, error))
            return false;
    return true;
}

static void add_threads(Tuning *tuning)
{
    const Args *args = tuning->args;
    bool is_settled = arg_given(args, "threads") || streq(tuning->run->options.device, DEVICE_SYNC);
    if (is_settled || (tuning->machine->can & USES_PLAYER))
        return;
    Choice *choice = tuning->space->choices->pdata[CHOICE_THREADS];
    bool keeps_device = arg_given(args, "device");
    if (!keeps_device)
        space_add_value(tuning->space, choice, "caller")->device = DEVICE_SYNC;
    for (int count = keeps_device ? 1 : 2; count <= MOST_THREADS_TRIED; count *= 2)
        space_add_value(tuning->space, choice, plan_string(tuning->plan, "%d", count))->threads =
            count;
}

static void describe_circumstances(Tuning *tuning)
{
    Plan *plan = tuning->plan;
    const Compilation *compilation = tuning->run->compilation;
    const Interface *interface = tuning->call ? tuning->call->interface : NULL;
    const char *arch = isa_of_flags(list_words(compilation->flags)).arch;
    tuning->space->circumstances = (Circumstances){
        .architecture = arch ? arch : plan_own(plan, system_arch(), g_free),
        .has_convolutions = interface && interface->has_convolutions,
        .is_quantized = compilation->model.quantization || (interface && interface->is_quantized),
        .may_change = arg_words(plan->args, "allow"),
    };
}

static bool furnish_space(Tuning *tuning, GError **error)
{
    tuning->space = load_space(tuning->plan, error);
    if (!tuning->space || !add_compilers(tuning, error))
        return false;
    add_threads(tuning);
    describe_circumstances(tuning);
    return true;
}

static Args *starting_run(Plan *plan)
{
    Args *args = plan_own(plan, tuning_args_for("run", plan->args), args_free);
    g_autoptr(List) compilers = arg_split(args, "build-dir");
    arg_set(args, "build-dir", array_item(compilers, 0));
    arg_set(args, "check", "true");
    FOR_EACH_WORD (option, WORDS("after", "detach", "on", "retries", "suffix"))
        arg_set(args, option, NULL);
    return args;
}

/* The run gets a plan of its own, since its steps are not wanted. */
static bool find_run(Tuning *tuning, const Backend *backend, GError **error)
{
    Plan *plan = tuning->plan;
    Plan *unused = plan_own(plan, plan_new(tuning->args, NULL), plan_free);
    BuildDir choice;
    if (!build_dir_choose(unused, backend, tuning->machine, tuning->args, &choice, error))
        return false;
    const Run *run = run_plan_artifact_with(unused, backend, tuning->args, choice.build_dir, error);
    if (!run)
        return false;
    if (!run->compilation)
        return fail(error, EINVAL, "%s is compiled already; tune takes the model's source",
                    run->source);
    tuning->run = run;
    tuning->call = run->call;
    if (!tuning->call && !call_read_source(plan, run, &tuning->call, error))
        return false;
    return tuning->call || plan->mode != PLAN_JOB ||
           fail(error, EINVAL,
                "the functions of %s cannot be read, so no candidate could be checked",
                run->source);
}

Tuning *tuning_new(Plan *plan, const Backend *backend, const Machine *machine, GError **error)
{
    Tuning *tuning = plan_new0(plan, Tuning);
    *tuning = (Tuning){.plan = plan, .args = starting_run(plan), .machine = machine};
    if (!find_run(tuning, backend, error) || !plan_check(tuning->args, error))
        return NULL;
    return furnish_space(tuning, error) ? tuning : NULL;
}

/* It is told of the machine's features, so that code for an accelerator traps there, and is not
 * judged by the instructions of its fallback. */
static Args *emulated_run(const Tuning *tuning)
{
    Plan *plan = tuning->plan;
    Args *args = plan_own(plan, args_copy(tuning->args), args_free);
    FOR_EACH_WORD (option, WORDS("device", "threads", "cpus", "env", "wrapper", "min-time",
                                 "repetitions", "timeout"))
        arg_set(args, option, NULL);
    const BackendKind *kind = tuning->run->backend->kind;
    for (const Option *const *table = kind->options; table && *table; table++)
        FOR_EACH_ROW (Option, option, *table, name)
            arg_set(args, option->name, NULL);
    arg_set(args, "backend", EMULATOR);
    arg_set(args, "target", tuning->run->target);
    arg_set(args, "build-dir", tuning->run->compilation->compiler->origin);
    arg_set(args, "runtime", RUNTIME_PLAYER);
    uint64_t word = tuning->machine->packing.processor_word;
    if (word && !arg_given(args, "processor-word"))
        arg_set(args, "processor-word", plan_string(plan, "0x%" G_GINT64_MODIFIER "x", word));
    return args;
}

bool tuning_is_dear(const Tuning *tuning)
{
    return tuning->machine->can & HAS_CONSOLE;
}

Tuning *tuning_on_emulator(const Tuning *tuning)
{
    if (!tuning_is_dear(tuning))
        return NULL;
    Plan *plan = tuning->plan;
    Tuning *emulated = plan_new0(plan, Tuning);
    *emulated = *tuning;
    emulated->args = emulated_run(tuning);
    g_autoptr(GError) lack = NULL;
    if (!plan_check(emulated->args, &lack) || !furnish_space(emulated, &lack)) {
        plan_note(plan, "no emulator weeds out candidates: %s", lack->message);
        return NULL;
    }
    Choice *threads = emulated->space->choices->pdata[CHOICE_THREADS];
    g_ptr_array_set_size(threads->values, 1);
    return emulated;
}
