/* The module that makes a commit into an email, on libgit2. */
#include "core/git/history/history.h"

#include <git2.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(git_repository, git_repository_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(git_commit, git_commit_free)
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(git_buf, git_buf_dispose)

/* `git am` refuses libgit2's patch for a file that becomes a link, or the reverse. */
static int only_plain_files(const git_diff *diff, const git_diff_delta *delta, const char *pathspec,
                            void *data)
{
    return (!delta->old_file.mode || S_ISREG(delta->old_file.mode)) &&
                   (!delta->new_file.mode || S_ISREG(delta->new_file.mode))
               ? 0
               : GIT_EUSER;
}

static char *format(const char *git_directory, const char *name)
{
    g_autoptr(git_repository) repository = NULL;
    g_autoptr(git_commit) commit = NULL;
    g_auto(git_buf) email = GIT_BUF_INIT;
    git_oid id;
    git_email_create_options options = GIT_EMAIL_CREATE_OPTIONS_INIT;
    options.diff_opts.old_prefix = "a/"; /* whatever diff.noprefix says */
    options.diff_opts.new_prefix = "b/";
    options.diff_opts.notify_cb = only_plain_files;
    bool made =
        git_libgit2_init() > 0 && git_repository_open_bare(&repository, git_directory) == 0 &&
        git_oid_fromstr(&id, name) == 0 && git_commit_lookup(&commit, repository, &id) == 0 &&
        !git_commit_message_encoding(commit) && /* it does not convert */
        git_email_create_from_commit(&email, commit, &options) == 0;
    /* `git am` refuses some of its binary patches too. */
    bool is_text = made && strlen(email.ptr) == email.size &&
                   !strstr(email.ptr, "\nGIT binary patch\n") &&
                   !strstr(email.ptr, "\nBinary files ");
    return is_text ? g_strdup(email.ptr) : NULL;
}

const PatchModule patch_module = {format};
