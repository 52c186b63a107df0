#include "fs/fuse/session.h"

#include "fs/fuse/requests.h"
#include "fs/fuse/rescue.h"
#include "fs/fuse/waits.h"
#include "fs/watch/news.h"

#include <glib-unix.h>
#include <sys/statvfs.h>

#define MOST_DRAINED 1000

static struct {
    struct fuse_session *fuse;
    struct fuse_buf buffer;
    GMainLoop *loop;
    int64_t began;
} session;

/* File managers want to know the free space; that of the store is the one that matters. */
static void on_statfs(fuse_req_t request, fuse_ino_t id)
{
    const Workspace *ws = fuse_req_userdata(request);
    struct statvfs space = {.f_bsize = 512, .f_namemax = NAME_MAX};
    statvfs(ws->state, &space);
    fuse_reply_statfs(request, &space);
}

static void on_init(void *ws, struct fuse_conn_info *connection)
{
    /* With this, the kernel would ask for attributes before each read. */
    connection->want &= ~(unsigned)FUSE_CAP_AUTO_INVAL_DATA;
}

static const struct fuse_lowlevel_ops handlers = {
    .init = on_init,
    .lookup = on_lookup,
    .forget = node_forget,
    .getattr = on_getattr,
    .setattr = on_setattr,
    .readlink = on_readlink,
    .mkdir = on_mkdir,
    .unlink = on_remove,
    .rmdir = on_remove,
    .symlink = on_symlink,
    .rename = on_rename,
    .open = on_open,
    .read = on_read,
    .write = on_write,
    .release = on_release,
    .opendir = on_opendir,
    .readdir = on_readdir,
    .releasedir = on_releasedir,
    .statfs = on_statfs,
    .access = on_access,
    .create = on_create,
    .poll = on_poll,
};

bool session_mount(Workspace *ws, Words options, GError **error)
{
    g_autofree char *all = NULL;
    g_autofree char *source = g_strconcat("fsname=", ws->root, NULL);
    FOR_EACH_WORD (option, options)
        fuse_opt_add_opt(&all, option);
    fuse_opt_add_opt(&all, "subtype=merlinfs");
    fuse_opt_add_opt_escaped(&all, source);
    struct fuse_args arguments = FUSE_ARGS_INIT(3, (char **)WORDS("merlinfs", "-o", all));
    session.fuse = fuse_session_new(&arguments, &handlers, sizeof handlers, ws);
    fuse_opt_free_args(&arguments);
    if (!session.fuse)
        return fail_syntax(error, "-o takes the options that `man mount.fuse3` lists");
    session.began = g_get_real_time();
    if (fuse_session_mount(session.fuse, ws->mount_point) == 0)
        return true;
    g_clear_pointer(&session.fuse, fuse_session_destroy);
    return fail(error, EIO,
                "cannot mount on %s; that needs the fuse3 package and the right to open /dev/fuse. "
                "Commands work without a mount",
                ws->mount_point);
}

static gboolean stop(void *unused)
{
    g_main_loop_quit(session.loop);
    return G_SOURCE_CONTINUE;
}

static gboolean on_request(int fd, GIOCondition condition, void *unused)
{
    int size = fuse_session_receive_buf(session.fuse, &session.buffer);
    if (size > 0)
        fuse_session_process_buf(session.fuse, &session.buffer);
    else if (size != -EINTR && size != -EAGAIN)
        stop(NULL);
    return G_SOURCE_CONTINUE;
}

/* A close that is still on its way may carry a last line. */
static void drain(void)
{
    for (int left = MOST_DRAINED;
         left-- && fuse_session_receive_buf(session.fuse, &session.buffer) > 0;)
        fuse_session_process_buf(session.fuse, &session.buffer);
}

bool session_serve(Workspace *ws, bool foreground, GError **error)
{
    /* Requests queue up from the mount on, so the parent may return at once. */
    bool ok =
        news_start(ws, waits_wake, error) &&
        (fuse_daemonize(foreground) == 0 || fail_errno(error, "cannot go into the background"));
    if (ok) {
        static const int endings[] = {SIGTERM, SIGINT, SIGHUP};
        for (size_t i = 0; i < G_N_ELEMENTS(endings); i++)
            g_unix_signal_add(endings[i], stop, NULL);
        (void)signal(SIGPIPE, SIG_IGN);
        (void)signal(SIGXFSZ, SIG_IGN);
        /* An interrupted request can vanish between poll() and read(). */
        g_unix_set_fd_nonblocking(fuse_session_fd(session.fuse), TRUE, NULL);
        g_unix_fd_add(fuse_session_fd(session.fuse), G_IO_IN | G_IO_ERR | G_IO_HUP, on_request,
                      NULL);
        rescue_start(session.fuse);
        session.loop = g_main_loop_new(NULL, FALSE);
        g_main_loop_run(session.loop);
        drain();
    }
    fuse_session_unmount(session.fuse);
    return ok;
}

int64_t session_began(void)
{
    return session.began;
}
