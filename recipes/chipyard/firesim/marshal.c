#include "recipes/chipyard/firesim/marshal.h"

#include "recipes/chipyard/locks.h"

#define BASE_DIRECTORY IMAGES "/" MARSHAL_BASE

static const char *const tasks[] = {"build", "install", NULL};

bool marshal_require(Plan *plan, Chipyard *cy, GError **error)
{
    return chipyard_require_env(plan, cy, error) &&
           chipyard_require_file(plan, chipyard_path(cy, MARSHAL "/marshal"),
                                 "run `git submodule update --init " MARSHAL "` in Chipyard",
                                 error);
}

static Words task_command(Chipyard *cy, const char *task, const char *file)
{
    return chipyard_command(cy, WORDS("./marshal", "-v", task, file));
}

bool marshal_build(Step *step, Chipyard *cy, const char *file, GError **error)
{
    FOR_EACH_WORD (task, tasks) {
        step_set_stage(step, chipyard_text(cy, "marshal %s", task));
        Spawn spawn = {.argv = task_command(cy, task, file), .cwd = chipyard_path(cy, MARSHAL)};
        if (!step_spawn(step, &spawn, error)) {
            g_prefix_error(error, "marshal %s failed: ", task);
            return false;
        }
    }
    return true;
}

void marshal_print(Plan *plan, Chipyard *cy, const char *file)
{
    if (plan->mode != PLAN_DRY_RUN)
        return;
    FOR_EACH_WORD (task, tasks)
        plan_command(plan, "marshal", task_command(cy, task, file));
}

static bool lacks_submodules(const char *marshal)
{
    g_autoptr(Json) links = repo_gitlinks(marshal, NULL);
    const char *path = NULL;
    Json *commit = NULL;
    json_object_foreach (links, path, commit) {
        g_autofree char *directory = path_join(marshal, path);
        if (!repo_is_work_tree(directory))
            return true;
    }
    return false;
}

static bool fetch_missing_submodules(Step *step, Chipyard *cy, GError **error)
{
    const char *marshal = chipyard_path(cy, MARSHAL);
    if (!lacks_submodules(marshal))
        return true;
    Spawn spawn = {.argv = chipyard_command(cy, WORDS("./init-submodules.sh")), .cwd = marshal};
    return step_spawn(step, &spawn, error);
}

static bool build_base(Step *step, GError **error)
{
    Chipyard *cy = step->data;
    if (!chipyard_lock(step, cy, LOCK_ELABORATION, error) ||
        !fetch_missing_submodules(step, cy, error) ||
        !marshal_build(step, cy, MARSHAL_BASE ".json", error))
        return false;
    return marshal_inspect(cy).standing == STANDING_DONE ||
           fail(error, EIO, "marshal succeeded, but left no image in %s",
                chipyard_path(cy, BASE_DIRECTORY));
}

bool plan_firemarshal(Plan *plan, const Args *args, GError **error)
{
    Chipyard *cy = chipyard_for_plan(plan, error);
    if (!cy || !marshal_require(plan, cy, error))
        return false;
    marshal_print(plan, cy, MARSHAL_BASE ".json");
    chipyard_hold(plan, cy, LOCK_ELABORATION);
    plan_call(plan, "marshal", build_base, cy);
    return true;
}

Finding marshal_inspect(Chipyard *cy)
{
    const char *image = chipyard_path(cy, BASE_DIRECTORY "/" MARSHAL_BASE ".img");
    const char *boot_binary = chipyard_path(cy, BASE_DIRECTORY "/" MARSHAL_BASE "-bin");
    if (!file_exists(image) || !file_exists(boot_binary))
        return (Finding){.standing = STANDING_TO_DO};
    return (Finding){.standing = STANDING_DONE,
                     .detail = chipyard_short_path(cy, image),
                     .time = file_time(image)};
}
