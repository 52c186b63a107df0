#include "core/plan/self.h"

#include "core/base/processes.h"
#include "core/job/status.h"
#include "core/plan/directories.h"
#include "core/plan/link.h"

#include <signal.h>
#include <sys/time.h>
#include <sys/wait.h>

#define DELIVERY_PAUSE_US 50000
#define NUDGE_US 100000
#define ANNOUNCE_GAP_US 10000
#define MOST_POLLED 64

static volatile sig_atomic_t stop_reason;

static struct {
    Job *job;
    bool worker;
    Fd link;
    bool declared;
    Fd log;
    Json *held;
    Json *wanted; /* until the runner grants it */
    char *bound_for;
    bool waiting_outside;
    bool shows_wait;
    struct itimerval clock; /* what is left, while it is stopped */
    int64_t announced;
    bool owes_announcement;
} self = {.link = -1, .log = -1};

/* The timer goes on interrupting, in case this came just before a call that blocks. */
static void on_stop_signal(int signal)
{
    if (stop_reason != STOP_SIGNAL && (signal != SIGALRM || stop_reason == STOP_NONE))
        stop_reason = signal == SIGALRM ? STOP_TIMEOUT : STOP_SIGNAL;
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = NUDGE_US}, NULL);
}

void self_catch_signals(void)
{
    sigset_t none;
    sigemptyset(&none);
    const int signals[] = {SIGTERM, SIGINT, SIGALRM};
    for (size_t i = 0; i < G_N_ELEMENTS(signals); i++)
        sigaction(signals[i], &(struct sigaction){.sa_handler = on_stop_signal}, NULL);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

void self_attach(Job *job, int link)
{
    self.link = link;
    self.job = job;
    self.held = json_object();
}

void self_become_worker(void)
{
    self.worker = true;
    self.declared = false;
    self.clock = (struct itimerval){0};
    fd_close(&self.link);
    json_object_clear(self.held);
    directories_forget();
}

StopReason self_stop_reason(void)
{
    return (StopReason)stop_reason;
}

static void stop_clock(void)
{
    struct itimerval left;
    if (!stop_reason && setitimer(ITIMER_REAL, &(struct itimerval){0}, &left) == 0 &&
        timerisset(&left.it_value))
        self.clock = left;
}

static void start_clock(void)
{
    if (stop_reason || self.job->state != JOB_RUNNING || !timerisset(&self.clock.it_value))
        return;
    setitimer(ITIMER_REAL, &self.clock, NULL);
    self.clock = (struct itimerval){0};
}

void self_set_timeout(double seconds)
{
    int64_t microseconds = seconds > 0 ? MAX(1, (int64_t)(seconds * G_USEC_PER_SEC)) : 0;
    stop_clock();
    self.clock = (struct itimerval){
        .it_value = {microseconds / G_USEC_PER_SEC, microseconds % G_USEC_PER_SEC}};
    start_clock();
}

void self_clear_stop(void)
{
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    self.clock = (struct itimerval){0};
    stop_reason = STOP_NONE;
}

bool step_check_stop(GError **error)
{
    return !stop_reason || fail(error, ECANCELED, "stopped");
}

bool self_deliver(Fd *link, const Json *message, GError **error)
{
    for (;;) {
        g_autoptr(GError) cause = NULL;
        if (link_deliver(self.job->ws, link, message, &cause))
            return true;
        if (!g_error_matches(cause, FAILURE, EAGAIN))
            return fail_with(error, &cause);
        if (!step_check_stop(error))
            return false;
        g_usleep(DELIVERY_PAUSE_US);
    }
}

/* The whole truth each time, so that a new runner needs nothing else. */
static bool declare(GError **error)
{
    g_autoptr(Json) message =
        json_pack("{sI sO sO* ss* sb sb}", "job", (json_int_t)self.job->id, "holds", self.held,
                  "wants", self.wanted, "bound_for", self.bound_for, "worker", self.worker,
                  "started", self.job->state == JOB_RUNNING || self.waiting_outside);
    return self.declared = self_deliver(&self.link, message, error);
}

void self_announce(void)
{
    int64_t now = g_get_monotonic_time();
    self.owes_announcement = now - self.announced < ANNOUNCE_GAP_US;
    if (self.owes_announcement || self.link < 0)
        return;
    g_autoptr(Json) message = json_pack("{sI}", "changed", (json_int_t)self.job->id);
    link_send(self.link, message);
    self.announced = now;
}

static void show_wait(const char *what)
{
    if (self.worker || (!what && !self.shows_wait))
        return;
    self.shows_wait = what != NULL;
    job_set_progress(self.job, "waiting", what);
    self_announce();
}

static bool hear_runner(GError **error)
{
    g_autoptr(Json) message = link_receive(self.link);
    if (!message) {
        fd_close(&self.link);
        return declare(error);
    }
    if (self.wanted && json_get_text(message, "waiting"))
        show_wait(json_get_text(message, "waiting"));
    if (self.wanted && json_equal(json_object_get(message, "granted"), self.wanted)) {
        json_decref(self.held);
        self.held = g_steal_pointer(&self.wanted);
    }
    return true;
}

/* Also returns after a message from the runner, and after a signal. */
static bool poll_once(struct pollfd *fds, int count, int timeout_ms, GError **error)
{
    struct pollfd all[MOST_POLLED + 1];
    g_assert(count <= MOST_POLLED);
    for (int i = 0; i < count; i++)
        all[i] = (struct pollfd){fds[i].fd, fds[i].events, 0};
    all[count] = (struct pollfd){self.link, POLLIN, 0};
    int most_ms = self.owes_announcement ? ANNOUNCE_GAP_US / 1000 : -1;
    if (!stop_reason)
        poll(all, (nfds_t)count + 1, (int)MIN((unsigned)timeout_ms, (unsigned)most_ms));
    for (int i = 0; i < count; i++)
        fds[i].revents = all[i].revents;
    if (self.owes_announcement)
        self_announce();
    /* Without a runner a step can still go on, unless it is waiting for one. */
    return step_check_stop(error) &&
           (!all[count].revents || hear_runner(self.wanted ? error : NULL) || !self.wanted);
}

bool step_poll(struct pollfd *fds, int count, int timeout_ms, GError **error)
{
    int64_t deadline = g_get_monotonic_time() + (int64_t)timeout_ms * 1000;
    while (poll_once(fds, count, timeout_ms, error)) {
        for (int i = 0; i < count; i++)
            if (fds[i].revents)
                return true;
        if (timeout_ms >= 0 &&
            (timeout_ms = (int)((deadline - g_get_monotonic_time() + 999) / 1000)) <= 0)
            return true;
    }
    return false;
}

static void drop_unless_in(Json *held, const Json *needs)
{
    const char *name = NULL;
    Json *amount = NULL;
    void *next = NULL;
    json_object_foreach_safe (held, next, name, amount) {
        if (!json_equal(amount, json_object_get(needs, name)))
            json_object_del(held, name);
    }
}

static bool hold_from_runner(Json *needs, GError **error)
{
    if (json_equal(needs, self.held) && self.declared)
        return true;
    drop_unless_in(self.held, needs);
    if (json_equal(needs, self.held))
        return declare(error);
    /* On the disk first: a new runner takes these as held until it hears otherwise. */
    if (!self.worker && !job_note(self.job, json_pack("{sO}", "needs", needs), error))
        return false;
    self.wanted = json_copy(needs);
    stop_clock();
    bool ok = declare(error);
    while (ok && self.wanted)
        ok = poll_once(NULL, 0, -1, error);
    json_decref(g_steal_pointer(&self.wanted));
    if (!ok)
        declare(NULL);
    show_wait(NULL);
    start_clock();
    return ok;
}

/* Holds no CPU slot meanwhile, which the job that it waits for might be waiting for in turn. */
static bool wait_for_directories(Json *needs, const char *lacked, GError **error)
{
    g_autoptr(Json) places = json_copy(needs);
    FOR_EACH_WORD (name, WORDS(NEED_CPU, NEED_MEMORY, NEED_MACHINE))
        json_object_del(places, name);
    if (!hold_from_runner(places, error))
        return false;
    g_autofree char *what = g_strdup_printf("for %s, which another workspace has", lacked);
    self_wait_begins(what);
    while (lacked && step_check_stop(error))
        lacked = directories_lock(self.job->ws, needs, true);
    self_wait_ends();
    return !lacked && hold_from_runner(needs, error);
}

bool self_hold(Json *needs, GError **error)
{
    directories_keep_only(needs);
    if (!hold_from_runner(needs, error))
        return false;
    const char *lacked = directories_lock(self.job->ws, needs, false);
    return !lacked || wait_for_directories(needs, lacked, error);
}

void self_head_for(const Device *device)
{
    g_free(self.bound_for);
    self.bound_for = device ? need_of_device(device->name) : NULL;
}

void self_wait_begins(const char *what)
{
    stop_clock();
    show_wait(what);
    self.waiting_outside = true;
    declare(NULL);
}

void self_wait_ends(void)
{
    show_wait(NULL);
    start_clock();
}

bool self_begin(GError **error)
{
    if (self.job->state == JOB_RUNNING)
        return true;
    if (!step_check_stop(error) || !job_begin(self.job, error))
        return false;
    start_clock();
    return declare(error);
}

bool self_open_log(GError **error)
{
    g_autofree char *path = job_path(self.job, "log");
    self.log = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    return self.log >= 0 || fail_errno(error, "cannot create %s", path);
}

bool self_log(const char *text, size_t size, GError **error)
{
    if (!fd_write(self.log, text, size))
        return fail_errno(error, "cannot write the log of job " JOB_ID, self.job->id);
    self_announce();
    return true;
}

void self_end_processes(void)
{
    if (self.worker) /* its supervisor does it, for all */
        return;
    g_autofree char *tag = job_tag(self.job);
    processes_end(tag, getpid(), TERM_GRACE_MS);
    while (waitpid(-1, NULL, WNOHANG) > 0)
        ;
}

void self_leave(void)
{
    g_autoptr(Json) message = json_pack("{sI}", "look", (json_int_t)self.job->id);
    if (!link_send(self.link, message))
        link_look(self.job->ws, self.job->id);
}
