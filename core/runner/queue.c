#include "core/runner/queue.h"

#include "core/job/counter.h"
#include "core/runner/submit.h"

/* A supervisor costs a process, so only a few jobs of each place wait with one. Counting by place
 * keeps a long line for one board from holding up the others. */
#define MOST_WAITING_PER_PLACE 16
/* But later jobs may pass those that wait long for a directory. */
#define MOST_STUCK_PER_PLACE 256
#define STUCK_AFTER_US 1000000
/* How long later jobs defer to one that has not said what it wants. */
#define HEAD_START_US 1000000
#define REASON_DELAY_US 20000 /* most waits are over before anyone would read why */
#define MOST_DEATHS 3
#define RESTART_DELAY_US 1000000
/* A job that vanishes may be the first sign of an `rm -r`, which new files would make fail. */
#define PAUSE_AFTER_LOSS_US 1000000

typedef struct {
    GSequence *ready;
} Place;

typedef struct {
    Claim claim; /* its owner is the supervisor's link */
    Place *place;
    GSequenceIter *in_line;
    guint dependencies;
    bool held;          /* by its parent, which is then its one dependency */
    GArray *dependents; /* of JobId */
    JobId parent;
    const char *launcher; /* interned */
    bool admitted;
    bool supervised;
    int deaths;
    char *reason; /* last told */
} Entry;

struct Queue {
    Workspace *ws;
    Capacity capacity;
    JobId highest;
    GHashTable *entries; /* by id */
    GHashTable *places;  /* by name */
    GPtrArray *in_play;  /* admitted entries, but for those that rest */
    GPtrArray *workers;  /* claims */
    int64_t reasons_due;
    int64_t paused_until;
};

/* For the scheduler's callback. A process has one queue. */
static QueueHooks hooks;

static Entry *find(const Queue *queue, JobId id)
{
    return g_hash_table_lookup(queue->entries, GSIZE_TO_POINTER(id));
}

static void set_needs(Claim *claim, Json *holds, Json *wants)
{
    json_decref(claim->holds);
    json_decref(claim->wants);
    claim->holds = json_incref(holds);
    claim->wants = json_incref(wants);
    claim->lacks = NULL;
    g_clear_pointer(&claim->bound_for, g_free);
}

static int compare_entries(const void *a, const void *b, void *unused)
{
    return claim_compare(&((const Entry *)a)->claim, &((const Entry *)b)->claim);
}

static void start_supervisor(Entry *entry)
{
    entry->claim.since = g_get_monotonic_time();
    entry->supervised =
        hooks.start_supervisor(entry->claim.job, entry->launcher, entry->deaths >= MOST_DEATHS);
    entry->deaths += !entry->supervised;
}

static void bring_into_play(Queue *queue, Entry *entry)
{
    if (!g_ptr_array_find(queue->in_play, entry, NULL))
        g_ptr_array_add(queue->in_play, entry);
}

/* A job that runs and needs nothing, as thousands of parents may, costs no pass any time. */
static void let_rest(Queue *queue, Entry *entry)
{
    const Claim *claim = &entry->claim;
    if (!entry->supervised || claim->expects || claim->wants || claim->bound_for ||
        json_object_size(claim->holds))
        return;
    entry->claim.owner = NULL;
    g_ptr_array_remove_fast(queue->in_play, entry);
}

static void admit(Queue *queue, Entry *entry)
{
    g_clear_pointer(&entry->in_line, g_sequence_remove);
    entry->dependencies = 0;
    entry->admitted = true;
    bring_into_play(queue, entry);
    start_supervisor(entry);
}

static void line_up(Entry *entry)
{
    entry->in_line = g_sequence_insert_sorted(entry->place->ready, entry, compare_entries, NULL);
}

static Place *place_named(Queue *queue, const char *name)
{
    Place *place = g_hash_table_lookup(queue->places, name);
    if (!place) {
        place = g_new0(Place, 1);
        place->ready = g_sequence_new(NULL);
        g_hash_table_insert(queue->places, g_strdup(name), place);
    }
    return place;
}

static bool is_done(Queue *queue, JobId id)
{
    g_autoptr(Job) job = job_load(queue->ws, id, NULL);
    return job && job->state == JOB_DONE;
}

/* After a failed dependency it waits for no other: its supervisor will fail it. */
static void wait_for_dependencies(Queue *queue, Entry *entry, const Json *after)
{
    for (size_t i = 0; i < json_array_size(after); i++) {
        JobId id = json_integer_value(json_array_get(after, i));
        Entry *other = find(queue, id);
        if (other && other != entry) {
            g_array_append_val(other->dependents, entry->claim.job);
            entry->dependencies++;
        } else if (!is_done(queue, id)) {
            entry->dependencies = 0;
            break;
        }
    }
    if (!entry->dependencies)
        line_up(entry);
}

static bool is_held(const Job *job)
{
    return job && json_is_true(json_object_get(job->record, "held"));
}

static bool wait_for_release(Queue *queue, Entry *entry, const Job *job)
{
    Entry *parent = is_held(job) ? find(queue, json_get_int(job->record, "parent")) : NULL;
    if (parent)
        g_array_append_val(parent->dependents, entry->claim.job);
    entry->dependencies = entry->held = parent != NULL;
    return entry->held;
}

static void start_if_released(Queue *queue, Entry *entry)
{
    g_autoptr(Job) job = job_load(queue->ws, entry->claim.job, NULL);
    if (!(entry->held = is_held(job))) {
        entry->dependencies = 0;
        line_up(entry);
    }
}

static void add(Queue *queue, JobId id)
{
    if (find(queue, id) || !store_is_active(queue->ws, id))
        return;
    g_autoptr(Job) job = job_load(queue->ws, id, NULL);
    if (!job) {
        submit_discard(queue->ws, id);
        return;
    }
    Entry *entry = g_new0(Entry, 1);
    entry->claim = (Claim){.job = id, .priority = (int)json_get_int(job->record, "priority")};
    entry->parent = json_get_int(job->record, "parent");
    entry->launcher = g_intern_string(job_text(job, "launcher"));
    entry->place = place_named(queue, job_text(job, "place") ? job_text(job, "place") : "");
    entry->dependents = g_array_new(FALSE, FALSE, sizeof(JobId));
    g_hash_table_insert(queue->entries, GSIZE_TO_POINTER(id), entry);
    /* A job from an earlier runner gets a second supervisor, which waits behind the first. */
    Json *needs = json_object_get(job->record, "needs");
    if (job->state != JOB_QUEUED || json_object_get(job->record, "cancel") ||
        (needs && job_supervisor(job))) {
        set_needs(&entry->claim, needs, NULL);
        admit(queue, entry);
    } else if (!wait_for_release(queue, entry, job)) {
        wait_for_dependencies(queue, entry, json_object_get(job->record, "after"));
    }
}

static void drop(Queue *queue, Entry *entry)
{
    JobId id = entry->claim.job, parent = entry->parent;
    g_hash_table_remove(queue->entries, GSIZE_TO_POINTER(id));
    g_ptr_array_remove_fast(queue->in_play, entry);
    g_clear_pointer(&entry->in_line, g_sequence_remove);
    bool done = entry->dependents->len && is_done(queue, id);
    for (guint i = 0; i < entry->dependents->len; i++) {
        Entry *dependent = find(queue, g_array_index(entry->dependents, JobId, i));
        if (dependent && dependent->dependencies &&
            !(dependent->dependencies = done ? dependent->dependencies - 1 : 0))
            line_up(dependent);
    }
    set_needs(&entry->claim, NULL, NULL);
    g_array_unref(entry->dependents);
    g_free(entry->reason);
    g_free(entry);
    hooks.ended(id, parent);
}

bool queue_look(Queue *queue, JobId id)
{
    JobId last = id - queue->highest > 1 ? MIN(id, counter_next_id(queue->ws) - 1) : id;
    if (id <= queue->highest)
        add(queue, id);
    while (queue->highest < last)
        add(queue, ++queue->highest);
    Entry *entry = find(queue, id);
    if (entry && !store_is_active(queue->ws, id))
        drop(queue, g_steal_pointer(&entry));
    else if (entry && entry->held && entry->dependencies)
        start_if_released(queue, entry);
    return entry != NULL;
}

void queue_read_settings(Queue *queue)
{
    queue->capacity = (Capacity){needs_slots(queue->ws), needs_memory_mib(queue->ws)};
}

Queue *queue_open(Workspace *ws, const QueueHooks *given)
{
    Queue *queue = g_new(Queue, 1);
    *queue = (Queue){.ws = ws,
                     .highest = counter_first_unstored_id(ws) - 1,
                     .entries = g_hash_table_new(NULL, NULL),
                     .places = g_hash_table_new(g_str_hash, g_str_equal),
                     .in_play = g_ptr_array_new(),
                     .workers = g_ptr_array_new()};
    hooks = *given;
    queue_read_settings(queue);
    g_autoptr(List) active = store_list_active(ws);
    FOR_EACH (const char, name, active)
        add(queue, job_id_parse(name));
    return queue;
}

static Claim *worker_on(const Queue *queue, const void *link)
{
    FOR_EACH (Claim, claim, queue->workers)
        if (claim->owner == link)
            return claim;
    return NULL;
}

void queue_declare(Queue *queue, void *link, const Json *message)
{
    Entry *entry = find(queue, json_get_int(message, "job"));
    if (!entry)
        return;
    bool worker = json_is_true(json_object_get(message, "worker"));
    Claim *claim = worker ? worker_on(queue, link) : &entry->claim;
    if (!claim) {
        claim = g_memdup2(&(Claim){.job = entry->claim.job, .priority = entry->claim.priority},
                          sizeof *claim);
        g_ptr_array_add(queue->workers, claim);
    }
    if (!entry->admitted)
        admit(queue, entry);
    if (!worker)
        bring_into_play(queue, entry);
    set_needs(claim, json_object_get(message, "holds"), json_object_get(message, "wants"));
    claim->owner = link;
    bool prepares = !worker && !json_is_true(json_object_get(message, "started")) &&
                    !json_object_get(claim->wants, NEED_CPU);
    claim->expects = prepares ? EXPECTS_CPU : EXPECTS_NOTHING;
    claim->bound_for = prepares ? g_strdup(json_get_text(message, "bound_for")) : NULL;
    entry->claim.since = g_get_monotonic_time();
    g_clear_pointer(&entry->reason, g_free);
    let_rest(queue, entry);
}

/* What a supervisor held stays held until the job is buried, as its programs may still run. */
void queue_disconnect(Queue *queue, void *link)
{
    Claim *worker = worker_on(queue, link);
    if (worker) {
        g_ptr_array_remove_fast(queue->workers, worker);
        set_needs(worker, NULL, NULL);
        g_free(worker);
    }
    FOR_EACH (Entry, entry, queue->in_play) {
        if (entry->claim.owner == link) {
            json_decref(g_steal_pointer(&entry->claim.wants));
            entry->claim.owner = NULL;
        }
    }
}

void queue_reap(Queue *queue, JobId id)
{
    Entry *entry = find(queue, id);
    if (!entry)
        return;
    entry->supervised = false;
    entry->deaths++;
    entry->claim.since = g_get_monotonic_time();
    bring_into_play(queue, entry);
    g_autoptr(Job) job = job_load(queue->ws, id, NULL);
    if (!job) {
        queue->paused_until = g_get_monotonic_time() + PAUSE_AFTER_LOSS_US;
        submit_discard(queue->ws, id);
    }
    queue_look(queue, id);
}

static void grant(Claim *claim)
{
    claim->since = g_get_monotonic_time();
    hooks.tell(claim->owner, json_pack("{sO}", "granted", claim->holds));
}

static void schedule(const Queue *queue)
{
    g_autoptr(GPtrArray) claims = g_ptr_array_copy(queue->workers, NULL, NULL);
    FOR_EACH (Entry, entry, queue->in_play)
        g_ptr_array_add(claims, &entry->claim);
    scheduler_run(claims, &queue->capacity, grant);
}

static bool lacks_a_directory(const Claim *claim)
{
    return claim->lacks && g_str_has_prefix(claim->lacks, NEED_DIRECTORY);
}

static bool has_room(const Queue *queue, const Entry *first, int64_t now)
{
    guint waiting = 0, stuck = 0;
    FOR_EACH (const Entry, other, queue->in_play) {
        const Claim *claim = &other->claim;
        if (other->place == first->place && claim->wants &&
            claim->priority >= first->claim.priority)
            *(lacks_a_directory(claim) && now >= claim->since + STUCK_AFTER_US ? &stuck
                                                                               : &waiting) += 1;
    }
    return waiting < MOST_WAITING_PER_PLACE && stuck < MOST_STUCK_PER_PLACE;
}

static Entry *next_in_line(const Queue *queue)
{
    Entry *best = NULL;
    GHashTableIter places;
    g_hash_table_iter_init(&places, queue->places);
    for (Place *place; g_hash_table_iter_next(&places, NULL, (void **)&place);) {
        Entry *first = g_sequence_is_empty(place->ready)
                           ? NULL
                           : g_sequence_get(g_sequence_get_begin_iter(place->ready));
        if (first && has_room(queue, first, g_get_monotonic_time()) &&
            (!best || compare_entries(first, best, NULL) < 0))
            best = first;
    }
    return best;
}

static void admit_more(Queue *queue)
{
    int64_t starting = 0;
    FOR_EACH (const Entry, entry, queue->in_play)
        starting += entry->claim.expects && !entry->claim.wants;
    for (Entry *entry; starting <= queue->capacity.slots && (entry = next_in_line(queue));
         starting++) {
        entry->claim.expects = EXPECTS_ANYTHING;
        admit(queue, entry);
    }
}

/* Ends head starts that have run out, and replaces dead supervisors. Gives when to look again. */
static int64_t keep_time(Queue *queue, int64_t now)
{
    int64_t next = G_MAXINT64;
    FOR_EACH (Entry, entry, queue->in_play) {
        int64_t restart = entry->claim.since + (entry->deaths > MOST_DEATHS ? RESTART_DELAY_US : 0);
        if (!entry->supervised && now >= restart)
            start_supervisor(entry);
        if (!entry->supervised)
            next = MIN(next, MAX(restart, now + 1000));
        if (entry->claim.expects && !entry->claim.wants &&
            now >= entry->claim.since + HEAD_START_US)
            entry->claim.expects = EXPECTS_NOTHING;
    }
    return next;
}

static char *describe_wait(const Claim *claim)
{
    if (!claim->blocker)
        return g_strdup_printf("for %s", claim->lacks);
    return g_strdup_printf("for %s, behind job " JOB_ID, claim->lacks, claim->blocker);
}

/* Gives when it wants to be called again. */
static int64_t tell_reasons(Queue *queue, int64_t now)
{
    bool due = queue->reasons_due && now >= queue->reasons_due, untold = false;
    FOR_EACH (Entry, entry, queue->in_play) {
        g_autofree char *reason = entry->claim.wants && (due || !queue->reasons_due) && !untold
                                      ? describe_wait(&entry->claim)
                                      : NULL;
        if (!reason || streq(reason, entry->reason))
            continue;
        untold = !due;
        if (due) {
            hooks.tell(entry->claim.owner, json_pack("{ss}", "waiting", reason));
            g_free(entry->reason);
            entry->reason = g_steal_pointer(&reason);
        }
    }
    queue->reasons_due = untold ? now + REASON_DELAY_US : due ? 0 : queue->reasons_due;
    return queue->reasons_due ? queue->reasons_due : G_MAXINT64;
}

int queue_advance(Queue *queue)
{
    int64_t now = g_get_monotonic_time();
    if (now < queue->paused_until)
        return (int)((queue->paused_until - now) / 1000 + 1);
    int64_t next = keep_time(queue, now);
    schedule(queue);
    admit_more(queue);
    int64_t reasons = tell_reasons(queue, now);
    next = MIN(next, reasons);
    FOR_EACH (const Entry, entry, queue->in_play) {
        const Claim *claim = &entry->claim;
        if (claim->expects && !claim->wants)
            next = MIN(next, MAX(claim->since + HEAD_START_US, now));
        if (lacks_a_directory(claim) && claim->since + STUCK_AFTER_US > now)
            next = MIN(next, claim->since + STUCK_AFTER_US);
    }
    return next == G_MAXINT64 ? -1 : (int)((next - now) / 1000 + 1);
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
