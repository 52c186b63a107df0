#include "core/base/proc_stat.h"

#include <fcntl.h>

/* The fields, numbered as in proc(5). */
enum { NAME = 2, STATE, PARENT, SESSION = 6, FLAGS = 9, START_TIME = 22 };
#define FLAG_EXITING 0x4

static int64_t number_in(GStrv fields_after_name, int field)
{
    return g_ascii_strtoll(fields_after_name[field - NAME], NULL, 10);
}

bool proc_stat_read(pid_t pid, ProcStat *process)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/stat", pid);
    g_auto(Fd) fd = open(path, O_RDONLY | O_CLOEXEC);
    char line[1024] = {0};
    if (fd < 0 || read(fd, line, sizeof line - 1) < 0)
        return false;

    /* The name is in parentheses, and may itself hold spaces and parentheses. */
    char *name_start = strchr(line, '(');
    char *name_end = strrchr(line, ')');
    g_auto(GStrv) fields = g_strsplit(name_end ? name_end : "", " ", START_TIME);
    if (!name_start || !name_end || g_strv_length(fields) <= START_TIME - NAME) {
        errno = ESRCH;
        return false;
    }
    *process = (ProcStat){.state = fields[STATE - NAME][0],
                          .parent = (pid_t)number_in(fields, PARENT),
                          .session = (pid_t)number_in(fields, SESSION),
                          .is_exiting = number_in(fields, FLAGS) & FLAG_EXITING,
                          .started = number_in(fields, START_TIME)};
    *name_end = '\0';
    g_strlcpy(process->name, name_start + 1, sizeof process->name);
    return true;
}
