/* The work of a parent job. It holds nothing, and its children are jobs like any other.
 *
 * It submits them in order, and then waits until the runner has reported the end of each. A parent
 * that is a retry keeps the children of the last try that are done or unfinished, by their titles.
 */
#include "core/runner/children.h"
#include "core/job/counter.h"
#include "core/job/status.h"
#include "core/plan/link.h"
#include "core/runner/control.h"
#include "core/runner/execute.h"
#include "core/runner/removal.h"
#include "core/runner/submit.h"

typedef struct {
    Job *job;
    GHashTable *unfinished; /* the ids of its children, as a set */
    guint total;
    guint failed;
    bool shares;  /* some unfinished child has another parent, or none */
    bool is_step; /* which tells of its children by itself */
} Parent;

static void free_queue(void *queue)
{
    g_queue_free(queue);
}

static void add_by_title(GHashTable *by_title, const Job *child)
{
    GQueue *ids = g_hash_table_lookup(by_title, child->record.title);
    if (!ids) {
        ids = g_queue_new();
        g_hash_table_insert(by_title, g_strdup(child->record.title), ids);
    }
    g_queue_push_tail(ids, GSIZE_TO_POINTER(child->id));
}

/* The ids of the last try's children: a queue for each title, since a suite may repeat a line. */
static GHashTable *children_of_last_try(const Job *job)
{
    GHashTable *by_title = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_queue);
    g_autoptr(Job) last_try = job_load(job->ws, job->record.retry_of, NULL);
    if (!last_try || last_try->state == JOB_DONE)
        return by_title;
    for (size_t i = 0; i < last_try->record.children.count; i++) {
        g_autoptr(Job) child = job_load(job->ws, last_try->record.children.ids[i], NULL);
        if (child && child->record.title)
            add_by_title(by_title, child);
    }
    return by_title;
}

static Job *take_earlier(Workspace *ws, GHashTable *by_title, const Child *child)
{
    GQueue *ids = g_hash_table_lookup(by_title, child->title);
    return ids ? job_load(ws, (JobId)GPOINTER_TO_SIZE(g_queue_pop_head(ids)), NULL) : NULL;
}

static bool is_worth_keeping(const Job *earlier)
{
    return earlier && (earlier->state == JOB_DONE || !job_has_ended(earlier));
}

/* A child that has children of its own is a retry too, and so keeps those that are done. */
static JobId submit_anew(const Job *parent, const Child *child, const Job *earlier, GError **error)
{
    JobId retry_of = earlier && earlier->record.children.count ? earlier->id : 0;
    JobId id = submit_child(parent, child, retry_of, error);
    if (id && retry_of)
        job_note_retry(parent->ws, retry_of, id);
    return id;
}

/* A job that does not name us as its parent must be kept from removal in another way. */
static bool share(Parent *parent, JobId id, GError **error)
{
    const Job *job = parent->job;
    parent->shares |= store_is_active(job->ws, id);
    g_auto(Fd) lock = store_lock(job->ws, error);
    return lock >= 0 && job_note_user_locked(job->ws, id, job->id, error);
}

/* Keeps `earlier`, which may be NULL, or else submits the child. Sets its id. */
static bool add_child(Parent *parent, Child *child, const Job *earlier, GError **error)
{
    if (!step_check_stop(error))
        return false;
    bool is_kept = is_worth_keeping(earlier);
    if (is_kept)
        child->waits_for_release = false;
    JobId id = is_kept ? earlier->id : submit_anew(parent->job, child, earlier, error);
    if (!id)
        return false;
    bool may_be_anothers = is_kept || child->args->op->flags & OP_ONCE;
    if (may_be_anothers && !share(parent, id, error))
        return false;
    if (g_hash_table_add(parent->unfinished, GSIZE_TO_POINTER(id)))
        parent->total++;
    if (!job_update(parent->job, &(JobChange){.child = id}, error))
        return false;
    child->id = id;
    if (!child->waits_for_release)
        link_look(parent->job->ws, id);
    return true;
}

static void chain_to(Child *child, JobId previous)
{
    if (!child->after_previous || !previous)
        return;
    g_autofree char *id = g_strdup_printf(JOB_ID, previous);
    arg_add(child->args, "after", id);
}

static bool add_children(Parent *parent, const Plan *plan, GError **error)
{
    g_autoptr(GHashTable) by_title = children_of_last_try(parent->job);
    JobId previous = 0;
    bool previous_is_kept = true;
    FOR_EACH (Child, child, plan->children) {
        chain_to(child, previous);
        g_autoptr(Job) earlier = take_earlier(plan->ws, by_title, child);
        /* The earlier job is of no use if it rested on work that is now done anew. */
        if (child->after_previous && !previous_is_kept)
            g_clear_pointer(&earlier, job_free);
        if (!add_child(parent, child, earlier, error))
            return false;
        previous = child->id;
        previous_is_kept = is_worth_keeping(earlier);
    }
    counter_release(plan->ws, parent->job->id);
    return true;
}

static void log_end(const Job *child)
{
    const char *state = job_state_names[child->state];
    if (child->state != JOB_DONE && child->record.error)
        step_log(NULL, "job " JOB_ID " %s: %s\n%s", child->id, state, job_title(child),
                 child->record.error);
    else
        step_log(NULL, "job " JOB_ID " %s: %s", child->id, state, job_title(child));
}

/* Counts and logs a child that has ended. For g_hash_table_foreach_remove(), it tells if it has. */
static gboolean count_if_ended(void *key, void *unused, void *data)
{
    Parent *parent = data;
    JobId id = (JobId)GPOINTER_TO_SIZE(key);
    if (store_is_active(parent->job->ws, id))
        return FALSE;
    g_autoptr(Job) child = job_load(parent->job->ws, id, NULL);
    if (!child || child->state != JOB_DONE)
        parent->failed++;
    if (child && !parent->is_step)
        log_end(child);
    return TRUE;
}

static void hear_of_end(Parent *parent, JobId id)
{
    void *key = GSIZE_TO_POINTER(id);
    if (!id) /* the runner will report every end from now on, so the earlier ones are looked for */
        g_hash_table_foreach_remove(parent->unfinished, count_if_ended, parent);
    else if (g_hash_table_contains(parent->unfinished, key) && count_if_ended(key, NULL, parent))
        g_hash_table_remove(parent->unfinished, key);
}

static void show_progress(const Parent *parent)
{
    guint ended = parent->total - g_hash_table_size(parent->unfinished);
    g_autofree char *progress =
        g_strdup_printf("%u of %u ended, %u failed", ended, parent->total, parent->failed);
    job_set_progress(parent->job, "progress", progress);
}

static bool wait_for_children(Parent *parent, GError **error)
{
    LinkMessage request = {.kind = LINK_WATCH_CHILDREN,
                           .job = parent->shares ? 0 : parent->job->id};
    g_auto(Fd) link = -1;
    while (g_hash_table_size(parent->unfinished)) {
        if (link < 0 && !self_deliver(&link, &request, error))
            return false;
        if (!parent->is_step)
            show_progress(parent);
        if (!step_poll(&(struct pollfd){.fd = link, .events = POLLIN}, 1, -1, error))
            return false;
        g_autoptr(LinkMessage) ended = link_receive(link);
        if (ended)
            hear_of_end(parent, ended->job);
        else
            fd_close(&link);
    }
    return true;
}

/* The latest is cancelled first, so that cancelling one does not start the next. */
static void cancel_children(Parent *parent)
{
    const Job *job = parent->job;
    for (size_t i = job->record.children.count; i--;) {
        g_autoptr(Job) child = job_load(job->ws, job->record.children.ids[i], NULL);
        if (child && job_answers_for(job, child))
            job_cancel(child, NULL);
        else if (child)
            g_hash_table_remove(parent->unfinished, GSIZE_TO_POINTER(child->id));
    }
}

static bool submit_and_wait(Parent *parent, Plan *plan, GError **error)
{
    if (!self_begin(error) || !job_update(plan->job, &(JobChange){.stage = "children"}, error) ||
        !add_children(parent, plan, error))
        return false;
    if (plan->release_children && !plan->release_children(&(Step){.plan = plan}, error))
        return false;
    return wait_for_children(parent, error);
}

bool execute_children(Plan *plan, StopReason *stopped, GError **error)
{
    g_autoptr(GHashTable) unfinished = g_hash_table_new(NULL, NULL);
    Parent parent = {.job = plan->job, .unfinished = unfinished};
    bool ok = submit_and_wait(&parent, plan, error);
    *stopped = ok ? STOP_NONE : self_stop_reason();
    self_clear_stop();
    /* A stop that is no cancel is the machine going down, which the children's supervisors deal
     * with. */
    if (!ok && (!*stopped || job_was_cancelled(plan->job))) {
        cancel_children(&parent);
        wait_for_children(&parent, NULL);
    }
    g_autoptr(GString) table = g_string_new("\n");
    job_show_children(plan->job, table);
    self_log(table->str, table->len, NULL);
    if (ok && parent.failed)
        return fail(error, EIO,
                    "%u of %u jobs did not finish; `merlinfs jobs retry " JOB_ID
                    "` reruns only those",
                    parent.failed, parent.total, plan->job->id);
    return ok;
}

static bool add_each(Parent *parent, const GPtrArray *children, GError **error)
{
    FOR_EACH (Child, child, children)
        if (!add_child(parent, child, NULL, error))
            return false;
    return true;
}

bool children_run(Step *step, const GPtrArray *children, double limit_s, GError **error)
{
    g_autoptr(GHashTable) unfinished = g_hash_table_new(NULL, NULL);
    Parent parent = {.job = step->plan->job, .unfinished = unfinished, .is_step = true};
    g_autoptr(GError) cause = NULL;
    self_set_timeout(limit_s);
    bool have_ended = add_each(&parent, children, &cause) && wait_for_children(&parent, &cause);
    self_set_timeout(0);
    bool is_out_of_time = self_stop_reason() == STOP_TIMEOUT;
    if (is_out_of_time)
        self_clear_stop();
    if (have_ended)
        return true;
    if (!is_out_of_time)
        return fail_with(error, &cause);
    cancel_children(&parent);
    if (!wait_for_children(&parent, error))
        return false;
    /* Its signal may have come just before the stop was cleared. */
    return !job_was_cancelled(parent.job) || fail(error, ECANCELED, "stopped");
}

bool children_cancel(Step *step, GError **error)
{
    g_autoptr(GHashTable) unfinished = g_hash_table_new(NULL, NULL);
    Parent parent = {.job = step->plan->job, .unfinished = unfinished, .is_step = true};
    const JobIds *children = &parent.job->record.children;
    for (size_t i = 0; i < children->count; i++)
        g_hash_table_add(unfinished, GSIZE_TO_POINTER(children->ids[i]));
    cancel_children(&parent);
    return wait_for_children(&parent, error);
}
