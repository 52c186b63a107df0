#include "core/base/processes.h"

#include "core/base/files.h"
#include "core/base/proc_stat.h"

#include <poll.h>
#include <signal.h>
#include <sys/pidfd.h>

#define KILL_PATIENCE_MS 5000
#define ENVIRONMENT_LIMIT (8 << 20)
#define ANY_USER ((uid_t)-1)

typedef struct {
    const char *entry; /* of the environment */
    pid_t ancestor;
    uid_t user;
} Wanted;

/* The time tells it from a later process with the same id. */
typedef struct {
    pid_t pid;
    int64_t started;
} Process;

static bool read_if_alive(pid_t pid, ProcStat *process)
{
    if (proc_stat_read(pid, process))
        return process->state != 'Z' && process->state != 'X';
    fd_exit_if_exhausted();
    return false;
}

static bool is_our_daemon(pid_t pid, const ProcStat *process)
{
    return g_str_has_prefix(process->name, "merlinfs") && process->session == pid;
}

static bool carries(pid_t pid, const char *entry)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/environ", pid);
    g_autoptr(GString) variables = file_read(path, ENVIRONMENT_LIMIT, NULL);
    return variables && memmem(variables->str, variables->len, entry, strlen(entry) + 1);
}

static bool is_owned_by(pid_t pid, uid_t user)
{
    g_autofree char *path = g_strdup_printf("/proc/%d", pid);
    struct stat info;
    return stat(path, &info) == 0 && info.st_uid == user;
}

/* Looks at the process and at its ancestors, but not past a daemon. */
static bool belongs(pid_t pid, const Wanted *wanted)
{
    if (wanted->user != ANY_USER && !is_owned_by(pid, wanted->user))
        return false;
    while (pid > 1) {
        ProcStat process;
        if (!read_if_alive(pid, &process) || is_our_daemon(pid, &process))
            return false;
        if (wanted->ancestor && process.parent == wanted->ancestor)
            return true;
        if (carries(pid, wanted->entry))
            return true;
        pid = process.parent;
    }
    return false;
}

/* All are found before any is signalled, since one whose parent has died is harder to trace. */
static GArray *find_processes(const Wanted *wanted)
{
    GArray *found = g_array_new(FALSE, FALSE, sizeof(Process));
    g_autoptr(List) names = directory_names("/proc");
    FOR_EACH (const char, name, names) {
        pid_t pid = (pid_t)g_ascii_strtoll(name, NULL, 10);
        ProcStat now;
        if (pid <= 1 || pid == getpid() || !read_if_alive(pid, &now) || !belongs(pid, wanted))
            continue;
        Process process = {.pid = pid, .started = now.started};
        g_array_append_val(found, process);
    }
    return found;
}

/* -1 if it has gone. A process id that was reused meanwhile is never signalled. */
static int open_process(const Process *process)
{
    g_auto(Fd) handle = pidfd_open(process->pid, 0);
    if (handle < 0) {
        fd_exit_if_exhausted();
        return -1;
    }
    ProcStat now;
    bool is_same = read_if_alive(process->pid, &now) && now.started == process->started;
    return is_same ? g_steal_fd(&handle) : -1;
}

static int milliseconds_until(int64_t deadline)
{
    return (int)MAX(0, (deadline - g_get_monotonic_time() + 999) / 1000);
}

static void send_signal(const Process *process, int signal)
{
    g_auto(Fd) handle = open_process(process);
    pidfd_send_signal(handle, signal, NULL, 0);
    pidfd_send_signal(handle, SIGCONT, NULL, 0); /* a stopped process would not end */
}

static void await_end(const Process *process, int64_t deadline)
{
    g_auto(Fd) handle = open_process(process);
    struct pollfd end = {.fd = handle, .events = POLLIN};
    if (handle >= 0)
        (void)TEMP_FAILURE_RETRY(poll(&end, 1, milliseconds_until(deadline)));
}

/* Repeats, since the processes may start others as they go. */
static bool signal_until_gone(const Wanted *wanted, int signal, int patience_ms)
{
    int64_t deadline = g_get_monotonic_time() + (int64_t)patience_ms * 1000;
    while (milliseconds_until(deadline)) {
        g_autoptr(GArray) found = find_processes(wanted);
        if (!found->len)
            return true;
        for (guint i = 0; i < found->len; i++)
            send_signal(&g_array_index(found, Process, i), signal);
        for (guint i = 0; i < found->len; i++)
            await_end(&g_array_index(found, Process, i), deadline);
    }
    return false;
}

static bool end_all(const char *tag, pid_t ancestor, uid_t user, int grace_ms)
{
    g_autofree char *entry = g_strconcat(JOB_TAG_VARIABLE "=", tag, NULL);
    Wanted wanted = {.entry = entry, .ancestor = ancestor, .user = user};
    return signal_until_gone(&wanted, SIGTERM, grace_ms) ||
           signal_until_gone(&wanted, SIGKILL, KILL_PATIENCE_MS);
}

bool processes_end(const char *tag, pid_t ancestor, int grace_ms)
{
    return end_all(tag, ancestor, ANY_USER, grace_ms);
}

bool processes_end_of_user(const char *tag, uid_t user, int grace_ms)
{
    return end_all(tag, 0, user, grace_ms);
}
