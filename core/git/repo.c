#include "core/git/repo.h"

#include "core/base/files.h"
#include "core/base/module.h"
#include "core/git/module.h"

#define BRANCH "ref: refs/heads/"
#define LINK "gitdir: "
#define SHORTEST_PIN 7

/* `.git` is that directory, or else a file that names it. */
static char *follow_dot_git(const char *directory)
{
    g_autofree char *dot_git = path_join(directory, ".git");
    g_autofree char *link = file_read_value(dot_git);
    if (!link || !g_str_has_prefix(link, LINK))
        return g_steal_pointer(&dot_git);
    g_autofree char *real = realpath(directory, NULL); /* from which the link's `..` start */
    return real ? g_canonicalize_filename(link + strlen(LINK), real) : g_steal_pointer(&dot_git);
}

char *repo_git_directory(const char *directory)
{
    g_autofree char *found = follow_dot_git(directory);
    g_autofree char *head = path_join(found, "HEAD");
    return file_exists(head) ? g_steal_pointer(&found) : NULL;
}

char *repo_common_directory(const char *directory)
{
    g_autofree char *own = repo_git_directory(directory);
    if (!own)
        return NULL;
    g_autofree char *pointer = path_join(own, "commondir");
    g_autofree char *common = file_read_value(pointer);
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
    if (!found)
        return false;
    g_autofree char *index = path_join(found, "index");
    return file_exists(index);
}

static char *require_git_directory(const char *directory, GError **error)
{
    char *found = repo_git_directory(directory);
    if (!found)
        fail(error, ENOENT, "%s is not a git checkout; if it is a submodule, initialise it",
             directory);
    return found;
}

/* git names a commit by SHA-1 or by SHA-256. */
static bool is_commit_id(const char *text)
{
    size_t digits = strspn(text, "0123456789abcdef");
    return (digits == 40 || digits == 64) && !text[digits];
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
    if (text && is_commit_id(text)) {
        g_strlcpy(head->commit, text, sizeof head->commit);
        return true;
    }
    const GitModule *git = module_load("git", error);
    return git && git->resolve_head(git_directory, head, error);
}

Json *repo_gitlinks(const char *directory, GError **error)
{
    g_autofree char *git_directory = require_git_directory(directory, error);
    if (!git_directory)
        return NULL;
    g_autofree char *gitmodules = path_join(directory, ".gitmodules");
    if (!file_exists(gitmodules))
        return json_object();
    const GitModule *git = module_load("git", error);
    return git ? git->gitlinks(git_directory, gitmodules, error) : NULL;
}

List *repo_work_trees(const char *directory)
{
    g_autoptr(Json) links = repo_gitlinks(directory, NULL);
    List *trees = list_new();
    if (repo_is_checked_out(directory))
        list_add(trees, directory);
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
