/* What the queue does after every event; queue.c has the whole picture. A function here that gives
 * a time gives the one at which it is next due. */
#include "core/runner/queue_private.h"

/* A supervisor costs a process, so only a few jobs of each place wait with one. Counting by place
 * keeps a long line for one board from holding up the others. */
#define MOST_WAITING_PER_PLACE 16
/* Jobs that have waited long for a directory are counted apart, so that later ones may pass. */
#define MOST_STUCK_PER_PLACE 256
#define STUCK_AFTER_US 1000000
/* How long later jobs defer to one that has not said what it wants. */
#define HEAD_START_US 1000000
#define REASON_DELAY_US 20000    /* most waits are over before anyone would read why */
#define RESTART_DELAY_US 1000000 /* between the supervisors of a job that has been given up */
#define SOON_US 1000
#define NEVER G_MAXINT64

static int64_t earlier(int64_t one, int64_t other)
{
    return MIN(one, other);
}

static int64_t replace_if_dead(const Queue *queue, Entry *entry, int64_t now)
{
    int64_t restart = entry->claim.since;
    if (entry->deaths > MOST_DEATHS)
        restart += RESTART_DELAY_US;
    if (entry->state == UNSUPERVISED && now >= restart)
        queue_start_supervisor(queue, entry);
    if (entry->state != UNSUPERVISED)
        return NEVER;
    return MAX(restart, now + SOON_US);
}

static int64_t replace_dead_supervisors(const Queue *queue, int64_t now)
{
    int64_t due = NEVER;
    FOR_EACH (Entry, entry, queue->scheduled)
        due = earlier(due, replace_if_dead(queue, entry, now));
    return due;
}

static bool has_head_start(const Claim *claim)
{
    return claim->expects && !claim->wants;
}

static void end_old_head_starts(const Queue *queue, int64_t now)
{
    FOR_EACH (Entry, entry, queue->scheduled)
        if (has_head_start(&entry->claim) && now >= entry->claim.since + HEAD_START_US)
            entry->claim.expects = EXPECTS_NOTHING;
}

static void serve_claims(const Queue *queue)
{
    g_autoptr(GPtrArray) claims = g_ptr_array_copy(queue->workers, NULL, NULL);
    FOR_EACH (Entry, entry, queue->scheduled)
        g_ptr_array_add(claims, &entry->claim);
    g_autoptr(GPtrArray) granted = scheduler_pass(claims, &queue->capacity);
    FOR_EACH (Claim, claim, granted) {
        claim->since = g_get_monotonic_time();
        queue->hooks.tell(claim->link, &(LinkMessage){.kind = LINK_GRANTED, .holds = claim->holds});
    }
}

static int64_t stuck_from(const Claim *claim)
{
    bool lacks_a_directory = claim->lacks && need_is_directory(claim->lacks);
    return lacks_a_directory ? claim->since + STUCK_AFTER_US : NEVER;
}

static bool place_has_room(const Queue *queue, const Entry *first)
{
    int64_t now = g_get_monotonic_time();
    guint waiting = 0, stuck = 0;
    FOR_EACH (const Entry, other, queue->scheduled) {
        bool is_ahead =
            other->line == first->line && other->claim.priority >= first->claim.priority;
        if (!is_ahead || !other->claim.wants)
            continue;
        if (now >= stuck_from(&other->claim))
            stuck++;
        else
            waiting++;
    }
    return waiting < MOST_WAITING_PER_PLACE && stuck < MOST_STUCK_PER_PLACE;
}

static Entry *next_in_line(const Queue *queue)
{
    Entry *best = NULL;
    GHashTableIter lines;
    g_hash_table_iter_init(&lines, queue->lines);
    for (void *line; g_hash_table_iter_next(&lines, NULL, &line);) {
        if (g_sequence_is_empty(line))
            continue;
        Entry *first = g_sequence_get(g_sequence_get_begin_iter(line));
        if (place_has_room(queue, first) && (!best || entry_compare(first, best, NULL) < 0))
            best = first;
    }
    return best;
}

static void admit_more(Queue *queue)
{
    int64_t starting = 0;
    FOR_EACH (const Entry, entry, queue->scheduled)
        starting += has_head_start(&entry->claim);
    for (; starting <= queue->capacity.slots; starting++) {
        Entry *entry = next_in_line(queue);
        if (!entry)
            return;
        entry->claim.expects = EXPECTS_ANYTHING;
        queue_admit(queue, entry);
    }
}

/* Why the entry waits, unless it does not or has been told so. */
static char *untold_reason(const Entry *entry)
{
    const Claim *claim = &entry->claim;
    if (!claim->wants)
        return NULL;
    g_autofree char *reason =
        claim->blocker ? g_strdup_printf("for %s, behind job " JOB_ID, claim->lacks, claim->blocker)
                       : g_strdup_printf("for %s", claim->lacks);
    return streq(reason, entry->reason) ? NULL : g_steal_pointer(&reason);
}

static bool has_untold_reasons(const Queue *queue)
{
    FOR_EACH (const Entry, entry, queue->scheduled) {
        g_autofree char *reason = untold_reason(entry);
        if (reason)
            return true;
    }
    return false;
}

static void tell_reasons(const Queue *queue)
{
    FOR_EACH (Entry, entry, queue->scheduled) {
        char *reason = untold_reason(entry);
        if (!reason)
            continue;
        queue->hooks.tell(entry->claim.link,
                          &(LinkMessage){.kind = LINK_WAITING, .reason = reason});
        g_free(entry->reason);
        entry->reason = reason;
    }
}

static int64_t tell_reasons_when_due(Queue *queue, int64_t now)
{
    if (queue->reasons_due && now >= queue->reasons_due) {
        tell_reasons(queue);
        queue->reasons_due = 0;
    } else if (!queue->reasons_due && has_untold_reasons(queue)) {
        queue->reasons_due = now + REASON_DELAY_US;
    }
    return queue->reasons_due ? queue->reasons_due : NEVER;
}

/* When a head start next ends or a job becomes stuck, either of which may let another go on. */
static int64_t next_change_of_claims(const Queue *queue, int64_t now)
{
    int64_t due = NEVER;
    FOR_EACH (const Entry, entry, queue->scheduled) {
        const Claim *claim = &entry->claim;
        if (has_head_start(claim))
            due = earlier(due, claim->since + HEAD_START_US);
        if (stuck_from(claim) > now)
            due = earlier(due, stuck_from(claim));
    }
    return MAX(due, now);
}

int queue_advance(Queue *queue)
{
    int64_t now = g_get_monotonic_time();
    int64_t due = queue->paused_until;
    if (now >= queue->paused_until) {
        int64_t restart_due = replace_dead_supervisors(queue, now);
        end_old_head_starts(queue, now);
        serve_claims(queue);
        admit_more(queue);
        int64_t reasons_due = tell_reasons_when_due(queue, now);
        int64_t claims_due = next_change_of_claims(queue, now);
        due = earlier(restart_due, earlier(reasons_due, claims_due));
    }
    return due == NEVER ? -1 : (int)((due - now) / 1000 + 1);
}
