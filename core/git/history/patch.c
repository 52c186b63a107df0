/* The module that makes a commit into an email, on libgit2. */
#include "core/git/history/history.h"

#include <git2.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(git_repository, git_repository_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(git_commit, git_commit_free)
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(git_buf, git_buf_dispose)

static char *format(const char *git_directory, const char *name)
{
    g_autoptr(git_repository) repository = NULL;
    g_autoptr(git_commit) commit = NULL;
    g_auto(git_buf) email = GIT_BUF_INIT;
    git_oid id;
    git_email_create_options options = GIT_EMAIL_CREATE_OPTIONS_INIT;
    options.diff_opts.old_prefix = "a/"; /* whatever diff.noprefix says */
    options.diff_opts.new_prefix = "b/";
    bool made =
        git_libgit2_init() > 0 && git_repository_open_bare(&repository, git_directory) == 0 &&
        git_oid_fromstr(&id, name) == 0 && git_commit_lookup(&commit, repository, &id) == 0 &&
        !git_commit_message_encoding(commit) && /* it does not convert */
        git_email_create_from_commit(&email, commit, &options) == 0;
    return made && strlen(email.ptr) == email.size ? g_strdup(email.ptr) : NULL;
}

const PatchModule patch_module = {format};
