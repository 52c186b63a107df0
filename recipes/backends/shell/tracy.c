#include "recipes/backends/shell/tracy.h"

#include "core/base/text.h"
#include "core/store/objects.h"
#include "recipes/run/scratch.h"

#include <sys/pidfd.h>
#include <sys/wait.h>

#define CAPTURE "iree-tracy-capture"
#define TRACE "trace.tracy"
#define CAPTURE_LOG "capture.log"
#define SAVING_LIMIT_S 120
#define LONGEST_COMPLAINT 300

struct Tracy {
    const Tool *capture;
    pid_t pid; /* of that, while it runs */
};

Tracy *tracy_new(Plan *plan, const Run *run, GError **error)
{
    Tracy *tracy = plan_new0(plan, Tracy);
    if (run->compilation) {
        Tool *beside = tool_find_beside(plan->ws, CAPTURE, run->compilation->compiler, NULL);
        tracy->capture = plan_own(plan, beside, tool_free);
    }
    if (!tracy->capture)
        tracy->capture = tool_for_plan(plan, CAPTURE, NULL, false, error);
    return tracy->capture ? tracy : NULL;
}

static char *last_line_of(const char *path)
{
    g_autofree char *text = file_read_value(path);
    if (!text)
        return g_strdup("");
    const char *newline = strrchr(text, '\n');
    return text_one_line(newline ? newline + 1 : text, LONGEST_COMPLAINT);
}

bool tracy_check(Step *step, Tracy *tracy, GError **error)
{
    int status = 0;
    if (!tracy->pid || waitpid(tracy->pid, &status, WNOHANG) == 0)
        return true;
    tracy->pid = 0;
    if (!status)
        return true;
    g_autofree char *said = last_line_of(scratch_path(step->plan, CAPTURE_LOG));
    return fail(error, EIO, CAPTURE " failed, and must be of the run-time's release: %s", said);
}

static bool start_capture(Step *step, Tracy *tracy, int port, GError **error)
{
    const char *log_path = scratch_path(step->plan, CAPTURE_LOG);
    if (!directory_make_parent(log_path, error))
        return false;
    g_auto(Fd) log = open(log_path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    Words argv = WORDS(tracy->capture->path, "-f", "-o", scratch_path(step->plan, TRACE), "-a",
                       "127.0.0.1", "-p", plan_string(step->plan, "%d", port));
    int streams[] = {-1, log, log};
    tracy->pid = step_start(step, argv, streams, error);
    return tracy->pid != 0;
}

bool tracy_start(Step *step, Tracy *tracy, Shell *shell, List *env, GError **error)
{
    /* A port that is free here is likely to be free there too. */
    int port = 0;
    g_auto(Fd) reserved = shell_listen(&port, error);
    if (reserved < 0)
        return false;
    int port_here = shell->kind->forward ? shell->kind->forward(shell, port, error) : port;
    fd_close(&reserved);
    list_add_all(env, WORDS("TRACY_NO_EXIT=1", "TRACY_ONLY_LOCALHOST=1", "TRACY_ONLY_IPV4=1"));
    list_addf(env, "TRACY_PORT=%d", port);
    return port_here && start_capture(step, tracy, port_here, error);
}

static bool wait_for_capture(const Tracy *tracy, GError **error)
{
    g_auto(Fd) handle = tracy->pid ? pidfd_open(tracy->pid, 0) : -1;
    struct pollfd exit = {.fd = handle, .events = POLLIN};
    return handle < 0 || step_poll(&exit, 1, SAVING_LIMIT_S * 1000, error);
}

bool tracy_finish(Step *step, Tracy *tracy, const Shell *shell, GError **error)
{
    if (!wait_for_capture(tracy, error) || !tracy_check(step, tracy, error))
        return false;
    const char *path = scratch_path(step->plan, TRACE);
    if (tracy->pid || !file_exists(path))
        return fail(error, EIO, "no trace came from %s; build its run-time with --enable-tracy",
                    shell->machine.name);
    g_autofree char *artifact = artifact_path(step->plan->job, TRACE);
    step_fact(step, "trace", artifact);
    return artifact_add_file(step, TRACE, path, true, NULL, error);
}
