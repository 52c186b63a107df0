#include "core/base/launch.h"

#include "core/base/files.h"

#include <signal.h>
#include <sys/wait.h>

#define REPORT_FD (STDERR_FILENO + 1)
#define SMALL_HEAP (4 << 20)

static bool set_stream(int stream, int fd)
{
    if (fd < 0)
        fd = open("/dev/null", stream == STDIN_FILENO ? O_RDONLY : O_WRONLY);
    return fd >= 0 && dup2(fd, stream) == stream;
}

/* Returns only after a failure, with errno set. `*report` stays open until the program starts. */
static void become(const Launch *launch, int *report)
{
    setpgid(0, 0);
    for (int number = 1; number < NSIG; number++)
        sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        if (!set_stream(stream, launch->streams[stream]))
            return;
    *report = dup2(*report, REPORT_FD);
    fcntl(REPORT_FD, F_SETFD, FD_CLOEXEC);
    closefrom(REPORT_FD + 1);
    if (chdir(launch->cwd) == 0)
        execve(launch->path, (char **)launch->argv, (char **)launch->env);
}

pid_t launch_program(const Launch *launch)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return -1;
    pid_t pid = fork();
    if (pid == 0) {
        become(launch, &ends[1]);
        int cause = errno;
        fd_write(ends[1], &cause, sizeof cause);
        _exit(EXIT_FAILURE);
    }
    int failure = pid < 0 ? errno : 0;
    close(ends[1]);
    if (TEMP_FAILURE_RETRY(read(ends[0], &failure, sizeof failure)) > 0)
        (void)TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
    close(ends[0]);
    errno = failure;
    return failure ? -1 : pid;
}

static int64_t own_heap(void)
{
    g_autofree char *status = NULL;
    g_file_get_contents("/proc/self/status", &status, NULL, NULL);
    const char *line = status ? strstr(status, "RssAnon:") : NULL;
    return line ? g_ascii_strtoll(line + strlen("RssAnon:"), NULL, 10) << 10 : 0;
}

int64_t launch_peak_memory(const struct rusage *usage)
{
    int64_t peak = (int64_t)usage->ru_maxrss << 10;
    int64_t heap = own_heap();
    return heap <= SMALL_HEAP || peak > heap + SMALL_HEAP ? peak : 0;
}
