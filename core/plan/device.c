/* A job takes a device in two moves. It adds a hold, and keeps that unless it then finds another
 * live hold, or another user's lease. Then it cleans up after any marker, and adds its own. Jobs
 * that must wait add tickets, which give their order. */
#include "core/plan/device.h"

#include "core/base/processes.h"
#include "core/base/text.h"
#include "core/plan/device_file.h"
#include "core/plan/self.h"

#include <sys/inotify.h>

#define LEFTOVER_GRACE_MS 3000
#define LONGEST_PAUSE_MS 60000 /* the clock that leases expire by can be set */

/* How long a free device is left to one who is ahead in line, and may be stopped. */
#define TURN_PATIENCE_US 1000000
#define TURN_PAUSE_MS 5

struct DeviceLock {
    const Workspace *ws;
    char *name;
    JobId job;
    DeviceFile *hold;
    DeviceFile *marker;
};

List *device_sources(const Workspace *ws)
{
    List *directories = list_new();
    g_ptr_array_add(directories, device_directory(ws));
    return directories;
}

static char *describe_job(const DeviceFile *file)
{
    g_autofree char *user = device_file_user(file);
    g_autofree char *workspace = device_file_text(file, "workspace");
    return g_strdup_printf("job " JOB_ID " of %s in %s", json_get_int(file->content, "job"), user,
                           workspace);
}

/* The oldest file of that kind that is alive, other than `except`; or NULL. */
static DeviceFile *find_alive(const Workspace *ws, const char *name, const char *kind,
                              const DeviceFile *except)
{
    g_autoptr(GPtrArray) files = device_files(ws, name, kind);
    FOR_EACH (const DeviceFile, file, files) {
        bool is_excepted = except && streq(file->path, except->path);
        if (file->is_alive && !is_excepted)
            return g_ptr_array_steal_index(files, file_index);
    }
    return NULL;
}

static bool is_cleaned(const GPtrArray *notes, const DeviceFile *marker)
{
    FOR_EACH (const DeviceFile, note, notes)
        if (note->user == geteuid() && streq(json_get_text(note->content, "marker"), marker->path))
            return true;
    return false;
}

/* Another user's word that they have cleaned up does not count, or anyone could hide a marker. */
static GPtrArray *find_markers(const Workspace *ws, const char *name)
{
    GPtrArray *markers = device_files(ws, name, DEVICE_MARKER);
    if (!markers->len)
        return markers;
    g_autoptr(GPtrArray) notes = device_files(ws, name, DEVICE_CLEANED);
    for (guint i = markers->len; i--;)
        if (is_cleaned(notes, markers->pdata[i]))
            g_ptr_array_remove_index(markers, i);
    return markers;
}

void device_show(const Workspace *ws, const char *name, GString *out)
{
    /* A job has its hold for longer than its marker, so a look on each side misses no holder. */
    g_autoptr(DeviceFile) hold = find_alive(ws, name, DEVICE_HOLD, NULL);
    g_autoptr(GPtrArray) markers = find_markers(ws, name);
    if (!hold)
        hold = find_alive(ws, name, DEVICE_HOLD, NULL);
    g_autoptr(DeviceFile) lease = lease_in_force(ws, name);
    if (hold) {
        g_autofree char *who = describe_job(hold);
        text_pairf(out, "device", "busy: %s", who);
    } else if (markers->len) {
        g_autofree char *who = describe_job(markers->pdata[0]);
        text_pairf(out, "device", "dirty: %s left it in use; the next job cleans up first", who);
    } else {
        text_pair(out, "device", lease ? "leased" : "free");
    }
    if (lease) {
        g_autofree char *leased = lease_describe(lease);
        text_pair(out, "lease", leased);
    }
}

/* A note that we have cleaned up is of use for as long as its marker is there. */
static bool is_of_no_use(const DeviceFile *file)
{
    const char *marker = json_get_text(file->content, "marker");
    return !file->is_alive && !(marker && file_exists(marker));
}

static void remove_own_dead_files(const Workspace *ws, const char *name, const char *kind)
{
    g_autoptr(GPtrArray) files = device_files(ws, name, kind);
    FOR_EACH (const DeviceFile, file, files)
        if (file->user == geteuid() && is_of_no_use(file))
            device_file_remove(file);
}

DeviceLock *device_open(const Workspace *ws, const char *name, JobId job)
{
    FOR_EACH_WORD (kind, WORDS(DEVICE_TICKET, DEVICE_HOLD, DEVICE_CLEANED))
        remove_own_dead_files(ws, name, kind);
    DeviceLock *lock = g_new(DeviceLock, 1);
    *lock = (DeviceLock){.ws = ws, .name = g_strdup(name), .job = job};
    return lock;
}

static Json *name_our_job(const DeviceLock *lock)
{
    return json_pack("{sI so}", "job", (json_int_t)lock->job, "workspace",
                     json_text(lock->ws->root));
}

static bool is_leased_to_another(const DeviceLock *lock)
{
    g_autoptr(DeviceFile) lease = lease_in_force(lock->ws, lock->name);
    return lease_keeps_us_out(lease);
}

/* Each shows its hold before it looks for others, so of two at once at least one steps back.
 * Leaves `lock->hold` NULL if we did. */
static bool try_for_hold(DeviceLock *lock, GError **error)
{
    lock->hold = device_file_add(lock->ws, lock->name, DEVICE_HOLD, name_our_job(lock), error);
    if (!lock->hold)
        return false;
    g_autoptr(DeviceFile) rival = find_alive(lock->ws, lock->name, DEVICE_HOLD, lock->hold);
    if (rival || is_leased_to_another(lock))
        device_file_withdraw(&lock->hold);
    return true;
}

bool device_try(DeviceLock *lock)
{
    g_autoptr(DeviceFile) ticket = find_alive(lock->ws, lock->name, DEVICE_TICKET, NULL);
    if (!ticket)
        try_for_hold(lock, NULL);
    return lock->hold != NULL;
}

static void say_waiting(const DeviceLock *lock, const char *how, const char *who)
{
    g_autofree char *what = g_strdup_printf("for " NEED_DEVICE "%s, %s%s", lock->name, how, who);
    self_wait_begins(what);
}

/* A job waits for a lease without a ticket, so that the lease's owner can pass it. */
static bool wait_out_lease(const DeviceLock *lock, GError **error)
{
    if (!is_leased_to_another(lock))
        return true;
    g_autofree char *directory = device_directory(lock->ws);
    g_auto(Fd) changes = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
    if (inotify_add_watch(changes, directory, IN_DELETE | IN_MOVED_FROM) < 0)
        return fail_errno(error, "cannot watch %s (see fs.inotify.max_user_instances)", directory);
    for (;;) {
        g_autoptr(DeviceFile) lease = lease_in_force(lock->ws, lock->name);
        if (!lease_keeps_us_out(lease))
            return true;
        g_autofree char *whose = lease_describe(lease);
        say_waiting(lock, whose, "");
        int64_t expires = text_parse_time(json_get_text(lease->content, "expires"));
        int64_t left_ms = expires ? (expires - g_get_real_time()) / 1000 + 1 : LONGEST_PAUSE_MS;
        int pause_ms = (int)CLAMP(left_ms, 0, LONGEST_PAUSE_MS);
        if (!step_poll(&(struct pollfd){.fd = changes, .events = POLLIN}, 1, pause_ms, error))
            return false;
        char events[4096];
        G_GNUC_UNUSED ssize_t size = read(changes, events, sizeof events);
    }
}

/* This may return while the hold is still alive. */
static bool wait_for_release(const DeviceLock *lock, const DeviceFile *hold, GError **error)
{
    g_autofree char *who = describe_job(hold);
    say_waiting(lock, "behind ", who);
    g_auto(Fd) fd = open(hold->path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    fd_lock(fd, F_RDLCK, 0, 1, true);
    return step_check_stop(error);
}

static bool is_first_in_line(const DeviceLock *lock, const DeviceFile *ticket)
{
    g_autoptr(DeviceFile) first = find_alive(lock->ws, lock->name, DEVICE_TICKET, NULL);
    return !first || streq(first->path, ticket->path);
}

/* Tries for a device that nobody holds, if it is our turn. Without success, it pauses. */
static bool try_in_turn(DeviceLock *lock, const DeviceFile *ticket, int64_t free_since,
                        GError **error)
{
    bool is_our_turn =
        is_first_in_line(lock, ticket) || g_get_monotonic_time() > free_since + TURN_PATIENCE_US;
    if (is_our_turn && !try_for_hold(lock, error))
        return false;
    return lock->hold || step_poll(NULL, 0, g_random_int_range(1, TURN_PAUSE_MS + 1), error);
}

/* Ends with the hold, or without it once another user has a lease. */
static bool wait_for_turn(DeviceLock *lock, const DeviceFile *ticket, GError **error)
{
    int64_t free_since = g_get_monotonic_time();
    while (!lock->hold && !is_leased_to_another(lock)) {
        g_autoptr(DeviceFile) hold = find_alive(lock->ws, lock->name, DEVICE_HOLD, NULL);
        if (hold) {
            if (!wait_for_release(lock, hold, error))
                return false;
            free_since = g_get_monotonic_time();
        } else if (!try_in_turn(lock, ticket, free_since, error)) {
            return false;
        }
    }
    return true;
}

static bool wait_in_line(DeviceLock *lock, GError **error)
{
    say_waiting(lock, "behind ", "another job");
    DeviceFile *ticket = device_file_add(lock->ws, lock->name, DEVICE_TICKET, json_object(), error);
    bool ok = ticket && wait_for_turn(lock, ticket, error);
    device_file_withdraw(&ticket);
    return ok;
}

bool device_wait(DeviceLock *lock, GError **error)
{
    bool ok = true;
    while (ok && !lock->hold)
        ok = wait_out_lease(lock, error) && wait_in_line(lock, error);
    self_wait_ends();
    return ok;
}

static bool clean_up_after(const DeviceFile *marker, Step *step, GError **error)
{
    const Device *device = step->device;
    g_autofree char *who = describe_job(marker);
    step_log(step, "# %s left %s in use; cleaning up first", who, device->name);
    /* A job that is alive has ended its own programs, and may have begun another try. */
    const char *tag = json_get_text(marker->content, "tag");
    if (tag && !marker->is_alive)
        processes_end_of_user(tag, marker->user, LEFTOVER_GRACE_MS);
    Step recovery = {
        .plan = step->plan, .stage = step->stage, .needs = step->needs, .data = device->data};
    if (!device->recover || device->recover(&recovery, error))
        return true;
    g_prefix_error(error, "%s is dirty: %s left it in use, and cleaning up failed: ", device->name,
                   who);
    return false;
}

/* Another user's marker cannot be removed, so a note says that it no longer counts for us. */
static bool clear_marker(const DeviceLock *lock, const DeviceFile *marker, GError **error)
{
    bool may_remove = marker->user == geteuid() || geteuid() == 0;
    if (may_remove && device_file_remove(marker))
        return true;
    Json *content = json_pack("{so}", "marker", json_text(marker->path));
    g_autoptr(DeviceFile) note =
        device_file_add(lock->ws, lock->name, DEVICE_CLEANED, content, error);
    return note != NULL;
}

bool device_mark(DeviceLock *lock, Step *step, GError **error)
{
    g_autoptr(GPtrArray) markers = find_markers(lock->ws, lock->name);
    FOR_EACH (const DeviceFile, marker, markers)
        if (!clean_up_after(marker, step, error) || !clear_marker(lock, marker, error))
            return false;
    Job *job = step->plan->job;
    g_autofree char *tag = job_tag(job);
    Json *content = name_our_job(lock);
    json_set_text(content, "tag", tag);
    json_set_bool(content, "outlives", step->device->recover != NULL); /* see device_forget() */
    lock->marker = device_file_add(lock->ws, lock->name, DEVICE_MARKER, content, error);
    return lock->marker && job_update(job, &(JobChange){.device = lock->marker->path}, error);
}

void device_close(DeviceLock *lock, bool clean)
{
    if (clean)
        device_file_withdraw(&lock->marker);
    if (lock->marker)
        lock->marker->lock = -1; /* it stays alive for as long as this process */
    g_clear_pointer(&lock->marker, device_file_free);
    device_file_withdraw(&lock->hold);
    g_free(lock->name);
    g_free(lock);
}

void device_forget(const char *path, const char *tag)
{
    g_autoptr(DeviceFile) marker = device_file_read(path);
    if (!marker || !streq(json_get_text(marker->content, "tag"), tag))
        return;
    bool needs_recovery = json_is_true(json_object_get(marker->content, "outlives"));
    if (!needs_recovery)
        device_file_remove(marker);
}
