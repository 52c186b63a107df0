#include "recipes/chipyard/firesim/by_hand.h"

#include "core/base/text.h"

#include <time.h>

#define COMMAND_LIMIT 8192
#define PRIVATE_FILE "/artifacts/config_"

static bool has(const GString *command, const char *word)
{
    return command && memmem(command->str, command->len, word, strlen(word));
}

pid_t by_hand_process(const char *directory, const char *word)
{
    g_autofree char *real = realpath(directory, NULL);
    g_autoptr(GDir) processes = real ? g_dir_open("/proc", 0, NULL) : NULL;
    for (const char *pid; processes && (pid = g_dir_read_name(processes));) {
        g_autofree char *link = path_join("/proc", pid, "cwd");
        g_autofree char *cwd = g_ascii_isdigit(*pid) ? g_file_read_link(link, NULL) : NULL;
        g_autofree char *path = streq(cwd, real) ? path_join("/proc", pid, "cmdline") : NULL;
        g_autoptr(GString) command = path ? file_read_start(path, COMMAND_LIMIT, NULL) : NULL;
        if (has(command, word) && !has(command, PRIVATE_FILE))
            return (pid_t)g_ascii_strtoll(pid, NULL, 10);
    }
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
    pid_t pid = file_exists(chipyard_path(cy, DEPLOY "/logs"))
                    ? by_hand_process(chipyard_path(cy, DEPLOY), task)
                    : 0;
    return pid ? chipyard_own(cy, open_log_of(pid, task), g_free) : NULL;
}

Finding by_hand_finding(Chipyard *cy, const char *log, const char *doing)
{
    struct tm began = {0};
    bool is_dated = strptime(strrchr(log, '/') + 1, "%Y-%m-%d--%H-%M-%S", &began);
    g_autofree char *elapsed = text_duration(is_dated ? difftime(time(NULL), timegm(&began)) : 0);
    return (Finding){STEP_RUNNING,
                     chipyard_text(cy, "%s%s%s (by hand; see %s)", doing ? doing : "",
                                   doing ? ", " : "", elapsed, chipyard_short(cy, log))};
}
