#include "recipes/chipyard/firesim/stage.h"

#include "core/base/text.h"
#include "recipes/chipyard/firesim/permissions.h"
#include "recipes/chipyard/firesim/staged.h"
#include "recipes/chipyard/firesim/workload.h"
#include "recipes/chipyard/git/pins.h"
#include "recipes/run/build_dir.h"
#include "recipes/run/module.h"
#include "recipes/run/runtime.h"

#include <stdio.h>

#define SCRIPT_LIMIT (1 << 20)

static bool copy_sources(Step *step, const Overlay *overlay, GError **error)
{
    const Guest *guest = overlay->guest;
    const char *top = workload_directory(guest->design->cy, guest->workload);
    const char *source = NULL;
    Json *destination = NULL;
    json_object_foreach (overlay->sources, source, destination) {
        bool is_directory = g_file_test(source, G_FILE_TEST_IS_DIR);
        const char *from = plan_string(step->plan, "%s%s", source, is_directory ? "/." : "");
        const char *to = plan_string(step->plan, "%s/overlay%s%s", top,
                                     json_string_value(destination), is_directory ? "/" : "");
        if (!directory_make_parent(to, error) ||
            !step_spawn(step, &(Spawn){.argv = WORDS("cp", "-RLf", "--", from, to)}, error) ||
            !step_spawn(step, &(Spawn){.argv = WORDS("chmod", "-R", "u+w", top), .silent = true},
                        error))
            return false;
    }
    return true;
}

static Run *run_for_script(Step *step, const Overlay *overlay, const char *path, GError **error)
{
    const char *name = overlay->guest->design->cy->name;
    ToolVersions runtime = runtime_read_versions(step->plan, overlay->runtime);
    if (!vectors_check(overlay->vectors, path, isa_of_file(path), error) ||
        !build_dir_check_module(step->plan, name, runtime, path, error))
        return NULL;
    Run *run = run_of_module(step->plan, path);
    run->machine = plan_new0(step->plan, Machine);
    machine_init(step->plan, run->machine, name, GUEST_CAN);
    run->benchmark = overlay->runtime;
    return module_list_commands(step, run, error) ? run : NULL;
}

/* A module that was only found among the compiled ones is left out if it cannot run. */
static bool add_module(Step *step, const Overlay *overlay, const char *path, const char *variant,
                       GError **error)
{
    g_autoptr(GError) cause = NULL;
    const Run *run = run_for_script(step, overlay, path, &cause);
    if (run)
        return guest_add(step->plan, overlay->guest, run, variant, error);
    bool was_only_found = !list_has(overlay->files, path);
    if (!was_only_found || (cause->code != ENOEXEC && cause->code != EINVAL))
        return fail_with(error, &cause);
    step_log(step, "# leaving out %s: %s", path, cause->message);
    return true;
}

/* The builds of a module have one name, so their directories tell them apart. */
static const char *variant_in_overlay(Plan *plan, const Overlay *overlay, const char *path)
{
    g_autofree char *directory = g_path_get_dirname(path);
    FOR_EACH (const char, other, overlay->files)
        if (!streq(other, path) && g_str_has_suffix(other, strrchr(path, '/')))
            return plan_string(plan, "from=%s", workspace_short_path(plan->ws, directory));
    return "default";
}

static bool add_modules(Step *step, const Overlay *overlay, GError **error)
{
    const char *path = NULL;
    Json *variant = NULL;
    FOR_EACH (const char, file, overlay->files)
        if (g_str_has_suffix(file, ".vmfb") &&
            !add_module(step, overlay, file, variant_in_overlay(step->plan, overlay, file), error))
            return false;
    json_object_foreach (overlay->models, path, variant)
        if (!add_module(step, overlay, path, json_string_value(variant), error))
            return false;
    return overlay->guest->run_count ||
           fail(error, ENOENT, "no compiled model can run; the log says why each was left out");
}

/* The guest's shell takes neither a BOM nor CRs, and would say so only after a flash and a boot. */
static bool mend_script(const Guest *guest, GError **error)
{
    g_autofree char *path = path_join(guest->home, "run.sh");
    g_autoptr(GString) text = file_read(path, SCRIPT_LIMIT, NULL);
    chmod(path, 0755);
    if (!text || strlen(text->str) != text->len)
        return true;
    size_t before = text->len;
    g_string_erase(text, 0, (gssize)text_bom_length(text->str));
    if (text->str[strcspn(text->str, "\r\n")] == '\r')
        g_string_replace(text, "\r\n", "\n", 0);
    return text->len == before || file_replace(path, text->str, 0755, error);
}

/* The copies go to the run host, where no directory that guards the sources guards them. */
static Readers readers_of_sources(const Overlay *overlay)
{
    g_autoptr(List) sources = list_of(WORDS(overlay->runtime ? overlay->runtime->path : NULL));
    list_add_all(sources, list_words(overlay->files));
    const char *path = NULL;
    Json *variant = NULL;
    json_object_foreach (overlay->models, path, variant)
        list_add(sources, path);
    return privacy_readers(list_words(sources), "/");
}

static bool make_workload(Step *step, const Overlay *overlay, GError **error)
{
    Guest *guest = overlay->guest;
    guest->readers = readers_of_sources(overlay);
    if (!permissions_begin(guest->design->cy, guest->workload, guest->readers, error))
        return false;
    if (overlay->program)
        return guest_make_bare(guest, overlay->program, error);
    if (!copy_sources(step, overlay, error))
        return false;
    bool has_script =
        overlay->needs_script ? add_modules(step, overlay, error) : mend_script(guest, error);
    return has_script && guest_make_linux(step, guest, guest_command(guest->design), error);
}

static const char *kept_name(Step *step, const char *path)
{
    const char *name = plan_string(step->plan, "%s.before-job-" JOB_ID, path, step->plan->job->id);
    struct stat info;
    while (lstat(name, &info) == 0) /* other workspaces have the same ids */
        name = plan_string(step->plan, "%s+", name);
    return name;
}

/* The shared file is ours if it is a copy of the file of a workload that we staged. */
static bool shared_file_is_ours(const Design *design)
{
    Chipyard *cy = design->cy;
    const Json *shared = chipyard_read_json(cy, workload_file(cy, design->shared_workload));
    const char *owner = json_get_text(shared, "benchmark_name");
    return owner && !streq(owner, design->shared_workload) &&
           file_exists(chipyard_text(cy, "%s/" STAGED_RECORD, workload_directory(cy, owner))) &&
           json_equal(shared, chipyard_read_json(cy, workload_file(cy, owner)));
}

static bool move_away(Step *step, const char *path, GError **error)
{
    const char *kept = kept_name(step, path);
    if (rename(path, kept) != 0)
        return errno == ENOENT || fail_errno(error, "cannot keep %s as %s", path, kept);
    step_log(step, "# kept what was there as %s", kept);
    return true;
}

/* Has plain `firesim` commands find the workload under the name that the recipe gives it. */
static bool share(Step *step, const Design *design, bool file_is_ours, GError **error)
{
    Chipyard *cy = design->cy;
    const char *link =
        chipyard_text(cy, "%s/overlay", workload_directory(cy, design->shared_workload));
    const char *file = workload_file(cy, design->shared_workload);
    g_autofree char *leads_to = g_file_read_link(link, NULL);
    if (leads_to && g_pattern_match_simple(
                        chipyard_text(cy, "../%s-*/overlay", design->shared_workload), leads_to))
        unlink(link);
    if (!move_away(step, link, error) || (!file_is_ours && !move_away(step, file, error)))
        return false;
    if (!directory_make_parent(link, error))
        return false;
    if (symlink(chipyard_text(cy, "../%s/overlay", design->own_workload), link) != 0)
        return fail_errno(error, "cannot create %s", link);
    const Json *own = chipyard_read_json(cy, workload_file(cy, design->own_workload));
    return json_write_file(file, own, JSON_INDENT(2), error);
}

/* People edit a staged workload by hand. Their edits are copied and not moved, since staging may
 * yet fail. */
static bool keep_edits(Step *step, const Design *design, GError **error)
{
    g_autoptr(List) edited = staged_edits(design);
    FOR_EACH (const char, path, edited) {
        const char *copy = kept_name(step, path);
        step_log(step, "# warning: %s was made or edited by hand; keeping it as %s", path, copy);
        if (!step_spawn(step, &(Spawn){.argv = WORDS("cp", "-aT", "--", path, copy)}, error))
            return false;
    }
    return true;
}

static bool stage(Step *step, GError **error)
{
    Overlay *overlay = step->data;
    const Design *design = overlay->guest->design;
    Chipyard *cy = design->cy;
    if (!pins_lock_and_warn(step, cy, LOCK_ELABORATION, error) || !workload_roll_back(cy, error))
        return false;
    bool owns_shared_file = shared_file_is_ours(design);
    if (!overlay_survey(step->plan, overlay, error) || !keep_edits(step, design, error) ||
        !workload_begin_replacing(cy, design->own_workload, error))
        return false;
    g_autoptr(Json) record = staged_record_new(overlay);
    if (!make_workload(step, overlay, error) || !staged_record_write(overlay, record, error)) {
        workload_remove(cy, design->own_workload, NULL);
        workload_roll_back(cy, NULL);
        return false;
    }
    step_fact(step, "workload", workload_file(cy, design->own_workload));
    return workload_commit(cy, error) && share(step, design, owns_shared_file, error);
}

bool plan_stage(Plan *plan, const Args *args, GError **error)
{
    const Design *design = design_for_plan(plan, error);
    if (!design)
        return false;
    Overlay *overlay = overlay_new(plan, design, arg_text(args, "overlay"), error);
    if (!overlay || (plan->mode != PLAN_JOB && !overlay_survey(plan, overlay, error)))
        return false;
    if (!overlay->program)
        workload_print_marshal(plan, design->cy, design->own_workload);
    chipyard_hold(plan, design->cy, LOCK_ELABORATION);
    plan_call(plan, "stage", stage, overlay);
    return true;
}
