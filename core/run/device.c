#include "core/run/device.h"

#include "core/base/processes.h"
#include "core/base/text.h"
#include "core/run/device_file.h"
#include "core/run/self.h"

#include <sys/inotify.h>

#define LEFTOVER_GRACE_MS 3000
#define LONGEST_NAP_MS 60000 /* the clock that leases expire by can be set */

struct DeviceLock {
    char *name;
    char *path;
    Fd fd;
    bool marked;
};

List *device_sources(const Workspace *ws)
{
    List *directories = list_new();
    g_ptr_array_add(directories, device_directory(ws));
    return directories;
}

static char *describe_holder(const Json *holder)
{
    g_autofree char *user = device_file_text(holder, "user");
    g_autofree char *workspace = device_file_text(holder, "workspace");
    return holder ? g_strdup_printf("job " JOB_ID " of %s in %s", json_get_int(holder, "job"), user,
                                    workspace)
                  : g_strdup("another job");
}

void device_show(const Workspace *ws, const char *name, GString *out)
{
    g_autofree char *path = device_path(ws, name);
    g_auto(Fd) fd = device_file_open(path, false, NULL);
    bool locked = fd_is_locked(fd, DEVICE_BYTE, 1);
    g_autoptr(Json) content = device_file_read(fd);
    const Json *holder = json_object_get(content, "holder"),
               *lease = json_object_get(content, "lease");
    g_autofree char *who = describe_holder(holder);
    g_autofree char *leased = lease ? lease_describe(lease) : NULL;
    if (locked || fd_is_locked(fd, DEVICE_BYTE, 1))
        text_pairf(out, "device", "busy: %s", who);
    else if (holder)
        text_pairf(out, "device", "dirty: %s left it in use; the next job cleans up first", who);
    else
        text_pair(out, "device", lease ? "leased" : "free");
    text_pair(out, "lease", leased);
}

DeviceLock *device_open(const Workspace *ws, const char *name, GError **error)
{
    g_autofree char *path = device_path(ws, name);
    Fd fd = device_file_open(path, true, error);
    return fd < 0 ? NULL
                  : g_memdup2(&(DeviceLock){g_strdup(name), g_steal_pointer(&path), fd},
                              sizeof(DeviceLock));
}

static bool keep_unless_leased(const DeviceLock *lock)
{
    g_autoptr(Json) content = device_file_read(lock->fd);
    bool leased = lease_keeps_us_out(json_object_get(content, "lease"));
    if (leased)
        fd_lock(lock->fd, F_UNLCK, DEVICE_BYTE, 1, false);
    return !leased;
}

bool device_try(DeviceLock *lock)
{
    return !fd_is_locked(lock->fd, FIRST_TICKET, 0) &&
           fd_lock(lock->fd, F_WRLCK, DEVICE_BYTE, 1, false) && keep_unless_leased(lock);
}

static void say_waiting(const DeviceLock *lock, const char *how, const char *who)
{
    g_autofree char *what = g_strdup_printf("for " NEED_DEVICE "%s, %s%s", lock->name, how, who);
    self_wait_begins(what);
}

/* Outside the line, so that the lease's owner can pass. */
static bool wait_out_lease(const DeviceLock *lock, GError **error)
{
    g_auto(Fd) changes = -1;
    for (bool watching = false;; watching = true) {
        g_autoptr(Json) content = device_file_read(lock->fd);
        const Json *lease = json_object_get(content, "lease");
        if (!lease_keeps_us_out(lease))
            return true;
        if (!watching) {
            changes = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
            if (inotify_add_watch(changes, lock->path, IN_MODIFY) < 0)
                return fail_errno(error, "cannot watch %s (see fs.inotify.max_user_instances)",
                                  lock->path);
            continue;
        }
        g_autofree char *whose = lease_describe(lease);
        say_waiting(lock, whose, "");
        int64_t expires = text_parse_time(json_get_text(lease, "expires"));
        int nap_ms =
            expires ? (int)CLAMP((expires - g_get_real_time()) / 1000 + 1, 0, LONGEST_NAP_MS) : -1;
        if (!step_poll(&(struct pollfd){changes, POLLIN}, 1, nap_ms, error))
            return false;
        char events[4096];
        G_GNUC_UNUSED ssize_t size = read(changes, events, sizeof events);
    }
}

static bool wait_for_bytes(const DeviceLock *lock, short type, off_t start, off_t length,
                           GError **error)
{
    while (step_check_stop(error)) {
        if (fd_lock(lock->fd, type, start, length, true))
            return true;
        if (errno != EINTR)
            return fail_errno(error, "cannot lock %s", lock->path);
    }
    return false;
}

/* A ticket is a lock on the byte whose offset is the time of arrival. It is our turn when we can
 * lock all the bytes before ours, and the kernel drops the tickets of those who die. */
static bool wait_in_line(const DeviceLock *lock, GError **error)
{
    g_autoptr(Json) content = device_file_read(lock->fd);
    g_autofree char *who = describe_holder(json_object_get(content, "holder"));
    say_waiting(lock, "behind ", who);
    off_t ticket = FIRST_TICKET + 1 + g_get_monotonic_time();
    while (!fd_lock(lock->fd, F_WRLCK, ticket, 1, false) && errno == EAGAIN)
        ticket++;
    bool ok = wait_for_bytes(lock, F_RDLCK, FIRST_TICKET, ticket - FIRST_TICKET, error) &&
              wait_for_bytes(lock, F_WRLCK, DEVICE_BYTE, 1, error);
    fd_lock(lock->fd, F_UNLCK, FIRST_TICKET, 0, false);
    return ok;
}

bool device_wait(DeviceLock *lock, GError **error)
{
    bool ok = true;
    do
        ok = wait_out_lease(lock, error) && wait_in_line(lock, error);
    while (ok && !keep_unless_leased(lock));
    self_wait_ends();
    return ok;
}

/* Takes `holder`, or NULL to clear the marker. With `only_of`, changes only that job's marker. */
static bool set_marker(int fd, Json *holder, const char *only_of, GError **error)
{
    g_autoptr(Json) owned = holder;
    g_autoptr(Json) content = device_file_begin(fd, error);
    if (!content)
        return false;
    const Json *old = json_object_get(content, "holder");
    if (only_of && (!streq(json_get_text(old, "tag"), only_of) ||
                    json_is_true(json_object_get(old, "outlives"))))
        return device_file_commit(fd, NULL, error);
    if (owned)
        json_object_set(content, "holder", owned);
    else
        json_object_del(content, "holder");
    return device_file_commit(fd, g_steal_pointer(&content), error);
}

static bool clean_up_after(const Json *holder, Step *step, GError **error)
{
    const Device *device = step->device;
    g_autofree char *who = describe_holder(holder);
    step_log(step, "# %s left %s in use; cleaning up first", who, device->name);
    /* A marker could name any job, so spare one that is alive. */
    g_autofree char *record =
        path_join(json_get_text(holder, "tag") ? json_get_text(holder, "tag") : "/", "record");
    g_auto(Fd) probe = open(record, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (json_get_text(holder, "tag") && !fd_is_locked(probe, 0, 1))
        processes_end(json_get_text(holder, "tag"), 0, LEFTOVER_GRACE_MS);
    Step recovery = {
        .plan = step->plan, .stage = step->stage, .needs = step->needs, .data = device->data};
    if (!device->recover || device->recover(&recovery, error))
        return true;
    g_prefix_error(error, "%s is dirty: %s left it in use, and cleaning up failed: ", device->name,
                   who);
    return false;
}

bool device_mark(DeviceLock *lock, Step *step, GError **error)
{
    Job *job = step->plan->job;
    g_autoptr(Json) content = device_file_read(lock->fd);
    const Json *dead = json_object_get(content, "holder");
    if ((dead && !clean_up_after(dead, step, error)) ||
        !job_note(job, json_pack("{so}", "device", json_text(lock->path)), error))
        return false;
    g_autofree char *tag = job_tag(job);
    Json *holder = json_pack("{sI so so so sb}", "job", (json_int_t)job->id, "user",
                             json_text(g_get_user_name()), "workspace", json_text(job->ws->root),
                             "tag", json_text(tag), "outlives", step->device->recover != NULL);
    lock->marked = set_marker(lock->fd, holder, NULL, error);
    return lock->marked;
}

void device_close(DeviceLock *lock, bool clean)
{
    if (lock->marked && clean)
        set_marker(lock->fd, NULL, NULL, NULL);
    close(lock->fd);
    g_free(lock->name);
    g_free(lock->path);
    g_free(lock);
}

void device_forget(const char *path, const char *tag)
{
    g_auto(Fd) fd = device_file_open(path, true, NULL);
    if (fd >= 0)
        set_marker(fd, NULL, tag, NULL);
}
