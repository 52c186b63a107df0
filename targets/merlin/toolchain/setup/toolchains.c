/* The checkout's scripts pin and fetch the toolchains. They delete the old one first, and take half
 * a download or half a toolchain for a whole one, so the directory above each of those is an
 * outdir. */
#include "core/plan/step.h"
#include "core/store/dirlock.h"
#include "core/store/outdir.h"
#include "targets/merlin/toolchain/setup/setup.h"
#include "targets/merlin/toolchain/supplies.h"

static bool is_chosen(const Args *args, const Toolchain *toolchain)
{
    return g_strv_contains(WORDS("all", toolchain->target), arg_text(args, "toolchain-target"));
}

typedef struct {
    const char *path, *name;
    Outdir parent;
    bool is_replaced;
} Part;

enum { INSTALL, EMULATOR, DOWNLOAD, PARTS };

/* Has no path if `below` is NULL. What is kept goes to build/, where git does not see it. */
static Part part_at(Plan *plan, const char *top, const char *below)
{
    if (!below)
        return (Part){0};
    const char *path = plan_string(plan, "%s/%s", top, below);
    return (Part){.path = path,
                  .name = strrchr(path, '/') + 1,
                  .parent = {.path = plan_own(plan, g_path_get_dirname(path), g_free),
                             .job = plan->job,
                             .keep_in = plan_string(plan, "%s/build", plan->ws->root)}};
}

static bool guard(Part *part, bool replaces, GError **error)
{
    part->is_replaced = part->path && (replaces || !file_exists(part->path));
    return !part->is_replaced || outdir_set_aside(&part->parent, part->name, error);
}

/* Commits or rolls back each part, and leaves no empty directory to pass for one. */
static bool settle(const Part *parts, const char *top, bool commit, GError **error)
{
    for (const Part *part = parts; part < parts + PARTS; part++) {
        if (!part->path)
            continue;
        if (commit && part->is_replaced && g_file_test(part->path, G_FILE_TEST_IS_DIR) &&
            rmdir(part->path) != 0 && !outdir_sign(part->path, error))
            return false;
        if (outdir_is_open(part->parent.path) &&
            !(commit ? outdir_commit_durably : outdir_roll_back)(&part->parent, error))
            return false;
        g_autofree char *path = g_strdup(part->path);
        for (; strlen(path) > strlen(top); *strrchr(path, '/') = '\0')
            rmdir(path);
    }
    return true;
}

static bool run_guarded(Step *step, const char *top, GError **error)
{
    const Toolchain *toolchain = step->data;
    const Args *args = step->plan->args;
    bool forced = arg_flag(args, "toolchain-force");
    Part parts[PARTS] = {[INSTALL] = part_at(step->plan, top, toolchain->install),
                         [EMULATOR] = part_at(step->plan, top, toolchain->emulator),
                         [DOWNLOAD] = part_at(step->plan, top, toolchain->download)};
    if (!settle(parts, top, false, error))
        return false;
    bool had_one = file_exists(parts[INSTALL].path);
    bool ok = guard(&parts[INSTALL], forced, error) &&
              (!arg_flag(args, "with-qemu") || guard(&parts[EMULATOR], forced, error)) &&
              guard(&parts[DOWNLOAD], false, error) && step_spawn(step, NULL, error);
    if (ok && had_one && !file_exists(parts[INSTALL].path))
        ok = fail(error, EIO, "%s left no toolchain, so the old one is kept", toolchain->script);
    if (ok && settle(parts, top, true, error))
        return true;
    settle(parts, top, false, NULL);
    return false;
}

static bool run_script(Step *step, GError **error)
{
    const Toolchain *toolchain = step->data;
    g_autofree char *top = path_join(step->plan->ws->root, toolchain->directory);
    DirLock *lock = dirlock_take(top, error);
    if (!lock)
        return false;
    bool ok = run_guarded(step, top, error);
    dirlock_release(lock);
    rmdir(top);
    return ok;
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
