/* Running one program for a step. */
#include "core/base/launch.h"
#include "core/base/processes.h"
#include "core/base/text.h"
#include "core/plan/self.h"

#include <signal.h>
#include <sys/ioctl.h>
#include <sys/pidfd.h>
#include <sys/wait.h>

#define CAPTURE_LIMIT (64 << 20)

enum { READ_END, WRITE_END };

typedef struct {
    Step *step;
    Spawn spawn;
    char *name;
    pid_t pid;
    Fd logged[2];   /* the pipe of stderr, and of stdout unless that is captured */
    Fd captured[2]; /* the pipe of stdout, if it goes to `spawn.out` */
    ProgramOutput *output;
} Process;

static void process_clear(Process *process)
{
    g_clear_pointer(&process->output, output_free);
    g_free(process->name);
    for (int end = READ_END; end <= WRITE_END; end++) {
        fd_close(&process->logged[end]);
        fd_close(&process->captured[end]);
    }
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Process, process_clear)

static GStrv child_environment(const Process *process)
{
    g_autofree char *tag = job_tag(process->step->plan->job);
    g_autoptr(List) changes = list_new();
    list_addf(changes, JOB_TAG_VARIABLE "=%s", tag);
    list_add_all(changes, list_words(process->step->env));
    list_add_all(changes, process->spawn.env);
    return workspace_environ_with(process->step->plan->ws, list_words(changes));
}

static bool launch(Process *process, const int streams[3], GError **error)
{
    const Workspace *ws = process->step->plan->ws;
    const char *program = process->spawn.argv[0];
    g_autofree char *path =
        strchr(program, '/') ? g_strdup(program) : workspace_find_program(ws, program);
    if (!path)
        return fail(error, ENOENT, "%s is not on PATH; install it, or set PATH in %s/env", program,
                    ws->state);
    const char *cwd = process->spawn.cwd ? process->spawn.cwd : ws->root;
    g_auto(GStrv) env = child_environment(process);
    Launch how = {
        .path = path,
        .argv = process->spawn.argv,
        .env = (Words)env,
        .cwd = cwd,
        .streams = streams,
    };
    process->pid = launch_program(&how);
    return process->pid > 0 || fail_errno(error, "cannot run %s in %s", path, cwd);
}

pid_t step_start(Step *step, Words argv, const int streams[3], GError **error)
{
    Process process = {.step = step, .spawn.argv = argv};
    return launch(&process, streams, error) ? process.pid : 0;
}

static bool start(Process *process, GError **error)
{
    bool captures = process->spawn.out != NULL;
    if (pipe2(process->logged, O_CLOEXEC) != 0 ||
        (captures && pipe2(process->captured, O_CLOEXEC) != 0))
        return fail_errno(error, "cannot run %s", process->name);
    Fd to_log = process->logged[WRITE_END];
    const int streams[3] = {-1, captures ? process->captured[WRITE_END] : to_log, to_log};
    bool started = launch(process, streams, error);
    fd_close(&process->logged[WRITE_END]);
    fd_close(&process->captured[WRITE_END]);
    return started;
}

typedef bool (*Sink)(Process *process, const char *bytes, size_t size, GError **error);

static bool log_bytes(Process *process, const char *bytes, size_t size, GError **error)
{
    return output_feed(process->output, bytes, size, error);
}

static bool capture_bytes(Process *process, const char *bytes, size_t size, GError **error)
{
    g_string_append_len(process->spawn.out, bytes, (gssize)size);
    if (process->spawn.out->len > CAPTURE_LIMIT)
        return fail(error, EFBIG, "%s printed more than %d MiB", process->name,
                    CAPTURE_LIMIT >> 20);
    return true;
}

/* Reads only what is there now, since a daemon that the program left behind may never stop writing.
 * Closes a pipe that has nothing. */
static bool drain(Process *process, Fd *pipe, Sink sink, GError **error)
{
    static char bytes[65536];
    int waiting = 0;
    if (*pipe >= 0 && (ioctl(*pipe, FIONREAD, &waiting) != 0 || !waiting))
        fd_close(pipe);
    while (waiting > 0) {
        ssize_t count = TEMP_FAILURE_RETRY(read(*pipe, bytes, sizeof bytes));
        if (count <= 0)
            break;
        if (!sink(process, bytes, (size_t)count, error))
            return false;
        waiting -= (int)count;
    }
    return true;
}

/* Waits once for output or for the program's end, which `handle` shows, and takes the output. */
static bool take_output(Process *process, Fd handle, int timeout_ms, bool *ended, GError **error)
{
    enum { LOGGED, CAPTURED, HANDLE };
    struct pollfd fds[] = {[LOGGED] = {.fd = process->logged[READ_END], .events = POLLIN},
                           [CAPTURED] = {.fd = process->captured[READ_END], .events = POLLIN},
                           [HANDLE] = {.fd = handle, .events = POLLIN}};
    StepFunc tick = process->spawn.tick;
    if (!step_poll(fds, G_N_ELEMENTS(fds), tick ? TICK_MS : timeout_ms, error))
        return false;
    if (tick && !tick(process->step, error))
        return false;
    *ended = fds[HANDLE].revents;
    if ((*ended || fds[LOGGED].revents) &&
        !drain(process, &process->logged[READ_END], log_bytes, error))
        return false;
    if (*ended || fds[CAPTURED].revents)
        return drain(process, &process->captured[READ_END], capture_bytes, error);
    return true;
}

static bool follow(Process *process, GError **error)
{
    g_auto(Fd) handle = pidfd_open(process->pid, 0);
    if (handle < 0)
        return fail_errno(error, "cannot wait for %s", process->name);
    double timeout_s = process->spawn.timeout_s;
    int64_t deadline = g_get_monotonic_time() + (int64_t)(timeout_s * G_USEC_PER_SEC);
    bool ended = false;
    while (!ended) {
        int64_t left_ms = (deadline - g_get_monotonic_time()) / 1000;
        if (timeout_s > 0 && left_ms <= 0)
            return fail(error, ETIMEDOUT, "%s did not finish in %g s", process->name, timeout_s);
        if (!take_output(process, handle, timeout_s > 0 ? (int)left_ms : -1, &ended, error))
            return false;
    }
    return output_finish(process->output, error);
}

static bool judge(const Process *process, int status, GError **error)
{
    int code = WIFEXITED(status) ? WEXITSTATUS(status) : SIGNALLED + WTERMSIG(status);
    if (process->spawn.status)
        *process->spawn.status = code;
    if (!code || (process->spawn.status && WIFEXITED(status)))
        return true;
    g_autofree char *lines = output_explain(process->output);
    int exit_status = process->step->flags & STEP_PASSES_STATUS ? code : 1;
    if (WIFEXITED(status))
        return fail_status(error, exit_status, "%s exited with status %d%s", process->name, code,
                           lines);
    int signal = WTERMSIG(status);
    const char *hint = signal == SIGKILL ? ", perhaps for lack of memory" : "";
    return fail_status(error, exit_status, "%s was ended by signal %d (%s)%s%s", process->name,
                       signal, g_strsignal(signal), hint, lines);
}

/* Ends a program that we have stopped following, and logs its last output. */
static void end_early(Process *process)
{
    if (self_stop_reason()) {
        self_end_processes();
    } else {
        kill(-process->pid, SIGKILL);
        (void)TEMP_FAILURE_RETRY(waitpid(process->pid, NULL, 0));
    }
    if (drain(process, &process->logged[READ_END], log_bytes, NULL))
        output_finish(process->output, NULL);
}

static void log_command(const Step *step, Words argv)
{
    g_autofree char *command = text_join_words(argv);
    step_log(step, "+ %s", command);
    step_record_command(step, argv);
}

bool step_spawn(Step *step, const Spawn *spawn, GError **error)
{
    if (!step_check_stop(error))
        return false;
    g_auto(Process) process = {.step = step, .logged = {-1, -1}, .captured = {-1, -1}};
    if (spawn)
        process.spawn = *spawn;
    bool is_relocated = !process.spawn.argv && step->relocation;
    if (!process.spawn.argv)
        process.spawn.argv = list_words(step->argv);
    if (!process.spawn.cwd)
        process.spawn.cwd = step->cwd;
    if (!process.spawn.silent)
        log_command(step, is_relocated ? step->relocation->planned : process.spawn.argv);
    process.name = g_path_get_basename(process.spawn.argv[0]);
    process.output = output_new(step, &process.spawn);

    if (!start(&process, error))
        return false;
    if (!follow(&process, error)) {
        end_early(&process);
        return false;
    }
    int status = 0;
    struct rusage usage = {0};
    (void)TEMP_FAILURE_RETRY(wait4(process.pid, &status, 0, &usage));
    if (process.spawn.peak_memory)
        *process.spawn.peak_memory = launch_peak_memory(&usage);
    return judge(&process, status, error);
}

bool step_execute(Step *step, GError **error)
{
    return step->function ? step->function(step, error) : step_spawn(step, NULL, error);
}
