#include "core/git/repo.h"

#include "core/base/files.h"
#include "core/base/module.h"
#include "core/git/git.h"

#define BRANCH "ref: refs/heads/"
#define LINK "gitdir: "
#define SHORTEST_PIN 7

char *repo_git_directory(const char *directory)
{
    g_autofree char *dot_git = path_join(directory, ".git");
    g_autofree char *link = file_read_value(dot_git);
    /* Its `..` start from where the directory really is. */
    g_autofree char *real = link && g_str_has_prefix(link, LINK) ? realpath(directory, NULL) : NULL;
    g_autofree char *found =
        real ? g_canonicalize_filename(link + strlen(LINK), real) : g_steal_pointer(&dot_git);
    g_autofree char *head = path_join(found, "HEAD");
    return file_exists(head) ? g_steal_pointer(&found) : NULL;
}

char *repo_common_directory(const char *directory)
{
    g_autofree char *own = repo_git_directory(directory);
    g_autofree char *pointer = own ? path_join(own, "commondir") : NULL;
    g_autofree char *common = pointer ? file_read_value(pointer) : NULL;
    return common ? g_canonicalize_filename(common, own) : g_steal_pointer(&own);
}

bool repo_is_work_tree(const char *directory)
{
    g_autofree char *found = repo_git_directory(directory);
    return found != NULL;
}

bool repo_is_checked_out(const char *directory)
{
    g_autofree char *found = repo_git_directory(directory);
    g_autofree char *index = found ? path_join(found, "index") : NULL;
    return index && file_exists(index);
}

static char *require_git_directory(const char *directory, GError **error)
{
    char *found = repo_git_directory(directory);
    if (!found)
        fail(error, ENOENT, "%s is not a git checkout; if it is a submodule, initialise it",
             directory);
    return found;
}

static bool take_commit(const char *text, RepoHead *head)
{
    size_t digits = text ? strspn(text, "0123456789abcdef") : 0;
    return (digits == 40 || digits == 64) && !text[digits] &&
           g_strlcpy(head->commit, text, sizeof head->commit);
}

/* A detached HEAD and a loose ref are one-line files, which take microseconds to read. Loading
 * libgit2 takes 9 ms, so that is left for the rest: packed refs, linked work trees and damage. */
bool repo_head(const char *directory, RepoHead *head, GError **error)
{
    *head = (RepoHead){0};
    g_autofree char *git_directory = require_git_directory(directory, error);
    if (!git_directory)
        return false;
    g_autofree char *path = path_join(git_directory, "HEAD");
    g_autofree char *text = file_read_value(path);
    if (text && g_str_has_prefix(text, BRANCH)) {
        g_strlcpy(head->branch, text + strlen(BRANCH), sizeof head->branch);
        g_autofree char *ref = path_join(git_directory, "refs/heads", head->branch);
        g_free(text);
        text = file_read_value(ref);
    }
    if (take_commit(text, head))
        return true;
    const GitModule *git = module_load("git", error);
    return git && git->resolve_head(git_directory, head, error);
}

Json *repo_gitlinks(const char *directory, GError **error)
{
    g_autofree char *git_directory = require_git_directory(directory, error);
    g_autofree char *gitmodules = path_join(directory, ".gitmodules");
    if (git_directory && !file_exists(gitmodules))
        return json_object();
    const GitModule *git = git_directory ? module_load("git", error) : NULL;
    return git ? git->gitlinks(git_directory, gitmodules, error) : NULL;
}

List *repo_work_trees(const char *directory)
{
    g_autoptr(Json) links = repo_gitlinks(directory, NULL);
    List *trees = list_of(WORDS(repo_is_checked_out(directory) ? directory : NULL));
    const char *path = NULL;
    Json *commit = NULL;
    json_object_foreach (links, path, commit) {
        g_autofree char *below = path_join(directory, path);
        g_ptr_array_extend_and_steal(trees, repo_work_trees(below));
    }
    return trees;
}

bool repo_commit_matches(const char *commit, const char *pin)
{
    return commit && pin && strlen(pin) >= SHORTEST_PIN &&
           g_ascii_strncasecmp(commit, pin, strlen(pin)) == 0;
}
