#include "recipes/backends/qemu.h"

#include "core/base/text.h"
#include "recipes/backends/shell/local.h"
#include "recipes/backends/shell/runtime_check.h"
#include "recipes/run/runtime.h"
#include "recipes/run/scratch.h"

#define EMULATOR "qemu-riscv64"
#define LIKE "spacemit_x60" /* the recipe whose build and toolchain it uses */
#define DEFAULT_VLEN "256"

static char *check_vlen(const Args *args, const char *value, GError **error)
{
    if (g_strv_contains(WORDS("0", "128", "256", "512", "1024"), value))
        return g_strdup(value);
    fail(error, EINVAL, "`vlen` takes 128, 256, 512 or 1024, or 0 for no vectors; not '%.100s'",
         value);
    return NULL;
}

static const ConfigKey keys[] = {
    {"vlen", "the bits in a vector, or 0 for none; else " DEFAULT_VLEN, check_vlen},
    {"runtime", "a directory of IREE's tools for RISC-V; else that of `build --profile spacemit`",
     runtime_check_setting},
    {"qemu", "the emulator; else " EMULATOR " on PATH", config_check_path},
    {"sysroot", "the libraries of programs that are not static; else the SpacemiT toolchain's",
     config_check_path},
    {0},
};

static const char *vlen_of(const Backend *backend)
{
    const char *vlen = json_get_text(backend->config, "vlen");
    return vlen ? vlen : DEFAULT_VLEN;
}

static void show(const Backend *backend, GString *out)
{
    text_pair(out, "vlen", vlen_of(backend));
}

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

static Words emulator_command(Plan *plan, const Backend *backend, const Recipe *recipe,
                              GError **error)
{
    const char *named = json_get_text(backend->config, "qemu");
    g_autofree char *path = named ? g_strdup(named) : workspace_find_program(plan->ws, EMULATOR);
    if (plan->mode != PLAN_DRY_RUN && (!path || !file_is_program(path))) {
        fail(error, ENOENT, "there is no %s; install qemu-user, or set `qemu` in this config",
             named ? named : EMULATOR " on PATH");
        return NULL;
    }
    List *argv = plan_list(plan);
    list_add_all(argv, WORDS(path ? path : EMULATOR, "-cpu"));
    if (streq(vlen_of(backend), "0"))
        list_add(argv, "rv64,v=false");
    else
        list_addf(argv, "rv64,v=true,vlen=%s,vext_spec=v1.0", vlen_of(backend));
    const char *sysroot = find_sysroot(plan, backend, recipe);
    if (sysroot)
        list_add_all(argv, WORDS("-L", sysroot));
    return list_words(argv);
}

static bool check_has_runtime(const Shell *shell, GError **error)
{
    return !streq(shell->runtime, RUNTIME_ON_PATH) ||
           fail(
               error, ENOENT,
               "qemu needs IREE's run-time tools built for RISC-V; make them with `build "
               "--profile spacemit`, or name their directory as `runtime` in backends/qemu/config");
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

static Machine *open_qemu(Plan *plan, const Backend *backend, GError **error)
{
    g_autoptr(Recipe) recipe = recipe_load(plan->ws, LIKE, error);
    if (!recipe)
        return NULL;
    Shell *shell = local_shell_new(plan, backend->name, CAN_RUN_LINUX | CAN_PIN);
    shell->machine_need = NEED_SHARED;
    shell->is_emulated = true;
    shell->runtime = runtime_choose(plan, json_get_text(backend->config, "runtime"),
                                    yaml_text(recipe->root, "merlin.profile"));
    Machine *machine = &shell->machine;
    machine->isa = (Isa){.arch = "riscv64", .vector_bits = (int)strtol(vlen_of(backend), NULL, 10)};
    machine->knows_isa = true;
    machine->hardware->name = g_strconcat("qemu-vlen", vlen_of(backend), NULL);
    machine->hardware->cpu = g_strdup(EMULATOR);
    if (machine->isa.vector_bits)
        json_set_int(machine->hardware->details, "vector_bits", machine->isa.vector_bits);
    machine->find_tool = find_tool;
    machine->check_code = check_code;
    machine->wrapper = emulator_command(plan, backend, recipe, error);
    return machine->wrapper ? machine : NULL;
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
    Shell *shell = (Shell *)open_qemu(plan, backend, error);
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
    .show = show,
};
