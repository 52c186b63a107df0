#include "core/git/history/history.h"

#include "core/base/module.h"
#include "core/git/repo.h"
#include "core/plan/step.h"

#define TITLE_LENGTH 52 /* in the name of a patch, as git cuts it */
#define FIRST_DEEPENING 64
#define DEEPENING_FACTOR 8
#define LAST_DEEPENING 4096

/* The commits whose parents a shallow clone lacks, a line each; NULL if it is not one. */
static GString *cut_commits(const char *directory)
{
    g_autofree char *shared = repo_common_directory(directory);
    g_autofree char *path = shared ? path_join(shared, "shallow") : NULL;
    return path ? file_read(path, G_MAXINT, NULL) : NULL;
}

bool history_is_shallow(const char *directory)
{
    g_autoptr(GString) cuts = cut_commits(directory);
    return cuts && cuts->len;
}

bool history_has(const Workspace *ws, const char *directory, const char *commit)
{
    g_autofree char *peeled = g_strconcat(commit, "^{commit}", NULL);
    g_autofree char *found = query_run(ws, directory, WORDS("cat-file", "-e", peeled), NULL);
    return found != NULL;
}

/* git takes a commit whose parents are cut off for a root, and so miscounts any range with one. */
bool history_compare(const Workspace *ws, const char *directory, const char *base, const char *tip,
                     Divergence *divergence, GError **error)
{
    bool shallow = history_is_shallow(directory);
    g_autofree char *range = g_strconcat(base, "...", tip, NULL);
    g_autoptr(Query) find_roots =
        shallow ? query_start(ws, directory, WORDS("rev-list", "--max-parents=0", range, "--"))
                : NULL;
    g_autoptr(GError) cause = NULL;
    g_autofree char *counts =
        query_run(ws, directory, WORDS("rev-list", "--left-right", "--count", range, "--"), &cause);
    if (!counts) {
        *divergence = (Divergence){shallow ? HISTORY_TOO_SHALLOW : HISTORY_LACKS_BASE};
        return (history_has(ws, directory, tip) && !history_has(ws, directory, base)) ||
               fail_with(error, &cause);
    }
    g_autofree char *roots = shallow ? query_finish(find_roots, 0, error) : g_strdup("");
    char *second = NULL;
    divergence->state = streq(roots, "") ? HISTORY_WHOLE : HISTORY_TOO_SHALLOW;
    divergence->only_in_base = g_ascii_strtoll(counts, &second, 10);
    divergence->only_in_tip = g_ascii_strtoll(second, NULL, 10);
    return roots != NULL;
}

static bool fetch_history(Step *step, const char *directory, const char *depth, const char *commit,
                          GError **error)
{
    return query_change(
        step, directory,
        WORDS("fetch", "--no-tags", "--no-recurse-submodules", depth, "origin", commit), error);
}

/* git can fetch back to a ref, but not to a commit. HEAD is named, since it may be on no branch;
 * a server that lacks it gives its branches instead. */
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
        const char *depth =
            more > LAST_DEEPENING ? "--unshallow" : plan_string(step->plan, "--deepen=%d", more);
        if (!fetch_history(step, directory, depth, head.commit, NULL) &&
            !(step_check_stop(error) && fetch_history(step, directory, depth, NULL, error)))
            return false;
        if (more > LAST_DEEPENING)
            break;
    }
    return true;
}

/* A stash has them too, but only until it is popped. */
bool history_keep_head(Step *step, const char *directory, GError **error)
{
    RepoHead head;
    if (!repo_head(directory, &head, error))
        return false;
    g_autoptr(GString) cuts = cut_commits(directory);
    if (cuts && strstr(cuts->str, head.commit)) /* so it came from a server */
        return true;
    g_autofree char *holder =
        *head.branch ? g_strdup(head.branch)
                     : query_run(step->plan->ws, directory,
                                 WORDS("for-each-ref", "--count=1", "--contains", "HEAD",
                                       "refs/heads", "refs/tags", "refs/remotes", "refs/merlinfs"),
                                 error);
    if (!holder || *holder)
        return holder != NULL;
    const char *branch = plan_string(step->plan, "merlinfs/kept-%.10s", head.commit);
    step_log(step, "# no branch has the commit that %s leaves; keeping it as %s", directory,
             branch);
    return query_change(step, directory, WORDS("branch", branch), error);
}

/* format-patch would take another commit for a merge, and all the files for one at a cut. */
static bool check_exportable(const Workspace *ws, const char *directory, const char *commit,
                             GError **error)
{
    g_autoptr(GString) cuts = cut_commits(directory);
    if (cuts && strstr(cuts->str, commit))
        return fail(error, ENODATA,
                    "the history is too shallow to show what %.10s changed; run `git -C %s fetch "
                    "--deepen=1`",
                    commit, workspace_short_path(ws, directory));
    g_autofree char *changes = query_run(
        ws, directory, WORDS("diff-tree", "--root", "--no-commit-id", commit, "--"), error);
    return changes && (*changes || fail(error, EINVAL,
                                        "%.10s is a merge or changes no file, so it makes no "
                                        "patch; name another commit",
                                        commit));
}

static char *export_with_git(Step *step, const char *directory, const char *commit, const char *to,
                             GError **error)
{
    g_autoptr(List) env = query_confinement(directory);
    g_autoptr(GString) path = g_string_new(NULL);
    Words argv = WORDS("git", "-C", directory, "format-patch", "-1", commit, "-o", to,
                       "--no-cover-letter", "--src-prefix=a/", "--dst-prefix=b/");
    return step_spawn(step, &(Spawn){argv, .env = list_words(env), .out = path}, error)
               ? g_strdup(g_strchomp(path->str))
               : NULL;
}

char *history_export(Step *step, const char *directory, const char *revision, const char *to,
                     GError **error)
{
    const Workspace *ws = step->plan->ws;
    g_autofree char *peeled = g_strconcat(revision, "^{commit}", NULL);
    g_autofree char *commit = query_run(
        ws, directory,
        WORDS("rev-list", "-1", "--no-commit-header", "--format=%H %f", peeled, "--"), error);
    if (!commit) {
        g_prefix_error(error, "cannot find the commit %s: ", revision);
        return NULL;
    }
    char *title = commit;
    strsep(&title, " ");
    const PatchModule *module =
        check_exportable(ws, directory, commit, error) ? module_load("patch", error) : NULL;
    if (!module)
        return NULL;
    g_autofree char *git_directory = repo_git_directory(directory);
    g_autofree char *patch = module->format(git_directory, commit);
    if (!patch)
        return export_with_git(step, directory, commit, to, error);
    g_autofree char *path = g_strdup_printf("%s/0001-%.*s.patch", to, TITLE_LENGTH, title);
    return file_replace(path, patch, 0666, error) ? g_steal_pointer(&path) : NULL;
}
