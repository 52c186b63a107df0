#include "fs/worker/worker.h"

#include "fs/worker/process.h"
#include "fs/worker/transfer.h"

#include <glib-unix.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#define WORKER_NAME "merlinfs-worker"
#define NESTED_NAME "merlinfs-nested" /* while it serves a worker of another mount */

/* Whether the present call may store a job. The loop, to abandon the call, and the worker, to store
 * the job, race to change this from JOB_UNDECIDED, in memory that they share. */
enum { JOB_UNDECIDED, JOB_FORBIDDEN, JOB_ALLOWED };

struct Worker {
    pid_t pid;
    Fd socket;
    atomic_int *decision;
    OutputFunc on_output;
    Transfer input;
    Transfer output;
    guint sender;   /* a source, while the input waits for room in the socket */
    guint receiver; /* a source */
};

static int last_shared = STDERR_FILENO;
static GHashTable *shared;       /* the descriptors that workers keep */
static GHashTable *groups;       /* each worker leads a process group */
static atomic_int *own_decision; /* in a worker */

void worker_share(int fd)
{
    if (!shared)
        shared = g_hash_table_new(NULL, NULL);
    g_hash_table_add(shared, GINT_TO_POINTER(fd));
    last_shared = MAX(last_shared, fd);
}

static bool may_submit(void)
{
    int found = JOB_UNDECIDED;
    atomic_compare_exchange_strong(own_decision, &found, JOB_ALLOWED);
    return found != JOB_FORBIDDEN;
}

/* A link may lead from one mount into another, but not on from there, which could go round for
 * ever. A worker's process name tells other mounts how deep its request is. */
static bool call_unless_nested(Workspace *ws, WorkFunc function, Message *input, Message *output,
                               GError **error)
{
    pid_t caller = (pid_t)message_int(input, "caller");
    g_autofree char *caller_name = caller ? process_name(getpgid(caller)) : NULL;
    if (streq(caller_name, NESTED_NAME))
        return fail(error, EDEADLK, "links lead from mount to mount");
    prctl(PR_SET_NAME, streq(caller_name, WORKER_NAME) ? NESTED_NAME : WORKER_NAME);
    ws->env_is_stale = true;
    return function(ws, input, output, error);
}

static bool serve_next_call(Workspace *ws, int socket)
{
    Transfer transfer = {0};
    if (transfer_receive(&transfer, socket) != TRANSFER_WHOLE)
        return false;
    WorkFunc function = transfer.header.function;
    g_autoptr(Message) input = transfer_take(&transfer);
    g_autoptr(Message) output = message_new();
    g_autoptr(GError) error = NULL;
    ws->may_submit = may_submit;
    if (!call_unless_nested(ws, function, input, output, &error))
        message_set_error(output, "error", error);
    transfer = transfer_of(NULL, message_pack(output));
    return transfer_send(&transfer, socket) == TRANSFER_WHOLE;
}

static void close_unshared_descriptors(void)
{
    for (int fd = STDERR_FILENO + 1; fd < last_shared; fd++)
        if (!g_hash_table_contains(shared, GINT_TO_POINTER(fd)))
            close(fd);
    close_range((unsigned)last_shared + 1, ~0U, 0);
}

static G_NORETURN void serve(Workspace *ws, int socket, pid_t mount)
{
    worker_share(socket);
    close_unshared_descriptors();
    prctl(PR_SET_NAME, WORKER_NAME);
    /* If a worker outlived the mount, a line could become a job after its write has failed. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    (void)signal(SIGCHLD, SIG_DFL);
    while (getppid() == mount && serve_next_call(ws, socket))
        ;
    _exit(0);
}

static gboolean on_readable(int socket, GIOCondition condition, void *data)
{
    Worker *worker = data;
    TransferProgress progress = transfer_receive(&worker->output, socket);
    if (progress == TRANSFER_WAITS)
        return G_SOURCE_CONTINUE;
    g_autoptr(Message) output = progress == TRANSFER_WHOLE ? transfer_take(&worker->output) : NULL;
    worker->on_output(worker, output);
    return G_SOURCE_CONTINUE;
}

static Worker *fail_to_start(GError **error)
{
    fail_errno(error, "the mount cannot start a process to answer this");
    return NULL;
}

static void lead_own_group(pid_t pid)
{
    setpgid(pid, pid);
    if (!groups)
        groups = g_hash_table_new(NULL, NULL);
    g_hash_table_add(groups, GINT_TO_POINTER(pid));
}

static void listen_to(Worker *worker)
{
    g_unix_set_fd_nonblocking(worker->socket, TRUE, NULL);
    worker->receiver = g_unix_fd_add(worker->socket, G_IO_IN | G_IO_HUP, on_readable, worker);
    /* Otherwise GLib spends four system calls on each output, to hide it from nested loops. */
    g_source_set_can_recurse(g_main_context_find_source_by_id(NULL, worker->receiver), TRUE);
}

Worker *worker_start(Workspace *ws, OutputFunc on_output, GError **error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return fail_to_start(error);
    g_auto(Fd) ours = ends[0];
    g_auto(Fd) theirs = ends[1];
    atomic_int *decision =
        mmap(NULL, sizeof *decision, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (decision == MAP_FAILED)
        return fail_to_start(error);
    pid_t mount = getpid();
    pid_t pid = fork();
    if (pid < 0) {
        fail_to_start(error);
        munmap(decision, sizeof *decision);
        return NULL;
    }
    if (pid == 0) {
        own_decision = decision;
        serve(ws, theirs, mount);
    }
    lead_own_group(pid);
    Worker *worker = g_new(Worker, 1);
    *worker = (Worker){
        .pid = pid,
        .socket = g_steal_fd(&ours),
        .decision = decision,
        .on_output = on_output,
    };
    listen_to(worker);
    return worker;
}

/* A broken socket is noticed by the receiver. */
static gboolean on_writable(int socket, GIOCondition condition, void *data)
{
    Worker *worker = data;
    if (transfer_send(&worker->input, socket) == TRANSFER_WAITS)
        return G_SOURCE_CONTINUE;
    worker->sender = 0;
    return G_SOURCE_REMOVE;
}

void worker_send(Worker *worker, WorkFunc function, GBytes *input)
{
    atomic_store(worker->decision, JOB_UNDECIDED);
    worker->input = transfer_of(function, input);
    if (transfer_send(&worker->input, worker->socket) == TRANSFER_WAITS)
        worker->sender = g_unix_fd_add(worker->socket, G_IO_OUT, on_writable, worker);
}

bool worker_forbid_job(Worker *worker)
{
    int found = JOB_UNDECIDED;
    return atomic_compare_exchange_strong(worker->decision, &found, JOB_FORBIDDEN);
}

void worker_kill(Worker *worker)
{
    kill(-worker->pid, SIGKILL);
    g_hash_table_remove(groups, GINT_TO_POINTER(worker->pid));
    g_clear_handle_id(&worker->sender, g_source_remove);
    g_source_remove(worker->receiver);
    close(worker->socket);
    munmap(worker->decision, sizeof *worker->decision);
    transfer_clear(&worker->input);
    transfer_clear(&worker->output);
    g_free(worker);
}

bool worker_is_blocked(const Worker *worker)
{
    return !process_is_running(worker->pid);
}

bool worker_owns_thread(pid_t thread)
{
    return thread && groups && g_hash_table_contains(groups, GINT_TO_POINTER(getpgid(thread)));
}
