/* --tracy: iree-tracy-capture runs on this machine, and connects to the program on the site. */
#include "core/base/text.h"
#include "core/store/objects.h"
#include "recipes/run/private.h"

#include <sys/pidfd.h>
#include <sys/wait.h>

#define CAPTURE "iree-tracy-capture"
#define TRACE "trace.tracy"
#define CAPTURE_LOG "capture.log"
#define SAVING_LIMIT_S 120

bool tracy_plan(Plan *plan, Trial *trial, GError **error)
{
    const Run *run = trial->run;
    if (!arg_flag(run->args, "tracy"))
        return true;
    if (run->is_program ? run_repetitions(run) > 1 : arg_flag(run->args, "dispatches"))
        return fail_syntax(error, "--tracy traces one process; leave out --%s",
                           run->is_program ? "repetitions" : "dispatches");
    if (run->is_program ? !runtime_traced(plan, &(Tool){(char *)run->source}, error)
                        : !(trial->benchmark = runtime_traced(plan, trial->benchmark, error)))
        return false;
    Tool *beside = run->compilation
                       ? tool_find_beside(plan->ws, CAPTURE, run->compilation->compiler, NULL)
                       : NULL;
    trial->capture = beside ? plan_own(plan, beside, (GDestroyNotify)tool_free)
                            : tool_for_plan(plan, CAPTURE, NULL, false, error);
    json_object_set_new(trial->result, "traced", json_true());
    return trial->capture != NULL;
}

/* Once its capture has failed, a traced program would wait for ever. */
static bool reap_capture(Step *step, GError **error)
{
    Trial *trial = step->data;
    int status = 0;
    if (!trial->capturing || waitpid(trial->capturing, &status, WNOHANG) == 0)
        return true;
    trial->capturing = 0;
    g_autofree char *log = file_read_value(site_scratch(step->plan, CAPTURE_LOG));
    g_autofree char *said = text_one_line(log && strrchr(log, '\n') ? strrchr(log, '\n') + 1
                                          : log                     ? log
                                                                    : "",
                                          300);
    return !status ||
           fail(error, EIO, CAPTURE " failed, and must be of the run-time's release: %s", said);
}

static bool start_capture(Step *step, Trial *trial, int port, GError **error)
{
    const char *log_path = site_scratch(step->plan, CAPTURE_LOG);
    if (!directory_make_parent(log_path, error))
        return false;
    g_auto(Fd) log = open(log_path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    Words argv = WORDS(trial->capture->path, "-f", "-o", site_scratch(step->plan, TRACE), "-a",
                       "127.0.0.1", "-p", plan_string(step->plan, "%d", port));
    return (trial->capturing = step_start(step, argv, (int[]){-1, log, log}, error)) != 0;
}

bool trial_call_traced(Step *step, Trial *trial, Call *call, GError **error)
{
    if (!trial->capture)
        return trial_call(step, trial, call, error);
    int port = 0;
    g_auto(Fd) reserved = site_listen(&port, error); /* one that is likely free there too */
    int near = reserved < 0 ? 0 : trial->site->kind->reach(trial->site, port, error);
    fd_close(&reserved);
    Call traced = *call;
    traced.spawn.tick = reap_capture;
    traced.spawn.env = WORDS("TRACY_NO_EXIT=1", "TRACY_ONLY_LOCALHOST=1", "TRACY_ONLY_IPV4=1",
                             plan_string(step->plan, "TRACY_PORT=%d", port));
    bool ok =
        near && start_capture(step, trial, near, error) && trial_call(step, trial, &traced, error);
    call->elapsed_ns = traced.elapsed_ns;
    return ok;
}

bool tracy_finish(Step *step, Trial *trial, GError **error)
{
    if (!trial->capture)
        return true;
    g_auto(Fd) handle = trial->capturing ? pidfd_open(trial->capturing, 0) : -1;
    if ((handle >= 0 &&
         !step_poll(&(struct pollfd){handle, POLLIN}, 1, SAVING_LIMIT_S * 1000, error)) ||
        !reap_capture(step, error))
        return false;
    const char *path = site_scratch(step->plan, TRACE);
    if (trial->capturing || !file_exists(path))
        return fail(error, EIO, "no trace came from %s; build its run-time with --enable-tracy",
                    trial->site->name);
    step_fact(step, "trace", plan_own(step->plan, artifact_path(step->plan->job, TRACE), g_free));
    return artifact_add_file(step, TRACE, path, true, NULL, error);
}
