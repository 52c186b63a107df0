/* `setup toolchain`. The checkout's scripts pin and fetch the toolchains. They delete the old one
 * first, and take half a download or half a toolchain for a whole one. So what a script may write
 * is moved away before it starts (core/store/outdir.h), and put back if it fails. */
#include "core/plan/step.h"
#include "core/store/dirlock.h"
#include "core/store/outdir.h"
#include "targets/merlin/toolchain/prerequisites.h"
#include "targets/merlin/toolchain/setup/setup.h"

static bool is_chosen(const Args *args, const Toolchain *toolchain)
{
    return g_strv_contains(WORDS("all", toolchain->target), arg_text(args, "toolchain-target"));
}

/* A file or directory that a script writes. */
typedef struct {
    const char *path; /* NULL if this toolchain has no such part */
    const char *name; /* in `parent` */
    Outdir parent;
    bool is_replaced;
} Part;

enum { INSTALL, EMULATOR, DOWNLOAD, PARTS };

/* `below` may be NULL. Files that are not ours are kept: they go to build/, where git does not see
 * it. */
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

/* Prepares to undo the script's work on a part that is missing, or that it is forced to replace. */
static bool guard(Part *part, bool forced, GError **error)
{
    part->is_replaced = part->path && (forced || !file_exists(part->path));
    return !part->is_replaced || outdir_move_away(&part->parent, part->name, error);
}

/* An empty directory would pass for an installed part. */
static void remove_empty_directories(const Part *part, const char *top)
{
    g_autofree char *path = g_strdup(part->path);
    while (strlen(path) > strlen(top)) {
        rmdir(path);
        *strrchr(path, '/') = '\0';
    }
}

static bool commit_part(const Part *part, GError **error)
{
    if (part->is_replaced && g_file_test(part->path, G_FILE_TEST_IS_DIR)) {
        bool was_empty = rmdir(part->path) == 0;
        if (!was_empty && !outdir_sign(part->path, error))
            return false;
    }
    return !outdir_is_open(part->parent.path) || outdir_commit_durably(&part->parent, error);
}

static bool roll_back_part(const Part *part, GError **error)
{
    return !outdir_is_open(part->parent.path) || outdir_roll_back(&part->parent, error);
}

static bool settle(const Part *parts, const char *top, bool (*settle_part)(const Part *, GError **),
                   GError **error)
{
    for (const Part *part = parts; part < parts + PARTS; part++) {
        if (!part->path)
            continue;
        if (!settle_part(part, error))
            return false;
        remove_empty_directories(part, top);
    }
    return true;
}

static bool guard_and_spawn(Step *step, Part *parts, GError **error)
{
    const Toolchain *toolchain = step->data;
    const Args *args = step->plan->args;
    bool forced = arg_flag(args, "toolchain-force");
    bool had_one = file_exists(parts[INSTALL].path);
    if (!guard(&parts[INSTALL], forced, error))
        return false;
    if (arg_flag(args, "with-qemu") && !guard(&parts[EMULATOR], forced, error))
        return false;
    if (!guard(&parts[DOWNLOAD], false, error) || !step_spawn(step, NULL, error))
        return false;
    if (had_one && !file_exists(parts[INSTALL].path))
        return fail(error, EIO, "%s left no toolchain, so the old one is kept", toolchain->script);
    return true;
}

static bool install_or_roll_back(Step *step, const char *top, GError **error)
{
    const Toolchain *toolchain = step->data;
    Part parts[PARTS] = {[INSTALL] = part_at(step->plan, top, toolchain->install),
                         [EMULATOR] = part_at(step->plan, top, toolchain->emulator),
                         [DOWNLOAD] = part_at(step->plan, top, toolchain->download)};
    /* An earlier job may have died halfway. */
    if (!settle(parts, top, roll_back_part, error))
        return false;
    if (guard_and_spawn(step, parts, error) && settle(parts, top, commit_part, error))
        return true;
    settle(parts, top, roll_back_part, NULL);
    return false;
}

static bool call_script(Step *step, GError **error)
{
    const Toolchain *toolchain = step->data;
    g_autofree char *top = path_join(step->plan->ws->root, toolchain->directory);
    DirLock *lock = dirlock_take(top, error);
    if (!lock)
        return false;
    bool ok = install_or_roll_back(step, top, error);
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
    g_autoptr(GError) missing = NULL;
    if (!file_exists(script))
        fail(&missing, ENOENT,
             "%s does not exist; run this in a Merlin checkout, or set " TOOLCHAIN_VARIABLE
             " to a toolchain of your own",
             script);
    Step *step =
        plan_command(plan, plan_string(plan, "install the %s toolchain", toolchain->target),
                     WORDS("bash", script));
    step->flags = STEP_PASSES_STATUS;
    step->function = call_script;
    step->data = (void *)toolchain;
    if (arg_flag(plan->args, "toolchain-force"))
        list_add(step->argv, "--force");
    if (arg_flag(plan->args, "offline"))
        list_add(step->argv, "--offline");
    if (arg_flag(plan->args, "with-qemu") && toolchain->emulator)
        list_add(step->argv, "--with-qemu");
    return plan_tolerate(plan, &missing, error);
}

bool setup_plan_toolchains(Plan *plan, const Args *args, GError **error)
{
    toolchains_hold(plan);
    FOR_EACH_ROW (Toolchain, toolchain, toolchains, target)
        if (is_chosen(args, toolchain) && !add_script(plan, toolchain, error))
            return false;
    return true;
}
