/* Making a commit into an email with libgit2, where `git am` would accept the result. */
#include "core/git/module.h"

#include <git2.h>
#include <sys/stat.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(git_repository, git_repository_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(git_commit, git_commit_free)
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(git_buf, git_buf_dispose)

static bool is_plain_or_absent(const git_diff_file *file)
{
    return !file->mode || S_ISREG(file->mode);
}

/* `git am` refuses libgit2's patch for a file that becomes a link, or the reverse. */
static int only_plain_files(const git_diff *diff, const git_diff_delta *delta, const char *pathspec,
                            void *data)
{
    bool is_plain = is_plain_or_absent(&delta->old_file) && is_plain_or_absent(&delta->new_file);
    return is_plain ? 0 : GIT_EUSER;
}

/* `git am` refuses some of libgit2's binary patches too. */
static bool is_text(const git_buf *email)
{
    return strlen(email->ptr) == email->size && !strstr(email->ptr, "\nGIT binary patch\n") &&
           !strstr(email->ptr, "\nBinary files ");
}

char *format_patch(const char *git_directory, const char *commit)
{
    g_autoptr(git_repository) repository = NULL;
    g_autoptr(git_commit) found = NULL;
    git_oid id;
    if (git_repository_open_bare(&repository, git_directory) != 0 ||
        git_oid_fromstr(&id, commit) != 0 || git_commit_lookup(&found, repository, &id) != 0)
        return NULL;
    if (git_commit_message_encoding(found)) /* libgit2 would not convert the message to UTF-8 */
        return NULL;

    git_email_create_options options = GIT_EMAIL_CREATE_OPTIONS_INIT;
    options.diff_opts.old_prefix = "a/"; /* whatever diff.noprefix says */
    options.diff_opts.new_prefix = "b/";
    options.diff_opts.notify_cb = only_plain_files;
    g_auto(git_buf) email = GIT_BUF_INIT;
    if (git_email_create_from_commit(&email, found, &options) != 0 || !is_text(&email))
        return NULL;
    return g_strdup(email.ptr);
}
