#include "recipes/backends/qemu.h"

#include "core/base/text.h"
#include "recipes/run/runtime.h"
#include "recipes/run/trial.h"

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
    {"qemu", "the emulator; else " EMULATOR " on PATH", runtime_check_path},
    {"sysroot", "the libraries of programs that are not static; else the SpacemiT toolchain's",
     runtime_check_path},
    {0},
};

static const char *vlen_of(const Backend *backend)
{
    const char *vlen = json_get_text(backend->config, "vlen");
    return vlen ? vlen : DEFAULT_VLEN;
}

static char *device(const Backend *backend)
{
    return NULL;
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
    g_autofree char *top = g_canonicalize_filename(toolchain ? toolchain : "", plan->ws->root);
    const char *sysroot = plan_string(plan, "%s/sysroot", top);
    return toolchain && file_exists(sysroot) ? sysroot : NULL;
}

static List *emulator_command(Plan *plan, const Backend *backend, const Recipe *recipe,
                              GError **error)
{
    const char *named = json_get_text(backend->config, "qemu"), *vlen = vlen_of(backend);
    g_autofree char *path = named ? g_strdup(named) : workspace_find_program(plan->ws, EMULATOR);
    if (plan->mode != PLAN_DRY_RUN && (!path || !file_is_program(path))) {
        fail(error, ENOENT, "there is no %s; install qemu-user, or set `qemu` in this config",
             named ? named : EMULATOR " on PATH");
        return NULL;
    }
    const char *sysroot = find_sysroot(plan, backend, recipe);
    List *argv = plan_list(plan);
    list_add_all(argv, WORDS(path ? path : EMULATOR, "-cpu"));
    if (streq(vlen, "0"))
        list_add(argv, "rv64,v=false");
    else
        list_addf(argv, "rv64,v=true,vlen=%s,vext_spec=v1.0", vlen);
    list_add_all(argv, sysroot ? WORDS("-L", sysroot) : NULL);
    return argv;
}

static Site *plan_site(Plan *plan, const Backend *backend, bool needs_runtime, GError **error)
{
    g_autoptr(Recipe) recipe = recipe_load(plan->ws, LIKE, error);
    const List *emulator = recipe ? emulator_command(plan, backend, recipe, error) : NULL;
    if (!emulator)
        return NULL;
    Site *site = site_local(plan, backend->name);
    site->wrapper = list_words(emulator);
    site->is_emulated = true;
    site->isa = (Isa){"riscv64", (int)strtol(vlen_of(backend), NULL, 10)};
    json_object_set_new(
        site->facts, "hardware",
        json_pack("{ss+ ss}", "name", "qemu-vlen", vlen_of(backend), "cpu", EMULATOR));
    runtime_choose(plan, site, json_get_text(backend->config, "runtime"),
                   yaml_text(recipe->root, "merlin.profile"));
    if (!needs_runtime || site->runtime_origin == RUNTIME_IN_DIRECTORY)
        return site;
    fail(error, ENOENT,
         "qemu needs IREE's run-time tools built for RISC-V; make them with `build --profile "
         "spacemit`, or name their directory as `runtime` in backends/qemu/config");
    return NULL;
}

static bool plan_run(Plan *plan, const Run *run, GError **error)
{
    g_autoptr(GString) start = run->is_program ? file_read_start(run->source, 2, NULL) : NULL;
    if (start && streq(start->str, "#!"))
        return fail(error, ENOEXEC, "%s is a script, and qemu runs only RISC-V programs and models",
                    run->artifact);
    Site *site = plan_site(plan, run->backend, !run->is_program, error);
    Step *step = site ? trial_plan(plan, run, site, NULL, error) : NULL;
    if (!step)
        return false;
    step_need(step, NEED_CPU, 1);
    step_need(step, NEED_MACHINE, NEED_SHARED);
    return true;
}

static bool check(Step *step, GError **error)
{
    Site *site = step->data;
    step_log(step, "qemu %s\nvlen %d", site->wrapper[0], site->isa.vector_bits);
    return site->kind->enter(site, step, error) && runtime_check(site, step, error) &&
           file_remove_tree(site_scratch(step->plan, NULL), error);
}

static bool plan_qemu_check(Plan *plan, const Backend *backend, GError **error)
{
    Site *site = plan_site(plan, backend, true, error);
    return site && plan_call(plan, "check", check, site);
}

const BackendKind qemu_kind = {.name = "qemu",
                               .target = LIKE,
                               .keys = keys,
                               .device = device,
                               .show = show,
                               .plan_check = plan_qemu_check,
                               .plan_run = plan_run};
