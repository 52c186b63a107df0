#include "recipes/backends/qemu.h"

#include "recipes/backends/emulated.h"
#include "recipes/backends/shell/local.h"
#include "recipes/backends/shell/runtime_check.h"
#include "recipes/chipyard/program.h"
#include "recipes/run/runtime.h"
#include "recipes/run/scratch.h"

#define EMULATOR "qemu-riscv64"
#define LIKE "spacemit_x60" /* the recipe whose toolchain it uses */

static const ConfigKey keys[] = {
    {"vlen", EMULATED_VLEN_HELP, emulated_check_vlen},
    {"qemu_system", "the emulator for the player; else " QEMU_SYSTEM " on PATH", config_check_path},
    {"runtime", "a directory of IREE's tools for RISC-V Linux, to run models with; else the player",
     runtime_check_setting},
    {"qemu", "the emulator for those and other Linux programs; else " EMULATOR " on PATH",
     config_check_path},
    {"sysroot", "the libraries of programs that are not static; else the SpacemiT toolchain's",
     config_check_path},
    {0},
};

static const char *find_sysroot(Plan *plan, const Backend *backend, const Recipe *recipe)
{
    if (json_get_text(backend->config, "sysroot"))
        return json_get_text(backend->config, "sysroot");
    g_autofree char *named = workspace_getenv(plan->ws, "RISCV_TOOLCHAIN_ROOT");
    const char *toolchain = named ? named : yaml_text(recipe->root, "merlin.toolchain");
    if (!toolchain)
        return NULL;
    g_autofree char *top = g_canonicalize_filename(toolchain, plan->ws->root);
    const char *sysroot = plan_string(plan, "%s/sysroot", top);
    return file_exists(sysroot) ? sysroot : NULL;
}

static Words wrapper_command(Plan *plan, const Backend *backend, const Recipe *recipe,
                             GError **error)
{
    const char *program =
        emulator_find_program(plan, EMULATOR, json_get_text(backend->config, "qemu"),
                              "install qemu-user, or set `qemu` in this config", error);
    if (!program)
        return NULL;
    List *argv = plan_list(plan);
    list_add_all(argv, WORDS(program, "-cpu"));
    int bits = emulated_vector_bits(backend);
    if (!bits)
        list_add(argv, "rv64,v=false");
    else
        list_addf(argv, "rv64,v=true,vlen=%d,vext_spec=v1.0", bits);
    const char *sysroot = find_sysroot(plan, backend, recipe);
    if (sysroot)
        list_add_all(argv, WORDS("-L", sysroot));
    return list_words(argv);
}

static bool check_has_runtime(const Shell *shell, GError **error)
{
    return !streq(shell->runtime, RUNTIME_ON_PATH) ||
           fail(error, ENOENT,
                "qemu has no PATH of its own; name a directory of IREE's tools for RISC-V as the "
                "run-time, or `player`");
}

static const Tool *find_tool(Plan *plan, Machine *machine, const Run *run, const char *name,
                             GError **error)
{
    const Shell *shell = (Shell *)machine;
    if (!check_has_runtime(shell, error))
        return NULL;
    return runtime_in(plan, shell->runtime, machine, name, error);
}

static bool check_code(Machine *machine, const char *path, Isa needs, GError **error)
{
    g_autoptr(GString) start = file_read_start(path, strlen("#!"), NULL);
    if (start && streq(start->str, "#!"))
        return fail(error, ENOEXEC, "%s is a script, and qemu runs only RISC-V programs and models",
                    path);
    return isa_check(path, needs, machine->name, machine->isa, error);
}

static Machine *open_linux(Plan *plan, const Backend *backend, GError **error)
{
    g_autoptr(Recipe) recipe = recipe_load(plan->ws, LIKE, error);
    if (!recipe)
        return NULL;
    Shell *shell = local_shell_new(plan, backend->name, CAN_RUN_LINUX | CAN_PIN);
    shell->machine_need = NEED_SHARED;
    shell->is_emulated = true;
    shell->runtime = runtime_named(plan->args, backend->config);
    Machine *machine = &shell->machine;
    emulated_describe(machine, backend, EMULATOR);
    machine->find_tool = find_tool;
    machine->check_code = check_code;
    machine->wrapper = wrapper_command(plan, backend, recipe, error);
    return machine->wrapper ? machine : NULL;
}

static bool uses_iree(const Plan *plan, const Backend *backend)
{
    return runtime_named(plan->args, backend->config) &&
           !runtime_is_player(plan->args, backend->config);
}

static Machine *open_system(Plan *plan, const Backend *backend, GError **error)
{
    Emulator *qemu =
        emulator_find_qemu(plan, backend->config, emulated_vector_bits(backend), error);
    return qemu ? emulated_open(plan, backend, qemu) : NULL;
}

static Machine *open_qemu(Plan *plan, const Backend *backend, GError **error)
{
    const Args *args = plan->args;
    bool needs_linux = run_use_of_files(args) == FOR_PROGRAMS
                           ? program_kind(arg_text(args, "model")) != PROGRAM_BARE_METAL
                           : uses_iree(plan, backend);
    return needs_linux ? open_linux(plan, backend, error) : open_system(plan, backend, error);
}

static bool check(Step *step, GError **error)
{
    Shell *shell = step->data;
    step_log(step, "qemu %s\nvlen %d", shell->machine.wrapper[0], shell->machine.isa.vector_bits);
    return shell_enter(shell, step, error) && shell_check_runtime(shell, step, error) &&
           scratch_remove(step->plan, error);
}

static bool plan_qemu_check(Plan *plan, const Backend *backend, GError **error)
{
    if (!uses_iree(plan, backend))
        return emulated_plan_check(plan, open_system(plan, backend, error));
    Shell *shell = (Shell *)open_linux(plan, backend, error);
    if (!shell || !check_has_runtime(shell, error))
        return false;
    plan_call(plan, "check", check, shell);
    return true;
}

const BackendKind qemu_kind = {
    .name = "qemu",
    .target = LIKE,
    .keys = keys,
    .open = open_qemu,
    .plan_check = plan_qemu_check,
    .show = emulated_show,
};
