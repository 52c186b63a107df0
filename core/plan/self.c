#include "core/plan/self.h"

#include "core/base/processes.h"
#include "core/job/status.h"
#include "core/plan/directories.h"
#include "core/plan/link.h"

#include <signal.h>
#include <sys/time.h>
#include <sys/wait.h>

#define DELIVERY_PAUSE_US 50000
#define INTERRUPT_AGAIN_US 100000
#define ANNOUNCE_GAP_MS 10
#define MOST_POLLED 64

static volatile sig_atomic_t stop_reason;

static struct {
    Job *job;
    bool is_worker;
    Fd log;
    struct itimerval time_left; /* while the clock is stopped */

    Fd link;
    bool has_claimed; /* the runner has heard what we hold */
    Needs *holds;
    Needs *wants; /* until the runner grants it */
    char *next_device;
    bool has_waited_outside;
    bool shows_wait;

    int64_t announced; /* when the runner was last told of a change */
    bool owes_announcement;
} self = {.link = -1, .log = -1};

/* The timer goes on interrupting, in case the signal came just before a call that blocks. */
static void on_stop_signal(int signal)
{
    if (signal != SIGALRM)
        stop_reason = STOP_SIGNAL;
    else if (stop_reason == STOP_NONE)
        stop_reason = STOP_TIMEOUT;
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = INTERRUPT_AGAIN_US}, NULL);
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
    self.holds = needs_new();
}

void self_become_worker(void)
{
    self.is_worker = true;
    self.has_claimed = false;
    self.time_left = (struct itimerval){0};
    fd_close(&self.link);
    g_ptr_array_set_size(self.holds, 0);
    directories_forget();
}

StopReason self_stop_reason(void)
{
    return (StopReason)stop_reason;
}

static void stop_clock(void)
{
    struct itimerval left;
    if (stop_reason || setitimer(ITIMER_REAL, &(struct itimerval){0}, &left) != 0)
        return;
    if (timerisset(&left.it_value))
        self.time_left = left;
}

static void start_clock(void)
{
    if (stop_reason || self.job->state != JOB_RUNNING || !timerisset(&self.time_left.it_value))
        return;
    setitimer(ITIMER_REAL, &self.time_left, NULL);
    self.time_left = (struct itimerval){0};
}

void self_set_timeout(double seconds)
{
    int64_t microseconds = 0;
    if (seconds > 0)
        microseconds = MAX(1, (int64_t)(seconds * G_USEC_PER_SEC));
    stop_clock();
    self.time_left = (struct itimerval){.it_value = {.tv_sec = microseconds / G_USEC_PER_SEC,
                                                     .tv_usec = microseconds % G_USEC_PER_SEC}};
    start_clock();
}

void self_clear_stop(void)
{
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    self.time_left = (struct itimerval){0};
    stop_reason = STOP_NONE;
}

bool step_check_stop(GError **error)
{
    return !stop_reason || fail(error, ECANCELED, "stopped");
}

bool self_deliver(Fd *link, const LinkMessage *message, GError **error)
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

/* A claim says everything each time, so that a new runner needs nothing else. */
static bool send_claim(GError **error)
{
    LinkMessage claim = {
        .kind = LINK_CLAIM,
        .job = self.job->id,
        .holds = self.holds,
        .wants = self.wants,
        .next_device = self.next_device,
        .is_worker = self.is_worker,
        .has_started = self.job->state == JOB_RUNNING || self.has_waited_outside,
    };
    self.has_claimed = self_deliver(&self.link, &claim, error);
    return self.has_claimed;
}

/* An announcement that follows another too soon is left to the next poll. */
void self_announce(void)
{
    int64_t now = g_get_monotonic_time();
    self.owes_announcement = now - self.announced < ANNOUNCE_GAP_MS * 1000;
    if (self.owes_announcement || self.link < 0)
        return;
    link_send(self.link, &(LinkMessage){.kind = LINK_CHANGED, .job = self.job->id});
    self.announced = now;
}

static void show_wait(const char *what)
{
    if (self.is_worker || (!what && !self.shows_wait))
        return;
    self.shows_wait = what != NULL;
    job_set_progress(self.job, "waiting", what);
    self_announce();
}

/* Fails only if the runner has gone and no new one can be reached. */
static bool hear_runner(GError **error)
{
    g_autoptr(LinkMessage) message = link_receive(self.link);
    if (!message) {
        fd_close(&self.link);
        return send_claim(error);
    }
    if (!self.wants)
        return true;
    if (message->kind == LINK_WAITING)
        show_wait(message->reason);
    if (message->kind == LINK_GRANTED && needs_equal(message->holds, self.wants)) {
        needs_free(self.holds);
        self.holds = g_steal_pointer(&self.wants);
    }
    return true;
}

/* Polls the link to the runner as well, and tells whether that is ready. */
static bool poll_with_link(struct pollfd *fds, int count, int timeout_ms)
{
    struct pollfd all[MOST_POLLED + 1];
    g_assert(count <= MOST_POLLED);
    for (int i = 0; i < count; i++)
        all[i] = (struct pollfd){.fd = fds[i].fd, .events = fds[i].events};
    all[count] = (struct pollfd){.fd = self.link, .events = POLLIN};
    if (!stop_reason)
        poll(all, (nfds_t)count + 1, timeout_ms);
    for (int i = 0; i < count; i++)
        fds[i].revents = all[i].revents;
    return all[count].revents;
}

/* Also returns after a message from the runner, and after a signal. */
static bool poll_once(struct pollfd *fds, int count, int timeout_ms, GError **error)
{
    if (self.owes_announcement && (timeout_ms < 0 || timeout_ms > ANNOUNCE_GAP_MS))
        timeout_ms = ANNOUNCE_GAP_MS;
    bool runner_speaks = poll_with_link(fds, count, timeout_ms);
    if (self.owes_announcement)
        self_announce();
    if (!step_check_stop(error))
        return false;
    if (!runner_speaks)
        return true;
    if (self.wants)
        return hear_runner(error);
    hear_runner(NULL); /* a step that waits for no grant can go on without a runner */
    return true;
}

static bool any_is_ready(const struct pollfd *fds, int count)
{
    for (int i = 0; i < count; i++)
        if (fds[i].revents)
            return true;
    return false;
}

bool step_poll(struct pollfd *fds, int count, int timeout_ms, GError **error)
{
    int64_t deadline = g_get_monotonic_time() + (int64_t)timeout_ms * 1000;
    while (poll_once(fds, count, timeout_ms, error)) {
        if (any_is_ready(fds, count))
            return true;
        if (timeout_ms < 0)
            continue;
        timeout_ms = (int)((deadline - g_get_monotonic_time() + 999) / 1000);
        if (timeout_ms <= 0)
            return true;
    }
    return false;
}

static void release_all_but(const Needs *needs)
{
    for (guint i = self.holds->len; i--;)
        if (!needs_include(needs, self.holds->pdata[i]))
            g_ptr_array_remove_index(self.holds, i);
}

static bool wait_for_grant(const Needs *needs, GError **error)
{
    self.wants = needs_copy(needs);
    stop_clock();
    bool ok = send_claim(error);
    while (ok && self.wants)
        ok = poll_once(NULL, 0, -1, error);
    g_clear_pointer(&self.wants, needs_free);
    if (!ok)
        send_claim(NULL); /* which withdraws the request */
    show_wait(NULL);
    start_clock();
    return ok;
}

static bool hold_from_runner(const Needs *needs, GError **error)
{
    if (self.has_claimed && needs_equal(needs, self.holds))
        return true;
    release_all_but(needs);
    if (needs_equal(needs, self.holds))
        return send_claim(error);
    /* The needs go on the disk first: a new runner takes them as held until it hears otherwise. */
    if (!self.is_worker && !job_update(self.job, &(JobChange){.needs = needs}, error))
        return false;
    return wait_for_grant(needs, error);
}

/* We hold no CPU slot meanwhile, since the job that we wait for might be waiting for one. */
static bool wait_for_directories(const Needs *needs, const char *lacked, GError **error)
{
    g_autoptr(Needs) meanwhile = needs_without_computing(needs);
    if (!hold_from_runner(meanwhile, error))
        return false;
    g_autofree char *what = g_strdup_printf("for %s, which another workspace has", lacked);
    self_wait_begins(what);
    while (lacked && step_check_stop(error))
        lacked = directories_lock(self.job->ws, needs, true);
    self_wait_ends();
    return !lacked && hold_from_runner(needs, error);
}

bool self_hold(const Needs *needs, GError **error)
{
    directories_keep_only(needs);
    if (!hold_from_runner(needs, error))
        return false;
    const char *lacked = directories_lock(self.job->ws, needs, false);
    return !lacked || wait_for_directories(needs, lacked, error);
}

void self_set_next_device(const Device *device)
{
    g_free(self.next_device);
    self.next_device = device ? need_of_device(device->name) : NULL;
}

void self_wait_begins(const char *what)
{
    stop_clock();
    show_wait(what);
    self.has_waited_outside = true;
    send_claim(NULL);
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
    return send_claim(error);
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
    if (self.is_worker) /* the supervisor ends those of all its workers */
        return;
    g_autofree char *tag = job_tag(self.job);
    processes_end(tag, getpid(), TERM_GRACE_MS);
    while (waitpid(-1, NULL, WNOHANG) > 0)
        ;
}

void self_leave(void)
{
    if (!link_send(self.link, &(LinkMessage){.kind = LINK_LOOK, .job = self.job->id}))
        link_look(self.job->ws, self.job->id);
}
