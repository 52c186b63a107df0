#include "fs/worker/process.h"

#include "core/base/proc_stat.h"

#include <signal.h>

/* file_read_value() would end the mount if the machine ran out of descriptors. */
static char *read_proc(pid_t pid, const char *name)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, name);
    char *text = NULL;
    if (!g_file_get_contents(path, &text, NULL, NULL))
        return NULL;
    return g_strchomp(text);
}

bool process_is_running(pid_t pid)
{
    ProcStat process;
    return proc_stat_read(pid, &process) && process.state == 'R';
}

bool process_is_exiting(pid_t pid)
{
    ProcStat process;
    return proc_stat_read(pid, &process) && process.is_exiting;
}

static uint64_t status_number(const char *status, const char *key, guint base)
{
    const char *line = status ? strstr(status, key) : NULL;
    return line ? g_ascii_strtoull(line + strlen(key), NULL, base) : 0;
}

static uint64_t signal_set(const char *status, const char *key)
{
    return status_number(status, key, 16);
}

pid_t process_of_thread(pid_t thread)
{
    g_autofree char *status = read_proc(thread, "status");
    return (pid_t)status_number(status, "\nTgid:", 10);
}

bool process_is_told_to_stop(pid_t pid)
{
    static const int harmless[] = {SIGCHLD, SIGWINCH, SIGURG,  SIGPROF, SIGVTALRM,
                                   SIGCONT, SIGSTOP,  SIGTSTP, SIGTTIN, SIGTTOU};
    g_autofree char *status = read_proc(pid, "status");
    if (!status)
        return true;
    uint64_t pending = signal_set(status, "\nSigPnd:") | signal_set(status, "\nShdPnd:");
    pending &= ~signal_set(status, "\nSigBlk:");
    for (size_t i = 0; i < G_N_ELEMENTS(harmless); i++)
        pending &= ~(UINT64_C(1) << (harmless[i] - 1));
    return pending != 0;
}

char *process_name(pid_t pid)
{
    return read_proc(pid, "comm");
}

char *process_directory(pid_t pid)
{
    g_autofree char *link = g_strdup_printf("/proc/%d/cwd", pid);
    return g_file_read_link(link, NULL);
}
