/* Moving Chipyard and its submodules to a recipe's commits. Nothing here forces, stashes or cleans,
 * and git runs only in directories that are work trees of their own. */
#include "recipes/chipyard/git/checkout.h"

#include "core/base/text.h"
#include "core/git/changes.h"
#include "core/git/history/history.h"
#include "recipes/chipyard/git/pins.h"

#define FULL_SHA 40

/* Nested submodules that builds need. The others include toolchains of many gigabytes. */
static const char *const nested[] = {"generators/saturn", "generators/radiance",
                                     "generators/gemmini/software/gemmini-rocc-tests", NULL};

/* By the commit itself, which is quick but not every server allows; then by all branches. */
static bool fetch(Step *step, const char *directory, const Pin *pin, GError **error)
{
    if (history_has(step->plan->ws, directory, pin->sha))
        return true;
    bool shallow = history_is_shallow(directory);
    g_autoptr(GError) cause = NULL;
    for (int whole = strlen(pin->sha) < FULL_SHA; whole < 2; whole++) {
        FOR_EACH_WORD (remote, WORDS("origin", pin->repo)) {
            const char *depth = !shallow ? "--no-tags" : whole ? "--unshallow" : "--depth=1";
            g_clear_error(&cause);
            if (query_change(step, directory,
                             WORDS("fetch", "--no-recurse-submodules", depth, "--", remote,
                                   whole ? "+refs/heads/*:refs/merlinfs/*" : pin->sha),
                             &cause))
                shallow &= !whole;
            if (history_has(step->plan->ws, directory, pin->sha))
                return true;
        }
    }
    return step_check_stop(error) &&
           fail(error, EIO, "cannot get the commit %s for %s from %s; check the recipe's pin%s%s",
                pin->sha, directory, pin->repo ? pin->repo : "its origin", cause ? ": " : "",
                cause ? cause->message : "");
}

static bool move(Step *step, const char *directory, const Pin *pin, bool is_new, GError **error)
{
    RepoHead head = {0};
    if (!is_new && !repo_head(directory, &head, error))
        return false;
    if (pin->sha ? repo_commit_matches(head.commit, pin->sha)
                 : !pin->branch || streq(head.branch, pin->branch))
        return true;
    if (!pin->sha)
        query_change(step, directory, WORDS("fetch", "--no-recurse-submodules", "origin"), NULL);
    return (!pin->sha || fetch(step, directory, pin, error)) &&
           (is_new || history_keep_head(step, directory, error)) &&
           query_change(step, directory,
                        WORDS("checkout", "-q", "--no-overwrite-ignore", "--no-recurse-submodules",
                              pin->sha ? "--detach" : "--guess", pin->sha ? pin->sha : pin->branch,
                              "--"),
                        error);
}

static const Pin *pin_at(Chipyard *cy, const char *directory)
{
    const GPtrArray *pins = pins_read(cy, NULL);
    FOR_EACH (const Pin, pin, pins)
        if (streq(pin_directory(cy, pin), directory))
            return pin;
    return NULL;
}

static bool is_needed(Chipyard *cy, const char *parent, const char *directory)
{
    FOR_EACH_WORD (path, parent == cy->root ? NULL : nested)
        if (path_below(chipyard_short(cy, directory), path))
            return true;
    return pin_at(cy, directory) != NULL;
}

static bool follow_gitlinks(Step *step, const char *parent, GError **error);

static bool update_submodule(Step *step, const char *parent, const char *path, const char *gitlink,
                             GError **error)
{
    Chipyard *cy = step->data;
    const char *directory = chipyard_text(cy, "%s/%s", parent, path);
    const Pin *pin = pin_at(cy, directory);
    bool is_pinned = pin && pin->sha, is_new = !repo_is_work_tree(directory);
    if (is_new && !is_needed(cy, parent, directory))
        return true;
    step_progress(step, "%s", chipyard_short(cy, directory));
    /* --checkout overrides the update=none that Chipyard's setup leaves. A pin needs only the
     * clone, and not the commit that Chipyard records. */
    g_autoptr(GError) cause = NULL;
    if (is_new &&
        !query_change(step, parent,
                      WORDS("submodule", "update", "--init", "--checkout", "--", path), &cause) &&
        !(is_pinned && repo_is_work_tree(directory)))
        return fail_with(error, &cause);
    is_new = cause || !repo_is_checked_out(directory);
    return move(step, directory, is_pinned ? pin : &(Pin){path, gitlink}, is_new, error) &&
           follow_gitlinks(step, directory, error);
}

static bool follow_gitlinks(Step *step, const char *parent, GError **error)
{
    g_autoptr(Json) links = repo_gitlinks(parent, error);
    if (!links || (json_object_size(links) &&
                   !query_change(step, parent, WORDS("submodule", "--quiet", "sync"), error)))
        return false;
    const char *path = NULL;
    Json *commit = NULL;
    json_object_foreach (links, path, commit)
        if (!update_submodule(step, parent, path, json_string_value(commit), error))
            return false;
    return true;
}

static bool refuse_changes(const Chipyard *cy, GError **error)
{
    g_autoptr(List) trees = repo_work_trees(cy->root);
    g_autoptr(Json) changes = repo_changes(cy->ws, list_words(trees), NULL, error);
    const char *directory = NULL;
    Json *paths = NULL;
    json_object_foreach (changes, directory, paths)
        return fail(error, EBUSY,
                    "%s/%s has uncommitted changes%s; commit or stash them. Nothing was moved",
                    directory, json_string_value(json_array_get(paths, 0)),
                    json_array_size(paths) + json_object_size(changes) > 2 ? ", as have others"
                                                                           : "");
    return changes != NULL;
}

static bool check_out(Step *step, GError **error)
{
    Chipyard *cy = step->data;
    const GPtrArray *pins = pins_read(cy, NULL);
    if (!chipyard_lock(step, cy, LOCK_WHOLE, error) || !refuse_changes(cy, error) ||
        !move(step, cy->root, pins->pdata[0], false, error) ||
        !follow_gitlinks(step, cy->root, error))
        return false;
    FOR_EACH (const Pin, pin, pins) {
        RepoHead head;
        if (!pin_check(cy, pin, &head, error)) {
            g_prefix_error(error, "Chipyard records no such submodule at this commit: ");
            return false;
        }
        step_log(step, "ok %s %s", chipyard_short(cy, pin_directory(cy, pin)), head.commit);
    }
    return true;
}

bool plan_checkout(Plan *plan, const Args *args, GError **error)
{
    Chipyard *cy = chipyard_for_plan(plan, error);
    const GPtrArray *pins = cy ? pins_read(cy, error) : NULL;
    if (pins && !cy->root) {
        plan_note(plan, "%s is a board, which needs no Chipyard", cy->name);
        return true;
    }
    if (!pins || !repo_head(cy->root, &(RepoHead){0}, error))
        return false;
    FOR_EACH (const Pin, pin, plan->mode == PLAN_DRY_RUN ? pins : NULL)
        if (pin->sha)
            plan_command(
                plan, "checkout",
                WORDS("git", "-C", pin_directory(cy, pin), "checkout", "--detach", pin->sha));
    chipyard_hold(plan, cy, LOCK_WHOLE);
    plan_call(plan, "checkout", check_out, cy);
    return true;
}
