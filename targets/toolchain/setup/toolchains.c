/* The checkout's scripts pin and fetch the toolchains. They delete the old one first, and take half
 * a download or half a toolchain for a whole one, so each runs inside an outdir. */
#include "core/run/step.h"
#include "core/store/outdir.h"
#include "targets/toolchain/setup/setup.h"
#include "targets/toolchain/supplies.h"

static bool is_chosen(const Args *args, const Toolchain *toolchain)
{
    return g_strv_contains(WORDS("all", toolchain->target), arg_text(args, "toolchain-target"));
}

/* What is not there yet gets an empty stand-in to set aside, so that rolling back removes it. */
static bool guard(const char *directory, const char *name, bool replaces, GError **error)
{
    g_autofree char *path = name ? path_join(directory, name) : NULL;
    if (!name || (file_exists(path) && !replaces))
        return true;
    return directory_make(path, error) && outdir_set_aside(directory, name, error);
}

static bool roll_back(const char *directory, const Toolchain *toolchain, GError **error)
{
    if (!outdir_roll_back(directory, error))
        return false;
    const char *names[] = {toolchain->install, toolchain->emulator, toolchain->download, ""};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree char *path = names[i] ? path_join(directory, names[i]) : NULL;
        if (path)
            rmdir(path);
    }
    return true;
}

static bool run_script(Step *step, GError **error)
{
    const Toolchain *toolchain = step->data;
    const Args *args = step->plan->args;
    const char *emulator = arg_flag(args, "with-qemu") ? toolchain->emulator : NULL;
    bool forced = arg_flag(args, "toolchain-force");
    g_autofree char *directory = path_join(step->plan->ws->root, toolchain->directory);
    g_autofree char *install = path_join(directory, toolchain->install);
    if (!roll_back(directory, toolchain, error))
        return false;
    bool had_one = file_exists(install);
    bool ok =
        guard(directory, toolchain->install, forced, error) &&
        guard(directory, emulator, forced, error) &&
        guard(directory, toolchain->download, false, error) && step_spawn(step, NULL, error) &&
        (!had_one || file_exists(install) ||
         fail(error, EIO, "%s left no toolchain, so the old one is kept", toolchain->script)) &&
        outdir_commit_durably(directory, error);
    return roll_back(directory, toolchain, ok ? error : NULL) && ok;
}

void toolchains_hold(Plan *plan)
{
    FOR_EACH_ROW (Toolchain, toolchain, toolchains, target)
        if (is_chosen(plan->args, toolchain))
            plan_hold_directory(plan, NEED_ALL, toolchain->directory);
}

static bool add_script(Plan *plan, const Toolchain *toolchain, GError **error)
{
    const char *script = plan_string(plan, "%s/%s", plan->ws->root, toolchain->script);
    g_autoptr(GError) lack = NULL;
    if (!file_exists(script))
        fail(&lack, ENOENT,
             "%s does not exist; run this in a Merlin checkout, or set " TOOLCHAIN_VARIABLE
             " to a toolchain of your own",
             script);
    Step *step =
        plan_command(plan, plan_string(plan, "install the %s toolchain", toolchain->target),
                     WORDS("bash", script));
    step->flags = STEP_PASSES_STATUS;
    step->run = run_script;
    step->data = (void *)toolchain;
    if (arg_flag(plan->args, "toolchain-force"))
        list_add(step->argv, "--force");
    if (arg_flag(plan->args, "offline"))
        list_add(step->argv, "--offline");
    if (arg_flag(plan->args, "with-qemu") && toolchain->emulator)
        list_add(step->argv, "--with-qemu");
    return plan_tolerate(plan, &lack, error);
}

bool plan_toolchains(Plan *plan, const Args *args, GError **error)
{
    toolchains_hold(plan);
    FOR_EACH_ROW (Toolchain, toolchain, toolchains, target)
        if (is_chosen(args, toolchain) && !add_script(plan, toolchain, error))
            return false;
    return true;
}
