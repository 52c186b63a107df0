#include "core/git/history.h"

#include "core/base/module.h"
#include "core/git/module.h"
#include "core/plan/step.h"

#define TITLE_LENGTH 52 /* in the name of a patch, as git cuts it */
#define FIRST_DEEPENING 64
#define DEEPENING_FACTOR 8
#define LAST_DEEPENING 4096

/* The commits whose parents a shallow clone lacks, a line each; NULL if it is not one. */
static GString *cut_commits(const char *directory)
{
    g_autofree char *shared = repo_common_directory(directory);
    if (!shared)
        return NULL;
    g_autofree char *path = path_join(shared, "shallow");
    return file_read(path, G_MAXINT, NULL);
}

static bool is_cut_at(const char *directory, const char *commit)
{
    g_autoptr(GString) cuts = cut_commits(directory);
    return cuts && strstr(cuts->str, commit);
}

bool history_is_shallow(const char *directory)
{
    g_autoptr(GString) cuts = cut_commits(directory);
    return cuts && cuts->len;
}

bool history_has(const Workspace *ws, const char *directory, const char *commit)
{
    g_autofree char *peeled = g_strconcat(commit, "^{commit}", NULL);
    g_autofree char *found = query_ask(ws, directory, WORDS("cat-file", "-e", peeled), NULL);
    return found != NULL;
}

bool history_compare(const Workspace *ws, const char *directory, const char *base, const char *tip,
                     Divergence *divergence, GError **error)
{
    bool shallow = history_is_shallow(directory);
    g_autofree char *range = g_strconcat(base, "...", tip, NULL);
    /* git takes a commit whose parents are cut off for a root, and miscounts any range with one. */
    g_autoptr(Query) find_roots = NULL;
    if (shallow)
        find_roots = query_start(ws, directory, WORDS("rev-list", "--max-parents=0", range, "--"));

    g_autoptr(GError) cause = NULL;
    g_autofree char *counts =
        query_ask(ws, directory, WORDS("rev-list", "--left-right", "--count", range, "--"), &cause);
    if (!counts) {
        *divergence = (Divergence){.state = shallow ? HISTORY_TOO_SHALLOW : HISTORY_LACKS_BASE};
        bool lacks_only_base = history_has(ws, directory, tip) && !history_has(ws, directory, base);
        return lacks_only_base || fail_with(error, &cause);
    }
    char *second = NULL;
    divergence->only_in_base = g_ascii_strtoll(counts, &second, 10);
    divergence->only_in_tip = g_ascii_strtoll(second, NULL, 10);
    divergence->state = HISTORY_WHOLE;
    if (!shallow)
        return true;

    g_autofree char *roots = query_finish(find_roots, 0, error);
    if (!streq(roots, ""))
        divergence->state = HISTORY_TOO_SHALLOW;
    return roots != NULL;
}

static bool fetch_history(Step *step, const char *directory, const char *depth, const char *commit,
                          GError **error)
{
    return query_change(
        step, directory,
        WORDS("fetch", "--no-tags", "--no-recurse-submodules", depth, "origin", commit), error);
}

/* HEAD's commit is named, since it may be on no branch. A server that lacks it is then asked for
 * its branches instead. */
static bool fetch_below(Step *step, const char *directory, const char *depth, const char *head,
                        GError **error)
{
    if (fetch_history(step, directory, depth, head, NULL))
        return true;
    return step_check_stop(error) && fetch_history(step, directory, depth, NULL, error);
}

/* git can fetch back to a ref but not to a commit, so this deepens in growing steps. */
bool history_deepen(Step *step, const char *directory, const char *base, GError **error)
{
    RepoHead head;
    if (!repo_head(directory, &head, error))
        return false;
    for (int more = FIRST_DEEPENING; history_is_shallow(directory); more *= DEEPENING_FACTOR) {
        Divergence divergence;
        if (!history_compare(step->plan->ws, directory, base, "HEAD", &divergence, error))
            return false;
        if (divergence.state != HISTORY_TOO_SHALLOW)
            break;
        if (more > LAST_DEEPENING)
            return fetch_below(step, directory, "--unshallow", head.commit, error);
        const char *depth = plan_string(step->plan, "--deepen=%d", more);
        if (!fetch_below(step, directory, depth, head.commit, error))
            return false;
    }
    return true;
}

bool history_keep_head(Step *step, const char *directory, GError **error)
{
    RepoHead head;
    if (!repo_head(directory, &head, error))
        return false;
    bool came_from_a_server = is_cut_at(directory, head.commit);
    if (came_from_a_server || *head.branch)
        return true;
    /* refs/stash does not count, since it holds a commit only until it is popped. */
    g_autofree char *holder =
        query_ask(step->plan->ws, directory,
                  WORDS("for-each-ref", "--count=1", "--contains", "HEAD", "refs/heads",
                        "refs/tags", "refs/remotes", "refs/merlinfs"),
                  error);
    if (!holder)
        return false;
    if (*holder)
        return true;
    const char *branch = plan_string(step->plan, "merlinfs/kept-%.10s", head.commit);
    step_log(step, "# no branch has the commit that %s leaves; keeping it as %s", directory,
             branch);
    return query_change(step, directory, WORDS("branch", branch), error);
}

/* For a merge, format-patch would take another commit; for one at a cut, all the files. */
static bool check_exportable(const Workspace *ws, const char *directory, const char *commit,
                             GError **error)
{
    if (is_cut_at(directory, commit))
        return fail(error, ENODATA,
                    "the history is too shallow to show what %.10s changed; run `git -C %s fetch "
                    "--deepen=1`",
                    commit, workspace_short_path(ws, directory));
    g_autofree char *changes = query_ask(
        ws, directory, WORDS("diff-tree", "--root", "--no-commit-id", commit, "--"), error);
    if (!changes)
        return false;
    if (!*changes)
        return fail(
            error, EINVAL,
            "%.10s is a merge or changes no file, so it makes no patch; name another commit",
            commit);
    return true;
}

static char *export_with_git(Step *step, const char *directory, const char *commit, const char *to,
                             GError **error)
{
    g_autoptr(List) env = query_confinement(directory);
    g_autoptr(GString) path = g_string_new(NULL);
    Words argv = WORDS("git", "-C", directory, "format-patch", "-1", commit, "-o", to,
                       "--no-cover-letter", "--src-prefix=a/", "--dst-prefix=b/");
    if (!step_spawn(step, &(Spawn){.argv = argv, .env = list_words(env), .out = path}, error))
        return NULL;
    return g_strdup(g_strchomp(path->str));
}

char *history_export(Step *step, const char *directory, const char *revision, const char *to,
                     GError **error)
{
    const Workspace *ws = step->plan->ws;
    g_autofree char *peeled = g_strconcat(revision, "^{commit}", NULL);
    g_autofree char *commit_and_title = query_ask(
        ws, directory,
        WORDS("rev-list", "-1", "--no-commit-header", "--format=%H %f", peeled, "--"), error);
    if (!commit_and_title) {
        g_prefix_error(error, "cannot find the commit %s: ", revision);
        return NULL;
    }
    char *title = commit_and_title;
    const char *commit = strsep(&title, " ");
    if (!check_exportable(ws, directory, commit, error))
        return NULL;
    const GitModule *git = module_load("git", error);
    if (!git)
        return NULL;
    g_autofree char *git_directory = repo_git_directory(directory);
    g_autofree char *patch = git->format_patch(git_directory, commit);
    if (!patch)
        return export_with_git(step, directory, commit, to, error);
    g_autofree char *path = g_strdup_printf("%s/0001-%.*s.patch", to, TITLE_LENGTH, title);
    return file_replace(path, patch, 0666, error) ? g_steal_pointer(&path) : NULL;
}
