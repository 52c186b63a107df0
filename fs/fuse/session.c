#include "fs/fuse/session.h"

#include "fs/fuse/locks.h"
#include "fs/fuse/requests.h"
#include "fs/fuse/waits.h"
#include "fs/fuse/writer.h"
#include "fs/watch/monitor.h"
#include "fs/worker/pool.h"

#include <glib-unix.h>
#include <sys/signalfd.h>

#define MOST_DRAINED 1000
#define LAST_WRITES_MS 500

static struct {
    struct fuse_session *fuse;
    struct fuse_buf buffer;
    unsigned max_read;
    GMainLoop *loop;
} session;

static void on_init(void *ws, struct fuse_conn_info *connection)
{
    /* With this capability, the kernel would ask for attributes before each read. */
    connection->want &= ~(unsigned)FUSE_CAP_AUTO_INVAL_DATA;
    connection->max_read = session.max_read; /* libfuse needs it here as well as in -o */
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
    .flush = on_flush,
    .release = on_release,
    .opendir = on_opendir,
    .readdir = on_readdir,
    .releasedir = on_release,
    .statfs = on_statfs,
    .access = on_access,
    .create = on_create,
    .poll = on_poll,
    .flock = on_flock,
};

static bool create_session(Workspace *ws, Words options, GError **error)
{
    /* This stores max_read, and keeps the option for libfuse too. */
    static const struct fuse_opt ours[] = {
        {"max_read=%u", 0, 0}, FUSE_OPT_KEY("max_read=", FUSE_OPT_KEY_KEEP), FUSE_OPT_END};
    g_autofree char *all = NULL;
    g_autofree char *source = g_strconcat("fsname=", ws->root, NULL);
    FOR_EACH_WORD (option, options)
        fuse_opt_add_opt(&all, option);
    fuse_opt_add_opt(&all, "subtype=merlinfs");
    fuse_opt_add_opt_escaped(&all, source);
    struct fuse_args arguments = FUSE_ARGS_INIT(3, (char **)WORDS("merlinfs", "-o", all));
    if (fuse_opt_parse(&arguments, &session.max_read, ours, NULL) == 0)
        session.fuse = fuse_session_new(&arguments, &handlers, sizeof handlers, ws);
    fuse_opt_free_args(&arguments);
    return session.fuse ||
           fail_syntax(error, "-o takes mount(8)'s options, such as ro and noatime, and "
                              "allow_other, allow_root, auto_unmount, max_read=N and debug");
}

bool session_mount(Workspace *ws, Words options, GError **error)
{
    if (!monitor_open(ws, error) || !create_session(ws, options, error))
        return false;
    nodes_start();
    if (fuse_session_mount(session.fuse, ws->mount_point) == 0)
        return true;
    g_clear_pointer(&session.fuse, fuse_session_destroy);
    return fail(error, EIO,
                "cannot mount on %s; that needs the fuse3 package and the right to open /dev/fuse. "
                "Commands work without a mount",
                ws->mount_point);
}

static gboolean on_signal(int fd, GIOCondition condition, void *unused)
{
    g_main_loop_quit(session.loop);
    return G_SOURCE_REMOVE;
}

/* GLib's signal handlers would start a thread, which a process that forks workers must not have. */
static bool catch_signals(GError **error)
{
    static const int ignored[] = {SIGPIPE, SIGXFSZ, SIGCHLD};
    for (size_t i = 0; i < G_N_ELEMENTS(ignored); i++)
        (void)signal(ignored[i], SIG_IGN);
    sigset_t endings;
    sigemptyset(&endings);
    sigaddset(&endings, SIGTERM);
    sigaddset(&endings, SIGINT);
    sigaddset(&endings, SIGHUP);
    int fd = signalfd(-1, &endings, SFD_CLOEXEC);
    if (fd < 0)
        return fail_errno(error, "cannot serve the mount");
    sigprocmask(SIG_BLOCK, &endings, NULL);
    g_unix_fd_add(fd, G_IO_IN, on_signal, NULL);
    return true;
}

/* Gives the size of the request, or 0 after an unmount, or a negative errno. */
static int serve_one_request(void)
{
    int size = fuse_session_receive_buf(session.fuse, &session.buffer);
    if (size > 0)
        fuse_session_process_buf(session.fuse, &session.buffer);
    return size;
}

static gboolean on_request(int fd, GIOCondition condition, void *unused)
{
    int size = serve_one_request();
    if (size > 0 || size == -EINTR || size == -EAGAIN)
        return G_SOURCE_CONTINUE;
    g_main_loop_quit(session.loop);
    return G_SOURCE_REMOVE;
}

static void take_requests(void *unused)
{
    int fd = fuse_session_fd(session.fuse);
    guint source = g_unix_fd_add(fd, G_IO_IN | G_IO_ERR | G_IO_HUP, on_request, NULL);
    /* Otherwise GLib spends four system calls on each request, to hide it from nested loops. */
    g_source_set_can_recurse(g_main_context_find_source_by_id(NULL, source), TRUE);
}

static gboolean set_true(void *flag)
{
    *(bool *)flag = true;
    return G_SOURCE_REMOVE;
}

/* A release that is still on its way may carry a last line. Writes that stall are left to fail. */
static void finish_writes(void)
{
    for (int count = 0; count < MOST_DRAINED; count++)
        if (serve_one_request() <= 0)
            break;
    static bool late;
    g_timeout_add(LAST_WRITES_MS, set_true, &late);
    while (writers_are_busy() && !late)
        g_main_context_iteration(NULL, TRUE);
}

static bool serve(Workspace *ws, bool foreground, GError **error)
{
    /* Requests queue up from the mount on, so the parent may return at once. */
    if (fuse_daemonize(foreground) != 0)
        return fail_errno(error, "cannot go into the background");
    if (!catch_signals(error))
        return false;
    /* An interrupted request can vanish between poll() and read(). */
    g_unix_set_fd_nonblocking(fuse_session_fd(session.fuse), TRUE, NULL);
    session.loop = g_main_loop_new(NULL, FALSE);
    pool_start(ws);
    monitor_start(ws, waits_wake, take_requests);
    g_main_loop_run(session.loop);
    finish_writes();
    return true;
}

bool session_serve(Workspace *ws, bool foreground, GError **error)
{
    bool served = serve(ws, foreground, error);
    fuse_session_unmount(session.fuse);
    return served;
}
