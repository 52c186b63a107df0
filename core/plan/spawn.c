/* Running one program for a step. */
#include "core/base/processes.h"
#include "core/base/text.h"
#include "core/plan/self.h"

#include <signal.h>
#include <spawn.h>
#include <sys/ioctl.h>
#include <sys/pidfd.h>
#include <sys/wait.h>

#define CAPTURE_LIMIT (64 << 20)

typedef struct {
    Step *step;
    Spawn spawn;
    char *name;
    pid_t pid;
    Fd logged[2];
    Fd captured[2];
    Output *output;
} Process;

static GStrv child_environment(const Process *process)
{
    g_autofree char *tag = job_tag(process->step->plan->job);
    g_autoptr(List) changes = list_new();
    list_addf(changes, JOB_TAG_VARIABLE "=%s", tag);
    list_add_all(changes, list_words(process->step->env));
    list_add_all(changes, process->spawn.env);
    return workspace_environ_with(process->step->plan->ws, list_words(changes));
}

/* posix_spawn() rather than GLib's, which forks when given a directory and resets no signals. */
static bool launch(Process *process, const int streams[3], GError **error)
{
    const Workspace *ws = process->step->plan->ws;
    const char *program = process->spawn.argv[0];
    g_autofree char *path =
        strchr(program, '/') ? g_strdup(program) : workspace_find_program(ws, program);
    if (!path)
        return fail(error, ENOENT, "%s is not on PATH; install it, or set PATH in %s/env", program,
                    ws->state);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int i = 0; i < 3; i++)
        if (streams[i] < 0)
            posix_spawn_file_actions_addopen(&actions, i, "/dev/null", i ? O_WRONLY : O_RDONLY, 0);
        else
            posix_spawn_file_actions_adddup2(&actions, streams[i], i);
    posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
    posix_spawn_file_actions_addchdir_np(&actions,
                                         process->spawn.cwd ? process->spawn.cwd : ws->root);
    sigset_t all;
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETPGROUP);
    g_auto(GStrv) env = child_environment(process);
    errno =
        posix_spawn(&process->pid, path, &actions, &attributes, (char **)process->spawn.argv, env);
    bool started = !errno || fail_errno(error, "cannot run %s in %s", path,
                                        process->spawn.cwd ? process->spawn.cwd : ws->root);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return started;
}

pid_t step_start(Step *step, Words argv, const int streams[3], GError **error)
{
    Process process = {step, {argv}};
    return launch(&process, streams, error) ? process.pid : 0;
}

static bool start(Process *process, GError **error)
{
    if (pipe2(process->logged, O_CLOEXEC) != 0 ||
        (process->spawn.out && pipe2(process->captured, O_CLOEXEC) != 0))
        return fail_errno(error, "cannot run %s", process->name);
    Fd out = (process->spawn.out ? process->captured : process->logged)[1];
    bool started = launch(process, (int[]){-1, out, process->logged[1]}, error);
    fd_close(&process->logged[1]);
    fd_close(&process->captured[1]);
    return started;
}

/* Only what is there now: a daemon that the program left behind may never stop writing. */
static bool drain(Process *process, Fd *pipe, GError **error)
{
    static char bytes[65536];
    int waiting = 0;
    if (*pipe >= 0 && (ioctl(*pipe, FIONREAD, &waiting) != 0 || !waiting))
        fd_close(pipe);
    for (ssize_t count;
         waiting > 0 && (count = TEMP_FAILURE_RETRY(read(*pipe, bytes, sizeof bytes))) > 0;
         waiting -= (int)count) {
        if (pipe == process->logged && !output_feed(process->output, bytes, (size_t)count, error))
            return false;
        if (pipe == process->captured &&
            g_string_append_len(process->spawn.out, bytes, count)->len > CAPTURE_LIMIT)
            return fail(error, EFBIG, "%s printed more than %d MiB", process->name,
                        CAPTURE_LIMIT >> 20);
    }
    return true;
}

static bool follow(Process *process, GError **error)
{
    g_auto(Fd) handle = pidfd_open(process->pid, 0);
    if (handle < 0)
        return fail_errno(error, "cannot wait for %s", process->name);
    int64_t deadline =
        g_get_monotonic_time() + (int64_t)(process->spawn.timeout_s * G_USEC_PER_SEC);
    for (;;) {
        struct pollfd fds[] = {
            {process->logged[0], POLLIN}, {process->captured[0], POLLIN}, {handle, POLLIN}};
        int left_ms = process->spawn.timeout_s > 0
                          ? (int)MAX(0, (deadline - g_get_monotonic_time()) / 1000)
                          : -1;
        if (!left_ms)
            return fail(error, ETIMEDOUT, "%s did not finish in %g s", process->name,
                        process->spawn.timeout_s);
        StepFunc tick = process->spawn.tick;
        if (!step_poll(fds, G_N_ELEMENTS(fds), tick ? TICK_MS : left_ms, error) ||
            (tick && !tick(process->step, error)))
            return false;
        bool ended = fds[2].revents;
        if (((fds[0].revents || ended) && !drain(process, process->logged, error)) ||
            ((fds[1].revents || ended) && !drain(process, process->captured, error)))
            return false;
        if (ended)
            return output_finish(process->output, error);
    }
}

static bool judge(const Process *process, int status, GError **error)
{
    int code = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    if (process->spawn.status)
        *process->spawn.status = code;
    if (!code || (process->spawn.status && WIFEXITED(status)))
        return true;
    g_autofree char *lines = output_explain(process->output);
    int exit_status = process->step->flags & STEP_PASSES_STATUS ? code : 1;
    if (WIFEXITED(status))
        return fail_status(error, exit_status, "%s exited with status %d%s", process->name, code,
                           lines);
    return fail_status(error, exit_status, "%s was ended by signal %d (%s)%s%s", process->name,
                       WTERMSIG(status), g_strsignal(WTERMSIG(status)),
                       WTERMSIG(status) == SIGKILL ? ", perhaps for lack of memory" : "", lines);
}

static bool run(Process *process, GError **error)
{
    if (!start(process, error))
        return false;
    if (follow(process, error)) {
        int status = 0;
        (void)TEMP_FAILURE_RETRY(waitpid(process->pid, &status, 0));
        return judge(process, status, error);
    }
    if (self_stop_reason()) {
        self_end_processes();
    } else {
        kill(-process->pid, SIGKILL);
        (void)TEMP_FAILURE_RETRY(waitpid(process->pid, NULL, 0));
    }
    if (drain(process, process->logged, NULL))
        output_finish(process->output, NULL);
    return false;
}

bool step_spawn(Step *step, const Spawn *spawn, GError **error)
{
    Process process = {step, spawn ? *spawn : (Spawn){0}, .logged = {-1, -1}, .captured = {-1, -1}};
    bool is_relocated = !process.spawn.argv && step->relocation;
    if (!process.spawn.argv)
        process.spawn.argv = list_words(step->argv);
    if (!process.spawn.cwd)
        process.spawn.cwd = step->cwd;
    if (!step_check_stop(error))
        return false;
    if (!process.spawn.silent) {
        Words shown = is_relocated ? step->relocation->planned : process.spawn.argv;
        g_autofree char *command = text_join_words(shown);
        step_log(step, "+ %s", command);
        step_record_item(step, "commands", json_from_words(shown));
    }
    process.name = g_path_get_basename(process.spawn.argv[0]);
    process.output = output_new(step, &process.spawn);
    bool ok = run(&process, error);
    output_free(process.output);
    g_free(process.name);
    for (int i = 0; i < 2; i++) {
        fd_close(&process.logged[i]);
        fd_close(&process.captured[i]);
    }
    return ok;
}

bool step_execute(Step *step, GError **error)
{
    return step->function ? step->function(step, error) : step_spawn(step, NULL, error);
}
