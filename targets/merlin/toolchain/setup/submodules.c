/* `setup submodules`: Merlin's git commands, and around them what keeps IREE's history usable. */
#include "core/git/history.h"
#include "core/git/repo.h"
#include "core/plan/step.h"
#include "targets/merlin/toolchain/patches/manifest.h"
#include "targets/merlin/toolchain/prerequisites.h"
#include "targets/merlin/toolchain/setup/setup.h"

static const struct {
    const char *profile;
    Words paths; /* besides IREE */
} extras[] = {
    {"npu", WORDS("third_party/npu_model")},
    {"smolvla",
     WORDS("third_party/Understanding-PI0", "third_party/iree-turbine", "third_party/torch-mlir")},
};

static List *add_git(Plan *plan, const char *stage, Words words)
{
    Step *step = plan_command(plan, stage, WORDS("git", "-C", plan->ws->root, "submodule"));
    step->flags = STEP_PASSES_STATUS;
    step->env = query_confinement(plan->ws->root);
    if (arg_flag(plan->args, "offline")) /* --no-fetch alone would still clone */
        list_add(step->env, "GIT_ALLOW_PROTOCOL=none");
    list_add_all(step->argv, words);
    return step->argv;
}

/* Without paths, it updates all of them. */
static void add_update(Plan *plan, Words paths, bool recursive)
{
    const Args *args = plan->args;
    const char *stage = plan_string(plan, "update %s", paths ? paths[0] : "all");
    List *argv =
        add_git(plan, stage, WORDS("update", "--init", "--jobs", arg_text(args, "submodule-jobs")));
    if (recursive)
        list_add(argv, "--recursive");
    if (arg_int(args, "submodule-depth") > 0)
        list_add_all(argv, WORDS("--depth", arg_text(args, "submodule-depth")));
    if (arg_flag(args, "offline"))
        list_add(argv, "--no-fetch");
    if (paths) {
        list_add(argv, "--");
        list_add_all(argv, paths);
    }
}

/* git clones all submodules before it checks any out. If it is stopped in between, it later takes
 * those that happen to be at the right commit for done, and leaves them empty. */
static bool finish_clones(Step *step, const char *parent, GError **error)
{
    g_autoptr(Json) links = repo_gitlinks(parent, NULL);
    const char *path = NULL;
    Json *commit = NULL;
    json_object_foreach (links, path, commit) {
        g_autofree char *directory = path_join(parent, path);
        RepoHead head;
        bool is_empty = repo_head(directory, &head, NULL) && !repo_is_checked_out(directory);
        if (is_empty && !query_change(step, directory, WORDS("checkout", "-q", "--detach"), error))
            return false;
        if (!finish_clones(step, directory, error))
            return false;
    }
    return true;
}

/* People commit in IREE and its LLVM on the detached HEAD that the last update left. A submodule
 * that is where its parent records it stays there, unless the parent moves. */
static bool keep_commits(Step *step, const char *parent, const char *path, bool parent_moves,
                         GError **error)
{
    g_autofree char *directory = path_join(parent, path);
    RepoHead head;
    if (!repo_head(directory, &head, NULL))
        return true;
    g_autoptr(Json) links = repo_gitlinks(parent, NULL);
    if (!links)
        return true;
    g_autoptr(Json) nested = repo_gitlinks(directory, NULL);
    bool moves = parent_moves || !streq(json_get_text(links, path), head.commit);
    if (moves && !history_keep_head(step, directory, error))
        return false;
    const char *below = NULL;
    Json *commit = NULL;
    json_object_foreach (nested, below, commit)
        if (!keep_commits(step, directory, below, moves, error))
            return false;
    return true;
}

static bool prepare(Step *step, GError **error)
{
    const char *root = step->plan->ws->root;
    return keep_commits(step, root, IREE_SOURCE, false, error) && finish_clones(step, root, error);
}

/* One commit is enough to build, so only `patches` minds if this fails, and it says so. */
static bool reach_base(Step *step, GError **error)
{
    g_autoptr(Manifest) manifest = manifest_load(step->plan->ws, NULL);
    g_autoptr(GError) cause = NULL;
    if (manifest && !history_deepen(step, manifest->source, manifest->base, &cause))
        step_log(step, "# warning: the history does not reach " BASE_KEY ": %s", cause->message);
    return step_check_stop(error);
}

static void add_updates(Plan *plan, const Args *args)
{
    const char *profile = arg_text(args, "submodules-profile");
    if (arg_flag(args, "submodule-sync"))
        add_git(plan, "sync", WORDS("sync", "--recursive"));
    add_update(plan, streq(profile, "full") ? NULL : WORDS(IREE_SOURCE), true);
    if (!arg_given(args, "submodule-depth") && !arg_flag(args, "offline"))
        plan_call(plan, "deepen " IREE_SOURCE, reach_base, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(extras); i++)
        if (streq(extras[i].profile, profile))
            add_update(plan, extras[i].paths, false);
    if (arg_given(args, "submodule-path"))
        add_update(plan, arg_words(args, "submodule-path"),
                   arg_flag(args, "submodule-paths-recursive"));
}

bool setup_plan_submodules(Plan *plan, const Args *args, GError **error)
{
    if (arg_int(args, "submodule-jobs") < 0)
        return fail_syntax(error, "--submodule-jobs cannot be negative");
    g_autoptr(GError) missing = NULL;
    g_free(require_program(plan->ws, "git", &missing));
    if (!plan_tolerate(plan, &missing, error))
        return false;
    RepoHead head;
    if (plan->mode == PLAN_JOB && repo_head(plan->ws->root, &head, NULL))
        plan_note(plan, "the submodules of %s at %.10s", *head.branch ? head.branch : "HEAD",
                  head.commit);
    if (arg_flag(args, "offline"))
        plan_note(plan, "offline: git refuses to clone a submodule that is not here yet");
    plan_hold_directory(plan, NEED_ALL, IREE_SOURCE);
    plan_call(plan, "prepare", prepare, NULL);
    add_updates(plan, args);
    return true;
}
