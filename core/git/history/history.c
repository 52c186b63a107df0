#include "core/git/history/history.h"

#include "core/base/module.h"
#include "core/git/repo.h"

#define NAME_LENGTH 57 /* of a patch file without its extension, as git cuts it */

/* The commits whose parents a shallow clone lacks, a line each; NULL if it is not one. */
static GString *cut_commits(const char *directory)
{
    g_autofree char *own = repo_git_directory(directory);
    g_autofree char *pointer = own ? path_join(own, "commondir") : NULL;
    g_autofree char *common = pointer ? file_read_value(pointer) : NULL;
    g_autofree char *shared = own ? g_canonicalize_filename(common ? common : ".", own) : NULL;
    g_autofree char *path = shared ? path_join(shared, "shallow") : NULL;
    return path ? file_read(path, G_MAXINT, NULL) : NULL;
}

bool history_is_shallow(const char *directory)
{
    g_autoptr(GString) cuts = cut_commits(directory);
    return cuts && cuts->len;
}

/* Whether git can read the tip, but finds no base. */
static bool lacks_base(const Workspace *ws, const char *directory, const char *base,
                       const char *tip)
{
    g_autofree char *base_commit = g_strconcat(base, "^{commit}", NULL);
    g_autofree char *tip_commit = g_strconcat(tip, "^{commit}", NULL);
    g_autofree char *has_base =
        query_run(ws, directory, WORDS("cat-file", "-e", base_commit), NULL);
    g_autofree char *has_tip = query_run(ws, directory, WORDS("cat-file", "-e", tip_commit), NULL);
    return has_tip && !has_base;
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
        return lacks_base(ws, directory, base, tip) || fail_with(error, &cause);
    }
    g_autofree char *roots = shallow ? query_finish(find_roots, 0, error) : g_strdup("");
    char *second = NULL;
    divergence->state = streq(roots, "") ? HISTORY_WHOLE : HISTORY_TOO_SHALLOW;
    divergence->only_in_base = g_ascii_strtoll(counts, &second, 10);
    divergence->only_in_tip = g_ascii_strtoll(second, NULL, 10);
    return roots != NULL;
}

/* format-patch would take another commit for a merge, and all the files for one at a cut. */
static bool check_exportable(const char *directory, const char *commit, const char *parents,
                             GError **error)
{
    g_autoptr(GString) cuts = cut_commits(directory);
    if (cuts && strstr(cuts->str, commit))
        return fail(error, ENODATA,
                    "the history is too shallow to show what %.10s changed; run `git -C %s fetch "
                    "--deepen=1`",
                    commit, directory);
    return !strchr(parents, ' ') ||
           fail(error, EINVAL, "%.10s is a merge, which no patch can hold; name a commit in it",
                commit);
}

static char *format_patch(const Workspace *ws, const char *directory, const char *commit,
                          GError **error)
{
    const PatchModule *module = module_load("patch", error);
    g_autofree char *git_directory = repo_git_directory(directory);
    char *patch = module ? module->format(git_directory, commit) : NULL;
    if (patch || !module)
        return patch;
    g_autofree char *printed =
        query_run(ws, directory,
                  WORDS("format-patch", "-1", "--stdout", "--no-cover-letter", "--src-prefix=a/",
                        "--dst-prefix=b/", commit),
                  error);
    return printed ? g_strconcat(printed, "\n", NULL) : NULL;
}

char *history_export(const Workspace *ws, const char *directory, const char *revision,
                     const char *to, GError **error)
{
    g_autofree char *peeled = g_strconcat(revision, "^{commit}", NULL);
    g_autofree char *commit =
        query_run(ws, directory, WORDS("rev-parse", "--verify", peeled), NULL);
    if (!commit) {
        fail(error, ENOENT, "%s has no commit %s; `merlinfs patches log` lists them",
             workspace_short_path(ws, directory), revision);
        return NULL;
    }
    g_autofree char *about =
        query_run(ws, directory, WORDS("rev-list", "-1", "--format=%f%n%P%n", commit, "--"), error);
    g_auto(GStrv) lines = about ? g_strsplit(about, "\n", -1) : NULL;
    if (!lines || !check_exportable(directory, commit, lines[2], error))
        return NULL;
    g_autofree char *patch = format_patch(ws, directory, commit, error);
    if (patch && !strstr(patch, "\ndiff --git ")) {
        fail(error, EINVAL, "%.10s changes no file, so it makes no patch", commit);
        return NULL;
    }
    g_autofree char *path = g_strdup_printf("%s/0001-%.*s.patch", to, NAME_LENGTH - 5, lines[1]);
    return patch && file_replace(path, patch, 0666, error) ? g_steal_pointer(&path) : NULL;
}
