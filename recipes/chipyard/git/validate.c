#include "recipes/chipyard/git/validate.h"

#include "recipes/chipyard/git/pins.h"
#include "recipes/chipyard/git/sources.h"
#include "targets/merlin/chipyard_root.h"

#define MOST_SHOWN 20 /* modified files of one work tree */

static void check_pin(Step *step, const Pin *pin, List *problems)
{
    Chipyard *cy = step->data;
    const char *directory = pin_directory(cy, pin);
    g_autoptr(GError) cause = NULL;
    RepoHead head;
    if (pin_check(cy, pin, &head, &cause))
        step_log(step, "ok %s %s", chipyard_short_path(cy, directory), head.commit);
    else
        list_addf(problems, "mismatch %s", cause->message);
}

/* The submodules without a pin should be where Chipyard records them. */
static void log_moved_submodules(Step *step, const List *pinned)
{
    Chipyard *cy = step->data;
    g_autoptr(Json) links = repo_gitlinks(cy->root, NULL);
    const char *name = NULL;
    Json *recorded = NULL;
    json_object_foreach (links, name, recorded) {
        const char *directory = chipyard_path(cy, "%s", name);
        RepoHead head;
        if (list_has(pinned, directory) || !repo_head(directory, &head, NULL))
            continue;
        if (!streq(head.commit, json_string_value(recorded)))
            step_log(step, "moved %s: at %.10s, but Chipyard records %.10s", name, head.commit,
                     json_string_value(recorded));
    }
}

/* People add their own configurations, so an edit is no failure. The scan also tells `status` of
 * the edits. */
static bool log_modified_files(Step *step, Chipyard *cy, GError **error)
{
    g_autoptr(List) trees = repo_work_trees(cy->root);
    g_autoptr(Json) changes = NULL;
    if (!sources_scan_with(cy, trees, &changes, error))
        return false;
    const char *directory = NULL;
    Json *paths = NULL;
    json_object_foreach (changes, directory, paths) {
        size_t count = json_array_size(paths);
        for (size_t i = 0; i < MIN(count, MOST_SHOWN); i++)
            step_log(step, "modified %s: %s", chipyard_short_path(cy, directory),
                     json_string_value(json_array_get(paths, i)));
        if (count > MOST_SHOWN)
            step_log(step, "modified %zu more there", count - MOST_SHOWN);
        step_fact(step, "warning", "tracked files are modified; the log names them");
    }
    return true;
}

static bool validate(Step *step, GError **error)
{
    Chipyard *cy = step->data;
    g_autoptr(List) pinned = list_new();
    g_autoptr(List) problems = list_new();
    const GPtrArray *pins = pins_read(cy, NULL);
    FOR_EACH (const Pin, pin, pins) {
        check_pin(step, pin, problems);
        list_add(pinned, pin_directory(cy, pin));
    }
    log_moved_submodules(step, pinned);
    if (problems->len)
        list_addf(problems, "run `merlinfs chipyard checkout %s`", cy->name);
    if (file_exists(chipyard_path(cy, CHIPYARD_SYSROOT)))
        step_log(step, "ok sysroot " CHIPYARD_SYSROOT);
    else
        list_add(problems, "missing sysroot " CHIPYARD_SYSROOT "; run Chipyard's ./build-setup.sh");
    if (!log_modified_files(step, cy, error))
        return false;
    if (!problems->len)
        return true;
    g_autofree char *lines = list_join(problems, "\n");
    return fail(error, EINVAL, "%s does not match %s:\n%s", cy->root, cy->name, lines);
}

bool plan_validate(Plan *plan, const Args *args, GError **error)
{
    Chipyard *cy = chipyard_for_plan(plan, error);
    if (!cy || !pins_read(cy, error))
        return false;
    if (!cy->root) {
        plan_note(plan, "%s is a board, which needs no Chipyard", cy->name);
        return true;
    }
    chipyard_hold(plan, cy, LOCK_SHARED);
    plan_call(plan, "validate", validate, cy);
    return true;
}
