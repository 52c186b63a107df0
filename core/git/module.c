/* Reading HEAD and its submodules with libgit2. */
#include "core/git/module.h"

#include <git2.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(git_repository, git_repository_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(git_object, git_object_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(git_config, git_config_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(git_config_iterator, git_config_iterator_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(git_tree_entry, git_tree_entry_free)

__attribute__((constructor)) static void start(void)
{
    git_libgit2_init();
}

static bool fail_git(const char *path, GError **error)
{
    return fail(error, EIO, "cannot read %s: %s; see what `git status` says there", path,
                git_error_last() ? git_error_last()->message : "it is damaged");
}

/* Repositories are opened as bare: libgit2 then takes sparse checkouts and other users' too. */
static bool resolve_head(const char *git_directory, RepoHead *head, GError **error)
{
    g_autoptr(git_repository) repository = NULL;
    git_oid id;
    if (git_repository_open_bare(&repository, git_directory) != 0 ||
        git_reference_name_to_id(&id, repository, "HEAD") != 0)
        return fail_git(git_directory, error);
    git_oid_tostr(head->commit, sizeof head->commit, &id);
    return true;
}

static void add_gitlink(Json *links, const git_tree *tree, const char *path)
{
    g_autoptr(git_tree_entry) entry = NULL;
    if (path && git_tree_entry_bypath(&entry, tree, path) == 0 &&
        git_tree_entry_filemode(entry) == GIT_FILEMODE_COMMIT)
        json_set_text(links, path, git_oid_tostr_s(git_tree_entry_id(entry)));
}

/* Looks up the paths in .gitmodules, since walking a large tree for gitlinks takes long. */
static Json *gitlinks(const char *git_directory, const char *gitmodules, GError **error)
{
    g_autoptr(git_repository) repository = NULL;
    g_autoptr(git_object) tree = NULL;
    g_autoptr(git_config) config = NULL;
    g_autoptr(git_config_iterator) paths = NULL;
    if (git_repository_open_bare(&repository, git_directory) != 0 ||
        git_revparse_single(&tree, repository, "HEAD^{tree}") != 0 ||
        git_config_open_ondisk(&config, gitmodules) != 0 ||
        git_config_iterator_new(&paths, config) != 0) {
        fail_git(git_directory, error);
        return NULL;
    }
    Json *links = json_object();
    for (git_config_entry *entry = NULL; git_config_next(&entry, paths) == 0;)
        if (g_pattern_match_simple("submodule.*.path", entry->name)) /* libgit2's glob leaks */
            add_gitlink(links, (const git_tree *)tree, entry->value);
    return links;
}

const GitModule git_module = {
    .resolve_head = resolve_head, .gitlinks = gitlinks, .format_patch = format_patch};
