#include "recipes/chipyard/firesim/by_hand.h"

#include "core/base/text.h"

#include <time.h>

#define COMMAND_LIMIT 8192 /* bytes that are read of a command line */

/* Only a manager that a job has started is given a configuration file from a job's artifacts. */
#define PRIVATE_CONFIG "/artifacts/config_"

/* The words of a command line are separated by NULs, so strstr() would see only the first. */
static bool command_has(const GString *command, const char *text)
{
    return memmem(command->str, command->len, text, strlen(text)) != NULL;
}

static bool works_by_hand(const char *pid, const char *directory, const char *word)
{
    g_autofree char *link = path_join("/proc", pid, "cwd");
    g_autofree char *cwd = g_file_read_link(link, NULL);
    if (!streq(cwd, directory))
        return false;
    g_autofree char *path = path_join("/proc", pid, "cmdline");
    g_autoptr(GString) command = file_read_start(path, COMMAND_LIMIT, NULL);
    return command && command_has(command, word) && !command_has(command, PRIVATE_CONFIG);
}

pid_t by_hand_process(const char *directory, const char *word)
{
    g_autofree char *real = realpath(directory, NULL);
    if (!real)
        return 0;
    g_autoptr(List) processes = directory_names("/proc");
    FOR_EACH (const char, pid, processes)
        if (g_ascii_isdigit(*pid) && works_by_hand(pid, real, word))
            return (pid_t)g_ascii_strtoll(pid, NULL, 10);
    return 0;
}

static char *open_log_of(pid_t pid, const char *task)
{
    g_autofree char *descriptors = g_strdup_printf("/proc/%d/fd", pid);
    g_autoptr(List) numbers = directory_list(descriptors, "");
    FOR_EACH (const char, number, numbers) {
        g_autofree char *link = path_join(descriptors, number);
        g_autofree char *file = g_file_read_link(link, NULL);
        if (file && strstr(file, "/deploy/logs/") && strstr(strrchr(file, '/'), task))
            return g_steal_pointer(&file);
    }
    return NULL;
}

/* The manager makes logs/ as it starts, so without that no process need be looked at. */
const char *by_hand_log(Chipyard *cy, const char *task)
{
    if (!file_exists(chipyard_path(cy, DEPLOY "/logs")))
        return NULL;
    pid_t pid = by_hand_process(chipyard_path(cy, DEPLOY), task);
    return pid ? chipyard_own(cy, open_log_of(pid, task), g_free) : NULL;
}

/* The name of a log begins with the time at which its manager started, in UTC. */
static double seconds_since_start(const char *log)
{
    struct tm began = {0};
    if (!strptime(strrchr(log, '/') + 1, "%Y-%m-%d--%H-%M-%S", &began))
        return 0;
    return difftime(time(NULL), timegm(&began));
}

Finding by_hand_finding(Chipyard *cy, const char *log, const char *doing)
{
    g_autofree char *elapsed = text_duration(seconds_since_start(log));
    const char *detail =
        chipyard_text(cy, "%s (by hand; see %s)", elapsed, chipyard_short_path(cy, log));
    if (doing)
        detail = chipyard_text(cy, "%s, %s", doing, detail);
    return (Finding){.standing = STANDING_RUNNING, .detail = detail};
}
