/* This uses F_NOTIFY, since a user has only 128 inotify instances and may have more supervisors. */
#include "core/job/watchdog.h"

#include <signal.h>

#define CHANGE_SIGNAL SIGURG /* other programs ignore this one */

typedef struct {
    char *path;
    struct stat info;
} Watched;

static volatile sig_atomic_t is_on;

static struct {
    Watched root;
    Watched file;
    pid_t owner;
    void (*leave)(void);
    GArray *directories; /* of Fd */
} watchdog;

static bool is_gone(const Watched *watched)
{
    struct stat info;
    if (stat(watched->path, &info) != 0)
        return errno == ENOENT || errno == ENOTDIR;
    return info.st_dev != watched->info.st_dev || info.st_ino != watched->info.st_ino;
}

static void on_change(int signal)
{
    int saved = errno;
    if (is_on && (is_gone(&watchdog.file) || is_gone(&watchdog.root))) {
        if (watchdog.leave && getpid() == watchdog.owner)
            watchdog.leave();
        _exit(1);
    }
    errno = saved;
}

static void watch_directory(const char *path)
{
    Fd fd = file_open_to_read(path);
    if (fd < 0)
        return;
    g_array_append_val(watchdog.directories, fd);
    fcntl(fd, F_SETSIG, CHANGE_SIGNAL);
    bool leads_group = getpgrp() == watchdog.owner;
    fcntl(fd, F_SETOWN, leads_group ? -watchdog.owner : watchdog.owner);
    fcntl(fd, F_NOTIFY, DN_DELETE | DN_MULTISHOT); /* a rename counts as a deletion */
}

/* Leaves out the directories that are also above `done`, which may be NULL. */
static void watch_above(const char *path, const char *done)
{
    for (const char *slash = path; slash; slash = strchr(slash + 1, '/')) {
        g_autofree char *directory = g_strndup(path, MAX(1, (size_t)(slash - path)));
        if (!done || !path_below(done, directory))
            watch_directory(directory);
    }
}

void watchdog_start(const Workspace *ws, const char *path, int fd, void (*leave)(void))
{
    watchdog_stop();
    watchdog.owner = getpid();
    watchdog.leave = leave;
    watchdog.directories = g_array_new(FALSE, FALSE, sizeof(Fd));
    g_array_set_clear_func(watchdog.directories, (GDestroyNotify)fd_close);
    watchdog.file.path = g_strdup(path);
    watchdog.root.path = g_strdup(ws->root);
    fstat(fd, &watchdog.file.info);
    stat(ws->root, &watchdog.root.info);

    sigset_t change;
    sigemptyset(&change);
    sigaddset(&change, CHANGE_SIGNAL);
    sigprocmask(SIG_UNBLOCK, &change, NULL);
    sigaction(CHANGE_SIGNAL, &(struct sigaction){.sa_handler = on_change, .sa_flags = SA_RESTART},
              NULL);
    watch_above(path, NULL);
    watch_above(ws->root, path);
    is_on = true;
    (void)raise(CHANGE_SIGNAL); /* the change may have come before the watches */
}

void watchdog_stop(void)
{
    is_on = false;
    g_clear_pointer(&watchdog.directories, g_array_unref);
    g_clear_pointer(&watchdog.file.path, g_free);
    g_clear_pointer(&watchdog.root.path, g_free);
}

bool watchdog_is_on(void)
{
    return is_on;
}
