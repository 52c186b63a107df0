#include "recipes/chipyard/git/checkout.h"

#include "core/base/text.h"
#include "core/git/changes.h"
#include "core/git/history.h"
#include "recipes/chipyard/git/pins.h"

#define FULL_SHA_LENGTH 40

/* Builds need the submodules that are nested below these paths. The other nested ones include
 * toolchains of many gigabytes. */
static const char *const needed_paths[] = {"generators/saturn", "generators/radiance",
                                           "generators/gemmini/software/gemmini-rocc-tests", NULL};

/* Asks each remote for the pinned commit alone, which is quick but which not every server allows.
 * Tells whether the commit is there afterwards. `cause` gets the failure of the last fetch. */
static bool fetch_one_commit(Step *step, const char *directory, const Pin *pin, GError **cause)
{
    const char *extent = history_is_shallow(directory) ? "--depth=1" : "--no-tags";
    FOR_EACH_WORD (remote, WORDS("origin", pin->repo)) {
        Words fetch = WORDS("fetch", "--no-recurse-submodules", extent, "--", remote, pin->sha);
        g_clear_error(cause);
        query_change(step, directory, fetch, cause);
        if (history_has(step->plan->ws, directory, pin->sha))
            return true;
    }
    return false;
}

/* The same, but asks for the whole history of every branch. */
static bool fetch_all_branches(Step *step, const char *directory, const Pin *pin, GError **cause)
{
    const char *extent = history_is_shallow(directory) ? "--unshallow" : "--no-tags";
    FOR_EACH_WORD (remote, WORDS("origin", pin->repo)) {
        Words fetch = WORDS("fetch", "--no-recurse-submodules", extent, "--", remote,
                            "+refs/heads/*:refs/merlinfs/*");
        g_clear_error(cause);
        if (query_change(step, directory, fetch, cause))
            extent = "--no-tags"; /* git refuses to unshallow a clone that is whole */
        if (history_has(step->plan->ws, directory, pin->sha))
            return true;
    }
    return false;
}

static bool obtain_commit(Step *step, const char *directory, const Pin *pin, GError **error)
{
    if (history_has(step->plan->ws, directory, pin->sha))
        return true;
    g_autoptr(GError) cause = NULL;
    bool is_abbreviated = strlen(pin->sha) < FULL_SHA_LENGTH; /* which no server accepts */
    if (!is_abbreviated && fetch_one_commit(step, directory, pin, &cause))
        return true;
    if (fetch_all_branches(step, directory, pin, &cause))
        return true;
    if (!step_check_stop(error))
        return false;
    const char *remote = pin->repo ? pin->repo : "its origin";
    const char *why = cause ? plan_string(step->plan, ": %s", cause->message) : "";
    return fail(error, EIO, "cannot get the commit %s for %s from %s; check the recipe's pin%s",
                pin->sha, directory, remote, why);
}

static bool is_at_pin(const RepoHead *head, const Pin *pin)
{
    if (pin->sha)
        return repo_commit_matches(head->commit, pin->sha);
    return !pin->branch || streq(head->branch, pin->branch);
}

/* A clone that stopped before it had written its files has no HEAD worth reading or keeping. */
static bool move_to_pin(Step *step, const char *directory, const Pin *pin, bool has_files,
                        GError **error)
{
    RepoHead head = {0};
    if (has_files && !repo_head(directory, &head, error))
        return false;
    if (is_at_pin(&head, pin))
        return true;
    if (pin->sha && !obtain_commit(step, directory, pin, error))
        return false;
    if (!pin->sha) /* The branch may be here already, so this fetch may fail. */
        query_change(step, directory, WORDS("fetch", "--no-recurse-submodules", "origin"), NULL);
    if (has_files && !history_keep_head(step, directory, error))
        return false;
    const char *how = pin->sha ? "--detach" : "--guess";
    const char *revision = pin->sha ? pin->sha : pin->branch;
    Words checkout = WORDS("checkout", "-q", "--no-overwrite-ignore", "--no-recurse-submodules",
                           how, revision, "--");
    return query_change(step, directory, checkout, error);
}

static const Pin *pin_at(Chipyard *cy, const char *directory)
{
    const GPtrArray *pins = pins_read(cy, NULL);
    FOR_EACH (const Pin, pin, pins)
        if (streq(pin_directory(cy, pin), directory))
            return pin;
    return NULL;
}

/* Whether a submodule that is not cloned yet has to be. */
static bool is_needed(Chipyard *cy, const char *parent, const char *directory)
{
    if (pin_at(cy, directory))
        return true;
    bool is_nested = parent != cy->root;
    FOR_EACH_WORD (path, needed_paths)
        if (is_nested && path_below(chipyard_short_path(cy, directory), path))
            return true;
    return false;
}

static bool update_submodules(Step *step, const char *parent, GError **error);

/* Moves a submodule to its pinned commit, or else to the one that its parent records. */
static bool update_submodule(Step *step, const char *parent, const char *path,
                             const char *recorded_commit, GError **error)
{
    Chipyard *cy = step->data;
    const char *directory = chipyard_text(cy, "%s/%s", parent, path);
    const Pin *pin = pin_at(cy, directory);
    bool is_pinned = pin && pin->sha;
    bool is_cloned = repo_is_work_tree(directory);
    if (!is_cloned && !is_needed(cy, parent, directory))
        return true;
    step_progress(step, "%s", chipyard_short_path(cy, directory));

    /* --checkout overrides the update=none that Chipyard's setup leaves. */
    Words clone = WORDS("submodule", "update", "--init", "--checkout", "--", path);
    g_autoptr(GError) cause = NULL;
    bool clone_failed = !is_cloned && !query_change(step, parent, clone, &cause);

    /* A pin needs only the clone, so it does not matter if the recorded commit cannot be had. */
    if (clone_failed && !(is_pinned && repo_is_work_tree(directory)))
        return fail_with(error, &cause);

    const Pin recorded = {.name = path, .sha = recorded_commit};
    bool has_files = !clone_failed && repo_is_checked_out(directory);
    return move_to_pin(step, directory, is_pinned ? pin : &recorded, has_files, error) &&
           update_submodules(step, directory, error);
}

static bool update_submodules(Step *step, const char *parent, GError **error)
{
    g_autoptr(Json) links = repo_gitlinks(parent, error);
    if (!links)
        return false;
    if (json_object_size(links) == 0)
        return true;
    if (!query_change(step, parent, WORDS("submodule", "--quiet", "sync"), error))
        return false;
    const char *path = NULL;
    Json *commit = NULL;
    json_object_foreach (links, path, commit)
        if (!update_submodule(step, parent, path, json_string_value(commit), error))
            return false;
    return true;
}

static bool require_no_changes(const Chipyard *cy, GError **error)
{
    g_autoptr(List) trees = repo_work_trees(cy->root);
    g_autoptr(Json) changes = repo_changes(cy->ws, list_words(trees), NULL, error);
    if (!changes)
        return false;
    void *first = json_object_iter(changes);
    if (!first)
        return true;
    const Json *paths = json_object_iter_value(first);
    bool has_others = json_object_size(changes) > 1 || json_array_size(paths) > 1;
    return fail(error, EBUSY,
                "%s/%s has uncommitted changes%s; commit or stash them. Nothing was moved",
                json_object_iter_key(first), json_string_value(json_array_get(paths, 0)),
                has_others ? ", as have others" : "");
}

static bool check_out(Step *step, GError **error)
{
    Chipyard *cy = step->data;
    const GPtrArray *pins = pins_read(cy, NULL);
    const Pin *own_pin = pins->pdata[0];
    if (!chipyard_lock(step, cy, LOCK_WHOLE, error) || !require_no_changes(cy, error) ||
        !move_to_pin(step, cy->root, own_pin, true, error) ||
        !update_submodules(step, cy->root, error))
        return false;
    FOR_EACH (const Pin, pin, pins) {
        RepoHead head;
        if (!pin_check(cy, pin, &head, error)) {
            g_prefix_error(error, "Chipyard records no such submodule at this commit: ");
            return false;
        }
        step_log(step, "ok %s %s", chipyard_short_path(cy, pin_directory(cy, pin)), head.commit);
    }
    return true;
}

static void print_commands(Plan *plan, Chipyard *cy, const GPtrArray *pins)
{
    FOR_EACH (const Pin, pin, pins) {
        if (!pin->sha)
            continue;
        Words command =
            WORDS("git", "-C", pin_directory(cy, pin), "checkout", "--detach", pin->sha);
        plan_command(plan, "checkout", command);
    }
}

bool plan_checkout(Plan *plan, const Args *args, GError **error)
{
    Chipyard *cy = chipyard_for_plan(plan, error);
    if (!cy)
        return false;
    const GPtrArray *pins = pins_read(cy, error);
    if (!pins)
        return false;
    if (!cy->root) {
        plan_note(plan, "%s is a board, which needs no Chipyard", cy->name);
        return true;
    }
    RepoHead head;
    if (!repo_head(cy->root, &head, error))
        return false;
    if (plan->mode == PLAN_DRY_RUN)
        print_commands(plan, cy, pins);
    chipyard_hold(plan, cy, LOCK_WHOLE);
    plan_call(plan, "checkout", check_out, cy);
    return true;
}
