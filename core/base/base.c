#include "core/base/base.h"

G_DEFINE_QUARK(merlinfs_failure, failure)
G_DEFINE_QUARK(merlinfs_bad_syntax, bad_syntax)
G_DEFINE_QUARK(merlinfs_exit_status, exit_status)

void error_set_errno(GError **error, const char *format, ...)
{
    int code = errno;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *what = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    const char *advice = "";
    if (code == ENOSPC || code == EDQUOT)
        advice =
            "; free some space, for example with `merlinfs jobs prune` or `merlinfs cache clear`";
    else if (code == EDEADLK)
        advice = "; it is a link into the mount, so link to the real file instead";
    g_set_error(error, FAILURE, code, "%s: %s%s", what, g_strerror(code), advice);
}

int error_to_errno(const GError *error)
{
    return error->domain == FAILURE || error->domain == BAD_SYNTAX ? error->code : EINVAL;
}

int error_to_exit_status(const GError *error)
{
    if (error->domain == EXIT_STATUS)
        return error->code;
    return error->domain == BAD_SYNTAX ? 2 : 1;
}

void fd_close(Fd *fd)
{
    int saved = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}
