/* Each unfinished job has an entry, which only moves down this list, but for the last two:
 *
 *   HELD          its parent has yet to release it
 *   BLOCKED       a job that it comes after is unfinished
 *   IN_LINE       it waits in the line of its place, by priority and id
 *   SUPERVISED    it has been admitted, and its supervisor claims what its steps need
 *   UNSUPERVISED  that supervisor has gone, so another is started, which finds out what is to do
 *
 * The entry goes when the job leaves `active/`. After every event, queue_advance() replaces dead
 * supervisors, has the scheduler serve the claims, admits the best jobs in line until enough are
 * starting to fill the CPU slots, and tells those that wait why.
 *
 * The queue never ends a job. One that is cancelled or lost, or whose dependency has failed, gets a
 * supervisor too, which does that. What a job holds stays held until its entry goes or it says
 * otherwise, even without a supervisor, since its programs may still run. */
#include "core/job/counter.h"
#include "core/runner/queue_private.h"
#include "core/runner/submit.h"

/* A job that vanishes may be the first sign of an `rm -r`, which new files would make fail. */
#define PAUSE_AFTER_LOSS_US 1000000

static Entry *find(const Queue *queue, JobId id)
{
    return g_hash_table_lookup(queue->entries, GSIZE_TO_POINTER(id));
}

static void clear_claim(Claim *claim)
{
    g_clear_pointer(&claim->holds, needs_free);
    g_clear_pointer(&claim->wants, needs_free);
    g_clear_pointer(&claim->next_device, g_free);
    claim->lacks = NULL;
}

int entry_compare(const void *a, const void *b, void *unused)
{
    return claim_compare(&((const Entry *)a)->claim, &((const Entry *)b)->claim);
}

static void line_up(Entry *entry)
{
    entry->state = IN_LINE;
    entry->position = g_sequence_insert_sorted(entry->line, entry, entry_compare, NULL);
}

void queue_start_supervisor(const Queue *queue, Entry *entry)
{
    entry->claim.since = g_get_monotonic_time();
    bool give_up = entry->deaths >= MOST_DEATHS;
    bool started = queue->hooks.start_supervisor(entry->claim.job, entry->launcher, give_up);
    entry->state = started ? SUPERVISED : UNSUPERVISED;
    if (!started)
        entry->deaths++;
}

static void schedule_entry(Queue *queue, Entry *entry)
{
    if (!g_ptr_array_find(queue->scheduled, entry, NULL))
        g_ptr_array_add(queue->scheduled, entry);
}

void queue_admit(Queue *queue, Entry *entry)
{
    g_clear_pointer(&entry->position, g_sequence_remove);
    schedule_entry(queue, entry);
    queue_start_supervisor(queue, entry);
}

/* Jobs come and go */

static bool is_done(const Queue *queue, JobId id)
{
    g_autoptr(Job) job = job_load(queue->ws, id, NULL);
    return job && job->state == JOB_DONE;
}

/* After a failed dependency a job waits for no other, since its supervisor will fail it. */
static void wait_for_dependencies(Queue *queue, Entry *entry, JobIds after)
{
    entry->state = BLOCKED;
    for (size_t i = 0; i < after.count; i++) {
        Entry *other = find(queue, after.ids[i]);
        if (other && other != entry) {
            g_array_append_val(other->dependents, entry->claim.job);
            entry->blockers++;
        } else if (!is_done(queue, after.ids[i])) {
            entry->blockers = 0;
            break;
        }
    }
    if (!entry->blockers)
        line_up(entry);
}

static GSequence *line_of(Queue *queue, const char *place)
{
    GSequence *line = g_hash_table_lookup(queue->lines, place);
    if (!line) {
        line = g_sequence_new(NULL);
        g_hash_table_insert(queue->lines, g_strdup(place), line);
    }
    return line;
}

static void enter(Queue *queue, const Job *job)
{
    const JobRecord *record = &job->record;
    Entry *entry = g_new(Entry, 1);
    *entry = (Entry){.claim = {.job = job->id, .priority = record->priority},
                     .parent = record->parent,
                     .launcher = g_intern_string(record->launcher),
                     .line = line_of(queue, record->place ? record->place : ""),
                     .dependents = g_array_new(FALSE, FALSE, sizeof(JobId))};
    g_hash_table_insert(queue->entries, GSIZE_TO_POINTER(job->id), entry);
    g_autoptr(Needs) needs = record_needs(record);
    Entry *holder = record->held ? find(queue, record->parent) : NULL;
    /* A job from an earlier runner gets a second supervisor, which waits behind the first. */
    if (job->state != JOB_QUEUED || record->cancel || (needs && job_supervisor(job))) {
        entry->claim.holds = g_steal_pointer(&needs);
        queue_admit(queue, entry);
    } else if (holder) {
        entry->state = HELD;
        g_array_append_val(holder->dependents, entry->claim.job);
    } else {
        wait_for_dependencies(queue, entry, record->after);
    }
}

static void add(Queue *queue, JobId id)
{
    if (find(queue, id) || !store_is_active(queue->ws, id))
        return;
    g_autoptr(Job) job = job_load(queue->ws, id, NULL);
    if (job)
        enter(queue, job);
    else
        submit_discard(queue->ws, id);
}

static void unblock_dependents(Queue *queue, const Entry *ended)
{
    bool succeeded = ended->dependents->len && is_done(queue, ended->claim.job);
    for (guint i = 0; i < ended->dependents->len; i++) {
        Entry *dependent = find(queue, g_array_index(ended->dependents, JobId, i));
        if (!dependent || dependent->state >= IN_LINE)
            continue;
        if (succeeded && dependent->blockers > 1)
            dependent->blockers--;
        else
            line_up(dependent);
    }
}

static void drop(Queue *queue, Entry *entry)
{
    JobId id = entry->claim.job, parent = entry->parent;
    g_hash_table_remove(queue->entries, GSIZE_TO_POINTER(id));
    g_ptr_array_remove_fast(queue->scheduled, entry);
    g_clear_pointer(&entry->position, g_sequence_remove);
    unblock_dependents(queue, entry);
    clear_claim(&entry->claim);
    g_array_unref(entry->dependents);
    g_free(entry->reason);
    g_free(entry);
    queue->hooks.ended(id, parent);
}

static bool is_still_held(const Queue *queue, JobId id)
{
    g_autoptr(Job) job = job_load(queue->ws, id, NULL);
    return job && job->record.held;
}

bool queue_look(Queue *queue, JobId id)
{
    /* An id from a message may be one that was never given out. */
    JobId last = id;
    if (id - queue->highest > 1)
        last = MIN(id, counter_next_id(queue->ws) - 1);
    if (id <= queue->highest)
        add(queue, id);
    while (queue->highest < last)
        add(queue, ++queue->highest);
    Entry *entry = find(queue, id);
    if (!entry)
        return false;
    if (!store_is_active(queue->ws, id)) {
        drop(queue, entry);
        return false;
    }
    if (entry->state == HELD && !is_still_held(queue, id))
        line_up(entry);
    return true;
}

void queue_read_settings(Queue *queue)
{
    queue->capacity.slots = needs_slots(queue->ws);
    queue->capacity.memory_mib = needs_memory_mib(queue->ws);
}

Queue *queue_open(Workspace *ws, const QueueHooks *hooks)
{
    Queue *queue = g_new(Queue, 1);
    *queue = (Queue){.ws = ws,
                     .hooks = *hooks,
                     .highest = counter_first_unstored_id(ws) - 1,
                     .entries = g_hash_table_new(NULL, NULL),
                     .lines = g_hash_table_new(g_str_hash, g_str_equal),
                     .scheduled = g_ptr_array_new(),
                     .workers = g_ptr_array_new()};
    queue_read_settings(queue);
    g_autoptr(List) active = store_list_active(ws);
    FOR_EACH (const char, name, active)
        add(queue, job_id_parse(name));
    return queue;
}

/* What supervisors say and do */

static Claim *find_worker(const Queue *queue, const void *link)
{
    FOR_EACH (Claim, claim, queue->workers)
        if (claim->link == link)
            return claim;
    return NULL;
}

static Claim *add_worker(Queue *queue, const Entry *entry)
{
    Claim *claim = g_new(Claim, 1);
    *claim = (Claim){.job = entry->claim.job, .priority = entry->claim.priority};
    g_ptr_array_add(queue->workers, claim);
    return claim;
}

static void update_claim(Claim *claim, void *link, const LinkMessage *message)
{
    clear_claim(claim);
    claim->link = link;
    claim->holds = needs_copy(message->holds);
    claim->wants = message->wants ? needs_copy(message->wants) : NULL;
    bool prepares =
        !message->is_worker && !message->has_started && !needs_find(claim->wants, NEED_CPU);
    claim->expects = prepares ? EXPECTS_CPU : EXPECTS_NOTHING;
    claim->next_device = prepares ? g_strdup(message->next_device) : NULL;
}

/* Thousands of parents may be running and need nothing. They must cost a pass no time. */
static void unschedule_if_idle(Queue *queue, Entry *entry)
{
    Claim *claim = &entry->claim;
    bool needs_something = claim->wants || !needs_are_empty(claim->holds);
    if (entry->state != SUPERVISED || needs_something || claim->expects || claim->next_device)
        return;
    claim->link = NULL;
    g_ptr_array_remove_fast(queue->scheduled, entry);
}

void queue_take_claim(Queue *queue, void *link, const LinkMessage *message)
{
    Entry *entry = find(queue, message->job);
    if (!entry)
        return;
    if (entry->state < SUPERVISED) /* the claim comes from the supervisor of an earlier runner */
        queue_admit(queue, entry);
    if (message->is_worker) {
        Claim *known = find_worker(queue, link);
        update_claim(known ? known : add_worker(queue, entry), link, message);
    } else {
        schedule_entry(queue, entry);
        update_claim(&entry->claim, link, message);
    }
    entry->claim.since = g_get_monotonic_time();
    g_clear_pointer(&entry->reason, g_free);
    unschedule_if_idle(queue, entry);
}

void queue_disconnect(Queue *queue, void *link)
{
    Claim *worker = find_worker(queue, link);
    if (worker) {
        g_ptr_array_remove_fast(queue->workers, worker);
        clear_claim(worker);
        g_free(worker);
    }
    FOR_EACH (Entry, entry, queue->scheduled) {
        if (entry->claim.link != link)
            continue;
        g_clear_pointer(&entry->claim.wants, needs_free);
        entry->claim.lacks = NULL;
        entry->claim.link = NULL;
    }
}

void queue_reap(Queue *queue, JobId id)
{
    Entry *entry = find(queue, id);
    if (!entry)
        return;
    entry->state = UNSUPERVISED;
    entry->deaths++;
    entry->claim.since = g_get_monotonic_time();
    schedule_entry(queue, entry);
    g_autoptr(Job) job = job_load(queue->ws, id, NULL);
    if (!job) {
        queue->paused_until = g_get_monotonic_time() + PAUSE_AFTER_LOSS_US;
        submit_discard(queue->ws, id);
    }
    queue_look(queue, id);
}

bool queue_is_empty(const Queue *queue)
{
    return !g_hash_table_size(queue->entries);
}

JobId queue_first_unfinished(const Queue *queue)
{
    JobId first = queue->highest + 1;
    GHashTableIter entries;
    g_hash_table_iter_init(&entries, queue->entries);
    for (void *id; g_hash_table_iter_next(&entries, &id, NULL);)
        first = MIN(first, (JobId)GPOINTER_TO_SIZE(id));
    return first;
}
