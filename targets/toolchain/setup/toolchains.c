/* The checkout's scripts pin and fetch the toolchains. They delete the old one first, and take half
 * a download or half a toolchain for a whole one, so the directory above each of those is an
 * outdir. */
#include "core/run/step.h"
#include "core/store/outdir.h"
#include "targets/toolchain/setup/setup.h"
#include "targets/toolchain/supplies.h"

static bool is_chosen(const Args *args, const Toolchain *toolchain)
{
    return g_strv_contains(WORDS("all", toolchain->target), arg_text(args, "toolchain-target"));
}

typedef struct {
    char *path, *parent, *name;
} Part;

static Part part_at(Plan *plan, const Toolchain *toolchain, const char *below)
{
    char *path = plan_string(plan, "%s/%s/%s", plan->ws->root, toolchain->directory, below);
    return (Part){path, plan_own(plan, g_path_get_dirname(path), g_free), strrchr(path, '/') + 1};
}

/* What is not there yet gets an empty stand-in to set aside, so that rolling back removes it. */
static bool guard(Step *step, const char *below, bool replaces, GError **error)
{
    if (!below)
        return true;
    Part part = part_at(step->plan, step->data, below);
    return (file_exists(part.path) && !replaces) ||
           (directory_make(part.path, error) && outdir_set_aside(part.parent, part.name, error));
}

/* Commits or rolls back each part, and leaves no empty directory to pass for one. */
static bool settle(Step *step, bool commit, GError **error)
{
    const Toolchain *toolchain = step->data;
    size_t top = strlen(part_at(step->plan, toolchain, "").parent);
    const char *parts[] = {toolchain->install, toolchain->emulator, toolchain->download};
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        if (!parts[i])
            continue;
        Part part = part_at(step->plan, toolchain, parts[i]);
        if (outdir_is_open(part.parent) &&
            !(commit ? outdir_commit_durably : outdir_roll_back)(part.parent, error))
            return false;
        for (; strlen(part.path) >= top; *strrchr(part.path, '/') = '\0')
            rmdir(part.path);
    }
    return true;
}

static bool run_script(Step *step, GError **error)
{
    const Toolchain *toolchain = step->data;
    const Args *args = step->plan->args;
    const char *emulator = arg_flag(args, "with-qemu") ? toolchain->emulator : NULL;
    bool forced = arg_flag(args, "toolchain-force");
    const char *install = part_at(step->plan, toolchain, toolchain->install).path;
    if (!settle(step, false, error))
        return false;
    bool had_one = file_exists(install);
    if (guard(step, toolchain->install, forced, error) && guard(step, emulator, forced, error) &&
        guard(step, toolchain->download, false, error) && step_spawn(step, NULL, error) &&
        (!had_one || file_exists(install) ||
         fail(error, EIO, "%s left no toolchain, so the old one is kept", toolchain->script)) &&
        settle(step, true, error))
        return true;
    settle(step, false, NULL);
    return false;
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
