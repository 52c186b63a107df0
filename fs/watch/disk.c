#include "fs/watch/disk.h"

#include "core/job/journal.h"
#include "core/plan/link.h"
#include "fs/watch/snapshot.h"

#include <poll.h>
#include <sys/inotify.h>

#define NAME_EVENTS (IN_CREATE | IN_DELETE | IN_MOVE | IN_CLOSE_WRITE)

Notifiers notifiers;

static int watch_store(const Workspace *ws)
{
    return inotify_add_watch(notifiers.prompt, ws->state, IN_MODIFY | IN_MOVED_TO);
}

bool notifiers_open(const Workspace *ws, GError **error)
{
    notifiers.prompt = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
    notifiers.lazy = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
    if (notifiers.prompt < 0 || notifiers.lazy < 0 || watch_store(ws) < 0)
        return fail_errno(error, "cannot watch %s (see fs.inotify.max_user_instances)", ws->state);
    worker_share(notifiers.prompt);
    worker_share(notifiers.lazy);
    return true;
}

/* One that does not exist yet is awaited in the nearest directory that does. */
static void watch_nearest(const Workspace *ws, int notifier, const char *source, uint32_t events)
{
    g_autofree char *path = g_strdup(source);
    while (*path && !path_below(path, ws->mount_point) &&
           inotify_add_watch(notifier, path, events | IN_MASK_ADD) < 0 && strchr(path, '/'))
        *strrchr(path, '/') = '\0';
}

static void watch_sources(const TreeEntry *directory, const Pattern *pattern, Message *output)
{
    const Collection *members = pattern->collection;
    List *(*find)(const Args *) = members ? members->sources : pattern->view.sources;
    g_autoptr(List) sources = find ? find(directory->args) : NULL;
    FOR_EACH (const char, source, sources) {
        if (members && members->mirrors) {
            uint32_t events = IN_CREATE | IN_DELETE | IN_MOVE;
            message_set_int(output, "mirror watch",
                            inotify_add_watch(notifiers.prompt, source, events));
        } else {
            watch_nearest(directory->args->ws, notifiers.lazy, source, NAME_EVENTS);
        }
    }
}

static void watch_job(Workspace *ws, JobId job, Message *output)
{
    message_set_int(output, "job", job);
    if (!job_is_unfinished(ws, job))
        return;
    g_autofree char *directory = store_job_path(ws, job, NULL);
    message_set_int(output, "unfinished", true);
    message_set_int(output, "job watch",
                    inotify_add_watch(notifiers.lazy, directory, IN_MODIFY | IN_DELETE));
}

/* The watches come first, so that no change falls between them and the snapshot. */
bool work_scan(Workspace *ws, Message *input, Message *output, GError **error)
{
    g_autoptr(TreeEntry) entry = input_find_entry(ws, input, error);
    if (!entry)
        return false;
    JobId job = entry_job(entry);
    if (job)
        watch_job(ws, job, output);
    if (message_int(input, "sources")) {
        watch_sources(entry, entry->pattern, output);
        FOR_EACH (const Pattern, child, entry->pattern->children)
            watch_sources(entry, child, output);
    }
    g_variant_dict_insert_value(output, "snapshot", snapshot_take(entry));
    return true;
}

/* The state directory also goes when one above it is moved. Its own watch does not hear that it was
 * removed while a file in it is open, nor of the next one. */
static void watch_above_store(const Workspace *ws)
{
    g_autofree char *path = g_path_get_dirname(ws->state);
    watch_nearest(ws, notifiers.prompt, path, IN_CREATE | IN_DELETE | IN_MOVE);
    for (; *path; *strrchr(path, '/') = '\0')
        inotify_add_watch(notifiers.prompt, path, IN_MOVE_SELF | IN_MASK_ADD);
}

static int follow_store(const Workspace *ws, int known_watch)
{
    int watch = watch_store(ws);
    if (watch == known_watch && watch >= 0)
        return watch;
    watch_above_store(ws);
    return watch_store(ws); /* again: it may have come before those watches */
}

typedef struct {
    Workspace *ws;
    JobId newest;
    bool rewritten;
    GVariantBuilder lines;
} Reading;

/* Rewriting keeps no removals, so those are new too. */
static void add_line(const JournalLine *line, void *data)
{
    Reading *reading = data;
    if (reading->rewritten && line->id <= reading->newest && !streq(line->state, JOURNAL_REMOVED))
        return;
    if (!reading->rewritten)
        reading->newest = MAX(reading->newest, line->id);
    JobState state = job_state_parse(line->state);
    g_autoptr(Job) job = state == JOB_QUEUED ? job_load(reading->ws, line->id, NULL) : NULL;
    const char *place = job ? job_text(job, "place") : NULL;
    g_variant_builder_add(&reading->lines, JOURNAL_LINE_TYPE, line->id, state, place ? place : "");
}

bool work_read_journal(Workspace *ws, Message *input, Message *output, GError **error)
{
    static JournalCursor cursor;
    int known_watch = (int)message_int(input, "store watch");
    int watch = follow_store(ws, known_watch);
    Reading reading = {.ws = ws, .newest = message_int(input, "newest")};
    g_variant_builder_init(&reading.lines, G_VARIANT_TYPE("a" JOURNAL_LINE_TYPE));
    cursor.offset = message_int(input, "offset");
    if (known_watch && watch != known_watch) {
        journal_cursor_clear(&cursor);
        message_set_int(output, "replaced", true);
    }
    while (!journal_read(ws, &cursor, add_line, &reading))
        reading.rewritten = true;
    g_variant_dict_insert_value(output, "lines", g_variant_builder_end(&reading.lines));
    message_set_int(output, "rewritten", reading.rewritten);
    message_set_int(output, "offset", cursor.offset);
    message_set_int(output, "store watch", watch);
    return true;
}

bool work_await_runner(Workspace *ws, Message *input, Message *output, GError **error)
{
    g_auto(Fd) link = store_has_active(ws) ? link_connect(ws, NULL) : -1;
    if (link >= 0)
        poll(&(struct pollfd){.fd = link}, 1, -1);
    message_set_int(output, "ran", link >= 0);
    return true;
}
