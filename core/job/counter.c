#include "core/job/counter.h"

#define EXEMPT_ROOM 100 /* beyond the limit */

/* Counting the unfinished jobs is slow, so it is put off until the queue could be full. */
typedef struct {
    JobId last;            /* given out */
    JobId count_at;        /* the id at which the queue must be counted again */
    JobId count_exempt_at; /* likewise, for a job that is exempt */
    JobId first_recent;    /* see counter_first_recent_id() */
} Counter;

/* Release 0.1.0 wrote only the first two fields. */
static Counter read_counter(int lock)
{
    Counter counter = {0};
    if (pread(lock, &counter, sizeof counter, 0) < (ssize_t)sizeof counter.last)
        return (Counter){0};
    return counter;
}

static bool write_counter(int lock, const Counter *counter, GError **error)
{
    return pwrite(lock, counter, sizeof *counter, 0) == sizeof *counter ||
           fail_errno(error, "cannot store the next job id");
}

static int open_unlocked(const Workspace *ws)
{
    g_autofree char *path = path_join(ws->state, "lock");
    return file_open_to_read(path);
}

bool counter_skip_past(const Workspace *ws, JobId highest, GError **error)
{
    g_auto(Fd) lock = store_lock(ws, error);
    if (lock < 0)
        return false;
    JobId last = read_counter(lock).last;
    return write_counter(lock, &(Counter){.last = MAX(highest, last)}, error);
}

JobId counter_next_id(const Workspace *ws)
{
    g_auto(Fd) file = open_unlocked(ws);
    return read_counter(file).last + 1;
}

JobId counter_first_unstored_id(const Workspace *ws)
{
    g_auto(Fd) file = open_unlocked(ws);
    JobId last = read_counter(file).last;
    bool may_be_under_way = last && fd_is_locked(file, 0, 1);
    return may_be_under_way ? last : last + 1;
}

JobId counter_first_recent_id(const Workspace *ws)
{
    g_auto(Fd) file = open_unlocked(ws);
    Counter counter = read_counter(file);
    return counter.first_recent ? counter.first_recent : G_MAXINT64;
}

static JobId highest_stored_id(const Workspace *ws)
{
    g_autofree char *jobs = path_join(ws->state, "jobs");
    g_autoptr(List) names = directory_list(jobs, "");
    return names->len ? job_id_parse(names->pdata[names->len - 1]) : 0;
}

static char *kept_room_path(const Workspace *ws, JobId id)
{
    return g_strdup_printf("%s/expected/" JOB_ID, ws->state, id);
}

static bool keep_room(const Workspace *ws, JobId id, guint descendants, GError **error)
{
    g_autofree char *path = kept_room_path(ws, id);
    g_autofree char *text = g_strdup_printf("%u\n", descendants);
    return directory_make_parent(path, error) && file_remove_tree(path, error) &&
           file_create(path, text, strlen(text), 0600, error);
}

void counter_release(const Workspace *ws, JobId id)
{
    g_autofree char *path = kept_room_path(ws, id);
    unlink(path);
}

static int64_t count_expected(const Workspace *ws)
{
    g_autofree char *directory = path_join(ws->state, "expected");
    g_autoptr(List) names = directory_list(directory, "");
    int64_t count = 0;
    FOR_EACH (const char, name, names) {
        g_autofree char *path = path_join(directory, name);
        g_autofree char *text = file_read_value(path);
        if (text && store_is_active(ws, job_id_parse(name)))
            count += g_ascii_strtoll(text, NULL, 10);
    }
    return count;
}

static int64_t count_room(const Workspace *ws, Demand demand)
{
    if (demand.is_exempt)
        return QUEUE_LIMIT + EXEMPT_ROOM - store_count_active(ws);
    int64_t unfinished = store_count_active(ws);
    return QUEUE_LIMIT - unfinished - count_expected(ws);
}

static bool check_room(int64_t room, int64_t wanted, GError **error)
{
    if (room < 1)
        return fail(error, EAGAIN,
                    "the queue is full, at its limit of %d unfinished jobs; wait for some, or "
                    "cancel them",
                    QUEUE_LIMIT);
    if (room < wanted)
        return fail(error, EAGAIN,
                    "that makes %d jobs, and the queue's limit of %d leaves room for %d; wait "
                    "for some, or split it up",
                    (int)wanted, QUEUE_LIMIT, (int)room);
    return true;
}

/* Counts the queue if that is due, and sets when it is next due. */
static bool find_room(const Workspace *ws, Counter *counter, Demand demand, GError **error)
{
    JobId *count_at = demand.is_exempt ? &counter->count_exempt_at : &counter->count_at;
    int64_t descendants = demand.is_exempt ? 0 : demand.descendants;
    if (counter->last + 1 + descendants >= *count_at) {
        int64_t room = count_room(ws, demand);
        if (!check_room(room, 1 + descendants, error))
            return false;
        *count_at = counter->last + room + 1;
    }
    *count_at -= descendants;
    return true;
}

bool counter_has_room(const Workspace *ws, guint descendants, GError **error)
{
    g_auto(Fd) file = open_unlocked(ws);
    Counter counter = read_counter(file);
    return find_room(ws, &counter, (Demand){.descendants = descendants}, error);
}

JobId counter_take_id(const Workspace *ws, int lock, Demand demand, GError **error)
{
    Counter counter = read_counter(lock);
    if (!counter.last) /* a new store, or someone removed the "stale lock" */
        counter.last = highest_stored_id(ws);
    if (!find_room(ws, &counter, demand, error))
        return 0;
    JobId id = ++counter.last;
    if (!counter.first_recent)
        counter.first_recent = id;
    if (!write_counter(lock, &counter, error))
        return 0;
    if (demand.descendants && !keep_room(ws, id, demand.descendants, error))
        return 0;
    return id;
}
