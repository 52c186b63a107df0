#include "recipes/chipyard/firesim/guest.h"

#include "recipes/chipyard/firesim/permissions.h"
#include "recipes/chipyard/firesim/workload.h"
#include "recipes/run/scratch.h"
#include "recipes/run/script.h"

/* In GUEST_HOME, this has IREE's tools, the models' files with their run's number in front, and a
 * numbered directory for each program. */
#define OWN_DIRECTORY "merlinfs"

Guest *guest_new(Plan *plan, const Design *design, const char *workload)
{
    Guest *guest = plan_new0(plan, Guest);
    *guest = (Guest){
        .design = design,
        .workload = workload,
        .home =
            plan_string(plan, "%s/overlay" GUEST_HOME, workload_directory(design->cy, workload)),
        .script = scratch_text(plan),
        .tools = plan_list(plan),
        .inputs = plan_own(plan, json_object(), json_decref),
    };
    script_begin(guest->script);
    return guest;
}

const char *guest_command(const Design *design)
{
    const char *command = yaml_text(design->workload, "command");
    return command ? command : GUEST_SCRIPT;
}

static bool limit_permissions(const Guest *guest, GError **error)
{
    return permissions_limit(guest->design->cy, guest->workload, guest->readers, error);
}

bool guest_make_bare(const Guest *guest, const char *program, GError **error)
{
    return workload_make_bare(guest->design->cy, guest->workload, program, error) &&
           limit_permissions(guest, error);
}

static bool put_file(Plan *plan, Guest *guest, const char *directory, RunFile *file, GError **error)
{
    /* The runs of a sweep share their parameters, which may have gigabytes. */
    if (file->role == ROLE_INPUT && json_get_text(guest->inputs, file->path)) {
        file->there = json_get_text(guest->inputs, file->path);
        return true;
    }
    bool needs_number = file->role == ROLE_MODULE || file->role == ROLE_INPUT;
    file->there = needs_number ? plan_string(plan, "./%u-%s", guest->run_count, file->name)
                               : plan_string(plan, "./%s", file->name);
    if (file->role == ROLE_INPUT)
        json_set_text(guest->inputs, file->path, file->there);
    if (file->role == ROLE_TOOL) {
        if (list_has(guest->tools, file->name))
            return true;
        list_add(guest->tools, file->name);
    }
    g_autofree char *copy = path_join(guest->home, directory, file->there);
    if (file->role == ROLE_DIRECTORY)
        return directory_make(copy, error);
    unlink(copy);
    return directory_make_parent(copy, error) && file_copy(file->path, copy, 0755, error);
}

static bool put_files(Plan *plan, Guest *guest, const char *directory, const Command *command,
                      GError **error)
{
    FOR_EACH (RunFile, file, command->files)
        if (!file->there && !put_file(plan, guest, directory, file, error))
            return false;
    return true;
}

bool guest_add(Plan *plan, Guest *guest, const Run *run, const char *variant, GError **error)
{
    guest->run_count++;
    const char *directory =
        run->is_program ? plan_string(plan, OWN_DIRECTORY "/%u", guest->run_count) : OWN_DIRECTORY;
    FOR_EACH (const Command, command, run->commands)
        if (!put_files(plan, guest, directory, command, error))
            return false;
    script_add_run(guest->script, run, variant, directory);
    return true;
}

bool guest_make_linux(Step *step, Guest *guest, const char *command, GError **error)
{
    g_autofree char *script = path_join(guest->home, "run.sh");
    if (guest->run_count && !file_replace(script, guest->script->str, 0755, error))
        return false;
    return limit_permissions(guest, error) &&
           workload_make_linux(step, guest->design, guest->workload, command, error) &&
           limit_permissions(guest, error);
}
