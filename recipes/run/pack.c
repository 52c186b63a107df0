#include "recipes/run/pack.h"

#include "core/base/system.h"
#include "core/base/text.h"
#include "core/store/objects.h"
#include "recipes/run/pipeline.h"
#include "recipes/run/play.h"
#include "recipes/run/scratch.h"

#define BARE_METAL "bare-metal"
#define LINUX "linux"

static const Option pack_options[] = {
    {"model", OPTION_INPUT, POSITIONAL | REQUIRED | REPEATED, "MODEL",
     "a .mlir, .mlirbc, .onnx or .vmfb file, or a model's directory; several make a sweep",
     .make_real = model_find},
    {"target", OPTION_TEXT, .value = "TARGET", .help = "what to compile for; a .vmfb needs none"},
    {"for", OPTION_TEXT, .value = "PLATFORM",
     .help = "what it runs on; else bare metal for RISC-V, and Linux for other code",
     .choices = WORDS(BARE_METAL, LINUX)},
    {"memory", OPTION_TEXT, .value = "SIZE", .help = "that the design has, on bare metal",
     .fallback = CHIPYARD_MEMORY},
    {"outputs", OPTION_SWITCH, .help = "print the model's outputs; on by default"},
    {0},
};

/* A module that only moves data has no code, and so suits any machine. */
static bool choose_platform(Plan *plan, const Run *run, GError **error)
{
    const char *arch = run->play->schedule->isa.arch;
    if (!arch && run->compilation)
        arch = isa_of_flags(list_words(run->compilation->flags)).arch;
    const char *asked = arg_text(run->args, "for");
    if (!arch)
        arch = streq(asked, BARE_METAL) ? "riscv64" : plan_own(plan, system_arch(), g_free);
    Machine *machine = run->machine;
    machine->isa.arch = arch;
    bool is_riscv = streq(arch, "riscv64");
    if (streq(asked, BARE_METAL) && !is_riscv)
        return fail(error, ENOEXEC,
                    "%s is built for %s, and bare metal is for RISC-V; choose another --target, or "
                    "give --for " LINUX,
                    run->path, arch);
    bool is_bare = is_riscv && !streq(asked, LINUX);
    machine->packing.platform = is_bare ? PLATFORM_BARE_METAL : PLATFORM_LINUX;
    return true;
}

static bool pack(Step *step, GError **error)
{
    Plan *plan = step->plan;
    const Run *run = step->data;
    const char *name = plan_string(plan, "%s.elf", run->model);
    if (!choose_platform(plan, run, error) || !play_pack(step, run, error) ||
        !artifact_add_file(step, name, run->play->path, true, NULL, error))
        return false;
    g_autofree char *path = artifact_path(plan->job, name);
    g_autofree char *size =
        g_format_size_full(run->play->packed.memory_needed, G_FORMAT_SIZE_IEC_UNITS);
    step_fact(step, "memory", size);
    step_log(step, "# the model needs %s of memory\n%s", size, path);
    return scratch_remove(plan, error);
}

/* That of the first recipe for the target that has one. */
static uint64_t processor_word_of(const Workspace *ws, const char *target)
{
    g_autoptr(List) names = catalog_list(&recipe_catalog, ws);
    FOR_EACH (const char, name, names) {
        g_autoptr(Recipe) recipe = recipe_load(ws, name, NULL);
        bool is_for_target = recipe && streq(backend_target_in(NULL, recipe->root), target);
        if (is_for_target && recipe_processor_word(recipe->root))
            return recipe_processor_word(recipe->root);
    }
    return 0;
}

/* It stands for wherever the user will run the ELF. */
static Machine *machine_new(Plan *plan, const Args *args, GError **error)
{
    int64_t memory = 0;
    if (!text_parse_size(arg_text(args, "memory"), &memory, error))
        return NULL;
    if (!memory) {
        fail_syntax(error, "--memory takes a size such as 256M, and not 0");
        return NULL;
    }
    Machine *machine = plan_new0(plan, Machine);
    machine_init(plan, machine, "the design", USES_PLAYER);
    machine->packing.memory = (uint64_t)memory;
    machine->more_memory = "if it has more, say so with --memory";
    if (arg_given(args, "target"))
        machine->packing.processor_word = processor_word_of(plan->ws, arg_text(args, "target"));
    return machine;
}

static bool check_files(const Args *args, GError **error)
{
    if (run_use_of_files(args) == FOR_PROGRAMS)
        return fail(error, EINVAL, "%s is a program already; pack takes a model or a .vmfb",
                    arg_text(args, "model"));
    FOR_EACH_WORD (path, arg_words(args, "model"))
        if (!arg_given(args, "target") && !g_str_has_suffix(path, ".vmfb"))
            return fail_syntax(
                error, "pack needs --target to compile %s; `targets list` shows them", path);
    return run_check_request(args, error);
}

static bool plan_pack(Plan *plan, const Args *args, GError **error)
{
    const char *target = arg_text(args, "target");
    if (!check_files(args, error) || !sweep_plan(plan, args, target ? target : "host", error))
        return false;
    if (plan->children->len)
        return true;
    Machine *machine = machine_new(plan, args, error);
    Run *run = machine ? run_plan_artifact(plan, NULL, args, error) : NULL;
    if (!run)
        return false;
    if (!pipeline_add(plan, batch_new(plan, NULL, machine), run, error))
        return false;
    Step *step = plan_call(plan, "pack", pack, run);
    step->flags = STEP_PREPARES;
    return true;
}

static const Operation operations[] = {
    {"pack",
     "Make one program of a model and its inputs, for bare metal or Linux",
     "compile/{target}/pack",
     OP_WRITE,
     {pack_options, call_options, compile_options},
     plan_pack},
    {0},
};

const Subject pack_subject = {.operations = operations};
