#include "fs/watch/journal.h"

#include "core/job/counter.h"
#include "core/job/journal.h"
#include "fs/watch/disk.h"
#include "fs/watch/endings.h"
#include "fs/watch/job_watches.h"
#include "fs/watch/keep_runner.h"
#include "fs/watch/passes.h"
#include "fs/watch/watched.h"
#include "fs/worker/pool.h"

/* A line as the worker sends it: the job, its state or REMOVED, and the place of a new job. */
#define LINE_TYPE "(xis)"
#define REMOVED JOB_STATES

/* The worker's side. */

typedef struct {
    Workspace *ws;
    JobId newest;   /* of the jobs that the loop knows of, or will with these lines */
    bool rewritten; /* the lines now come from the start of a compacted journal */
    GVariantBuilder lines;
} Reading;

/* The state directory's own watch does not hear that a directory above it was moved, that it was
 * removed while a file in it is open, or that a new one has been made. */
static void watch_above_state(const Workspace *ws)
{
    g_autofree char *path = g_path_get_dirname(ws->state);
    disk_watch_nearest(ws, disk_inotify.immediate, path, NAME_EVENTS);
    while (*path) {
        inotify_add_watch(disk_inotify.immediate, path, IN_MOVE_SELF | IN_MASK_ADD);
        *strrchr(path, '/') = '\0';
    }
}

static int renew_state_watch(const Workspace *ws, int known_watch)
{
    int watch = disk_watch_state(ws);
    if (watch >= 0 && watch == known_watch)
        return watch;
    watch_above_state(ws);
    return disk_watch_state(ws); /* the directory may have appeared just before those watches */
}

static bool is_new(const Reading *reading, const JournalLine *line)
{
    if (!reading->rewritten)
        return true;
    /* Compacting drops all removals, so any in the new journal came after that. */
    return line->id > reading->newest || streq(line->state, JOURNAL_REMOVED);
}

static void add_line(const JournalLine *line, void *data)
{
    Reading *reading = data;
    if (!is_new(reading, line))
        return;
    if (!reading->rewritten)
        reading->newest = MAX(reading->newest, line->id);
    JobState state = job_state_parse(line->state);
    g_autoptr(Job) job = state == JOB_QUEUED ? job_load(reading->ws, line->id, NULL) : NULL;
    const char *place = job ? job->record.place : NULL;
    g_variant_builder_add(&reading->lines, LINE_TYPE, line->id, state, place ? place : "");
}

/* Takes and gives the "offset" in the journal and the "state watch". Takes the "newest" job that
 * the loop knows of. Gives the new "lines", and whether the journal was "rewritten" or the whole
 * state directory "replaced". */
static bool work_read_journal(Workspace *ws, Message *input, Message *output, GError **error)
{
    static JournalCursor cursor;
    int known_watch = (int)message_int(input, "state watch");
    int watch = renew_state_watch(ws, known_watch);
    cursor.offset = message_int(input, "offset");
    if (known_watch && watch != known_watch) {
        journal_cursor_clear(&cursor);
        message_set_int(output, "replaced", true);
    }
    Reading reading = {.ws = ws, .newest = message_int(input, "newest")};
    g_variant_builder_init(&reading.lines, G_VARIANT_TYPE("a" LINE_TYPE));
    while (!journal_read(ws, &cursor, add_line, &reading))
        reading.rewritten = true;
    g_variant_dict_insert_value(output, "lines", g_variant_builder_end(&reading.lines));
    message_set_int(output, "rewritten", reading.rewritten);
    message_set_int(output, "offset", cursor.offset);
    message_set_int(output, "state watch", watch);
    return true;
}

/* The loop's side. */

static struct {
    enum {
        IDLE,
        READING,
        READING_OUTDATED, /* the journal may have grown since the worker began */
    } state;
    off_t offset;
    int state_watch; /* 0 before the first read */
    JobId newest;
} follower;

static void on_line(JobId job, JobState state, const char *place)
{
    follower.newest = MAX(follower.newest, job);
    if (state == JOB_QUEUED || state == REMOVED) {
        g_autofree char *name = g_strdup_printf(JOB_ID, job);
        watched_queue_event("jobs", name, state == REMOVED ? EVENT_REMOVED : EVENT_CREATED);
    }
    if (state == JOB_QUEUED || state == JOB_RUNNING) {
        keep_runner();
    } else {
        endings_add(job);
        job_watch_remove(job);
        passes_request_rescan(); /* a job can change anything */
    }
    watched_mark_job(job);
    watched_mark("");
    watched_mark("jobs");
    watched_mark(place);
}

static void take_lines(Message *output)
{
    g_autoptr(GVariant) lines = g_variant_dict_lookup_value(output, "lines", NULL);
    size_t count = g_variant_n_children(lines);
    for (size_t i = 0; i < count; i++) {
        JobId job = 0;
        int state = 0;
        g_autofree char *place = NULL;
        g_variant_get_child(lines, i, LINE_TYPE, &job, &state, &place);
        on_line(job, (JobState)state, place);
    }
    if (count)
        passes_request();
}

static void take_output(Message *output)
{
    bool replaced = message_int(output, "replaced");
    follower.offset = message_int(output, "offset");
    follower.state_watch = (int)message_int(output, "state watch");
    if (replaced)
        follower.newest = 0;
    take_lines(output);
    bool may_have_missed_lines = replaced || message_int(output, "rewritten");
    if (may_have_missed_lines) {
        endings_add(UNKNOWN_JOB);
        watched_mark_all_jobs();
        passes_request_rescan();
    }
}

static void on_read(void *unused, Message *output, const GError *error)
{
    bool is_outdated = follower.state == READING_OUTDATED;
    follower.state = IDLE;
    if (!error)
        take_output(output);
    if (error || is_outdated)
        follow_journal();
}

void follow_journal(void)
{
    if (follower.state != IDLE) {
        follower.state = READING_OUTDATED;
        return;
    }
    follower.state = READING;
    g_autoptr(Message) input = message_new();
    message_set_int(input, "offset", follower.offset);
    message_set_int(input, "state watch", follower.state_watch);
    message_set_int(input, "newest", follower.newest);
    CallSpec spec = {.function = work_read_journal, .returned = on_read, .keeps_worker = true};
    pool_call(&spec, input);
}

void follow_journal_from_end(Workspace *ws)
{
    g_auto(JournalCursor) cursor = {0};
    journal_read(ws, &cursor, NULL, NULL);
    follower.offset = cursor.offset;
    follower.newest = counter_next_id(ws) - 1;
}
