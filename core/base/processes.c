#include "core/base/processes.h"

#include "core/base/files.h"

#include <poll.h>
#include <signal.h>
#include <sys/pidfd.h>

#define KILL_PATIENCE_MS 5000
#define ENVIRONMENT_LIMIT (8 << 20)

typedef struct {
    pid_t parent;
    bool daemon;
} Kin;

static bool read_kin(pid_t pid, Kin *kin)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/stat", pid);
    g_autofree char *stat = file_read_value(path);
    if (!stat)
        return false;
    const char *after_name = strrchr(stat, ')');
    g_auto(GStrv) fields = g_strsplit(after_name ? after_name : "", " ", 6);
    enum { STATE = 1, PARENT, GROUP, SESSION };
    if (g_strv_length(fields) <= SESSION || strchr("ZX", fields[STATE][0]))
        return false;
    kin->parent = (pid_t)g_ascii_strtoll(fields[PARENT], NULL, 10);
    kin->daemon = strstr(stat, " (merlinfs") && g_ascii_strtoll(fields[SESSION], NULL, 10) == pid;
    return true;
}

static bool carries(pid_t pid, const char *entry)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/environ", pid);
    g_autoptr(GString) variables = file_read(path, ENVIRONMENT_LIMIT, NULL);
    return variables && memmem(variables->str, variables->len, entry, strlen(entry) + 1);
}

static bool belongs(pid_t pid, const char *entry, pid_t ancestor)
{
    Kin kin;
    for (; pid > 1 && read_kin(pid, &kin) && !kin.daemon; pid = kin.parent)
        if ((ancestor && kin.parent == ancestor) || carries(pid, entry))
            return true;
    return false;
}

/* Handles, so that a process id that is reused meanwhile is never signalled. */
static GArray *find_processes(const char *entry, pid_t ancestor)
{
    GArray *found = g_array_new(FALSE, FALSE, sizeof(Fd));
    g_array_set_clear_func(found, (GDestroyNotify)fd_close);
    g_autoptr(List) names = directory_list("/proc", "");
    FOR_EACH (const char, name, names) {
        pid_t pid = (pid_t)g_ascii_strtoll(name, NULL, 10);
        g_auto(Fd) handle = pid > 1 && pid != getpid() ? pidfd_open(pid, 0) : -1;
        if (handle >= 0 && belongs(pid, entry, ancestor))
            g_array_append_vals(found, &(Fd){g_steal_fd(&handle)}, 1);
    }
    return found;
}

static int milliseconds_until(int64_t deadline)
{
    return (int)MAX(0, (deadline - g_get_monotonic_time() + 999) / 1000);
}

/* Repeats, since the processes may start others as they go. */
static bool signal_until_gone(const char *entry, pid_t ancestor, int signal, int patience_ms)
{
    int64_t deadline = g_get_monotonic_time() + (int64_t)patience_ms * 1000;
    while (milliseconds_until(deadline)) {
        g_autoptr(GArray) found = find_processes(entry, ancestor);
        if (!found->len)
            return true;
        for (guint i = 0; i < found->len; i++) {
            pidfd_send_signal(g_array_index(found, Fd, i), signal, NULL, 0);
            pidfd_send_signal(g_array_index(found, Fd, i), SIGCONT, NULL, 0);
        }
        for (guint i = 0; i < found->len; i++) {
            struct pollfd end = {.fd = g_array_index(found, Fd, i), .events = POLLIN};
            (void)TEMP_FAILURE_RETRY(poll(&end, 1, milliseconds_until(deadline)));
        }
    }
    return false;
}

bool processes_end(const char *tag, pid_t ancestor, int grace_ms)
{
    g_autofree char *entry = g_strconcat(JOB_TAG_VARIABLE "=", tag, NULL);
    return signal_until_gone(entry, ancestor, SIGTERM, grace_ms) ||
           signal_until_gone(entry, ancestor, SIGKILL, KILL_PATIENCE_MS);
}
