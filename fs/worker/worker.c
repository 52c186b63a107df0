#include "fs/worker/worker.h"

#include "fs/worker/process.h"
#include "fs/worker/transfer.h"

#include <glib-unix.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#define WORKER_NAME "merlinfs-worker"
#define NESTED_NAME "merlinfs-nested" /* while it answers a worker of another mount */

/* The loop and the worker race to change this from UNDECIDED, in memory that they share. */
enum { JOB_UNDECIDED, JOB_FORBIDDEN, JOB_ALLOWED };

struct Worker {
    pid_t pid;
    Fd socket;
    atomic_int *decision;
    HeardFunc heard;
    Transfer input, output;
    guint sender, receiver; /* sources */
};

static int last_shared = STDERR_FILENO;
static GHashTable *shared;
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

/* Links may lead from one mount into another, but not on from there: that could go round for ever.
 */
static bool answer_unless_nested(Workspace *ws, WorkFunc function, Message *input, Message *output,
                                 GError **error)
{
    pid_t caller = (pid_t)message_int(input, "caller");
    g_autofree char *name = caller ? process_name(getpgid(caller)) : NULL;
    if (streq(name, NESTED_NAME))
        return fail(error, EDEADLK, "links lead from mount to mount");
    prctl(PR_SET_NAME, streq(name, WORKER_NAME) ? NESTED_NAME : WORKER_NAME);
    ws->env_is_stale = true;
    return function(ws, input, output, error);
}

static bool answer_next(Workspace *ws, int socket)
{
    Transfer transfer = {0};
    if (transfer_receive(&transfer, socket) != TRANSFER_WHOLE)
        return false;
    WorkFunc function = transfer.header.function;
    g_autoptr(Message) input = transfer_take(&transfer);
    g_autoptr(Message) output = message_new();
    g_autoptr(GError) error = NULL;
    ws->may_submit = may_submit;
    if (!answer_unless_nested(ws, function, input, output, &error))
        message_set_error(output, "error", error);
    transfer = transfer_of(NULL, message_pack(output));
    return transfer_send(&transfer, socket) == TRANSFER_WHOLE;
}

static G_NORETURN void serve(Workspace *ws, int socket, pid_t mount)
{
    worker_share(socket);
    for (int fd = STDERR_FILENO + 1; fd < last_shared; fd++)
        if (!g_hash_table_contains(shared, GINT_TO_POINTER(fd)))
            close(fd);
    close_range((unsigned)last_shared + 1, ~0U, 0);
    prctl(PR_SET_NAME, WORKER_NAME);
    prctl(PR_SET_PDEATHSIG, SIGKILL); /* or a line could become a job after its write has failed */
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    (void)signal(SIGCHLD, SIG_DFL);
    while (getppid() == mount && answer_next(ws, socket))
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
    worker->heard(worker, output);
    return G_SOURCE_CONTINUE;
}

static atomic_int *map_decision(void)
{
    void *page =
        mmap(NULL, sizeof(atomic_int), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    return page == MAP_FAILED ? NULL : page;
}

Worker *worker_start(Workspace *ws, HeardFunc heard, GError **error)
{
    int ends[2] = {-1, -1};
    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends);
    g_auto(Fd) ours = ends[0];
    g_auto(Fd) theirs = ends[1];
    atomic_int *decision = ours >= 0 ? map_decision() : NULL;
    pid_t mount = getpid();
    pid_t pid = decision ? fork() : -1;
    if (pid < 0) {
        fail_errno(error, "the mount cannot start a process to answer this");
        if (decision)
            munmap(decision, sizeof *decision);
        return NULL;
    }
    if (pid == 0) {
        own_decision = decision;
        serve(ws, theirs, mount);
    }
    setpgid(pid, pid);
    if (!groups)
        groups = g_hash_table_new(NULL, NULL);
    g_hash_table_add(groups, GINT_TO_POINTER(pid));
    g_unix_set_fd_nonblocking(ours, TRUE, NULL);
    Worker *worker = g_new(Worker, 1);
    *worker =
        (Worker){.pid = pid, .socket = g_steal_fd(&ours), .decision = decision, .heard = heard};
    worker->receiver = g_unix_fd_add(worker->socket, G_IO_IN | G_IO_HUP, on_readable, worker);
    /* Or GLib spends four system calls on each output, to keep a nested loop from it. */
    g_source_set_can_recurse(g_main_context_find_source_by_id(NULL, worker->receiver), TRUE);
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
