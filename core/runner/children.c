/* The work of a parent job. It holds nothing, and its children are jobs like any other. */
#include "core/base/text.h"
#include "core/job/counter.h"
#include "core/job/status.h"
#include "core/plan/link.h"
#include "core/runner/control.h"
#include "core/runner/execute.h"
#include "core/runner/submit.h"

typedef struct {
    Job *job;
    GHashTable *unfinished;
    guint total;
    guint failed;
    bool shares; /* some child has another parent, or none */
} Family;

static void free_queue(void *queue)
{
    g_queue_free(queue);
}

/* The ids of the last try's children: a queue for each title, since a suite may repeat a line. */
static GHashTable *children_before(const Job *job)
{
    g_autoptr(Job) earlier = job_load(job->ws, json_get_int(job->record, "retry_of"), NULL);
    const Json *children =
        earlier && earlier->state != JOB_DONE ? json_object_get(earlier->record, "children") : NULL;
    GHashTable *before = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_queue);
    for (size_t i = 0; i < json_array_size(children); i++) {
        JobId id = json_integer_value(json_array_get(children, i));
        g_autoptr(Job) child = job_load(job->ws, id, NULL);
        const char *title = child ? job_text(child, "title") : NULL;
        if (title && !g_hash_table_contains(before, title))
            g_hash_table_insert(before, g_strdup(title), g_queue_new());
        if (title)
            g_queue_push_tail(g_hash_table_lookup(before, title), GSIZE_TO_POINTER(id));
    }
    return before;
}

static Job *take_earlier(Workspace *ws, GHashTable *before, const Child *child)
{
    GQueue *ids = g_hash_table_lookup(before, child->title);
    return ids ? job_load(ws, (JobId)GPOINTER_TO_SIZE(g_queue_pop_head(ids)), NULL) : NULL;
}

/* One that has children of its own is a retry too, and so keeps those that are done. */
static JobId submit_one(const Job *parent, const Child *child, const Job *earlier, GError **error)
{
    g_autoptr(Json) extra =
        json_pack("{sI so}", "parent", (json_int_t)parent->id, "title", json_text(child->title));
    bool resumes = earlier && json_array_size(json_object_get(earlier->record, "children"));
    if (child->held)
        json_object_set_new(extra, "held", json_true());
    if (resumes)
        json_object_set_new(extra, "retry_of", json_integer(earlier->id));
    JobId id = submit_child(parent, child->args, child->descendants, extra, error);
    if (id && resumes)
        job_note_retry(parent->ws, earlier->id, id);
    return id;
}

static bool share(Family *family, JobId id, GError **error)
{
    const Job *job = family->job;
    family->shares |= store_is_active(job->ws, id);
    g_auto(Fd) lock = store_lock(job->ws, error);
    return lock >= 0 && job_note_user_locked(job->ws, id, job->id, error);
}

static bool submit_all(Family *family, const Plan *plan, GError **error)
{
    g_autoptr(GHashTable) before = children_before(family->job);
    JobId id = 0;
    bool is_kept = true;
    FOR_EACH (Child, child, plan->children) {
        g_autofree char *previous = g_strdup_printf(JOB_ID, id);
        if (child->after_previous && id)
            arg_add(child->args, "after", previous);
        g_autoptr(Job) earlier = take_earlier(plan->ws, before, child);
        if (child->after_previous && !is_kept) /* what it did rested on what is done anew */
            g_clear_pointer(&earlier, job_free);
        is_kept = earlier && earlier->state <= JOB_DONE;
        child->held = child->held && !is_kept;
        if (!step_check_stop(error) ||
            !(id = is_kept ? earlier->id : submit_one(family->job, child, earlier, error)))
            return false;
        if ((is_kept || child->args->op->flags & OP_ONCE) && !share(family, id, error))
            return false;
        family->total += g_hash_table_add(family->unfinished, GSIZE_TO_POINTER(id));
        if (!job_note(family->job, json_pack("{s[I]}", "+children", (json_int_t)id), error))
            return false;
        child->id = id;
        if (!child->held)
            link_look(plan->ws, id);
    }
    counter_release(plan->ws, family->job->id);
    return true;
}

static gboolean take_if_ended(void *id, void *unused, void *data)
{
    Family *family = data;
    if (store_is_active(family->job->ws, (JobId)GPOINTER_TO_SIZE(id)))
        return FALSE;
    g_autoptr(Job) child = job_load(family->job->ws, (JobId)GPOINTER_TO_SIZE(id), NULL);
    family->failed += !child || child->state != JOB_DONE;
    g_autofree char *why =
        child && child->state != JOB_DONE && job_text(child, "error") ? job_failure(child) : NULL;
    if (child)
        step_log(NULL, "job " JOB_ID " %s: %s%s%s", child->id, job_state_names[child->state],
                 job_text(child, job_text(child, "title") ? "title" : "command"), why ? "\n" : "",
                 why ? why : "");
    return TRUE;
}

static bool wait_for_all(Family *family, GError **error)
{
    g_auto(Fd) watch = -1;
    while (g_hash_table_size(family->unfinished)) {
        if (watch < 0) {
            g_autoptr(Json) message = json_pack("{sI}", "watch_children",
                                                (json_int_t)(family->shares ? 0 : family->job->id));
            if (!self_deliver(&watch, message, error))
                return false;
        }
        g_autofree char *progress = g_strdup_printf(
            "%u of %u ended, %u failed", family->total - g_hash_table_size(family->unfinished),
            family->total, family->failed);
        job_set_progress(family->job, "progress", progress);
        if (!step_poll(&(struct pollfd){watch, POLLIN}, 1, -1, error))
            return false;
        g_autoptr(Json) news = link_receive(watch);
        void *id = GSIZE_TO_POINTER(json_get_int(news, "ended"));
        if (!news)
            fd_close(&watch);
        else if (!id) /* the runner's greeting: it will report every end from now on */
            g_hash_table_foreach_remove(family->unfinished, take_if_ended, family);
        else if (g_hash_table_contains(family->unfinished, id) && take_if_ended(id, NULL, family))
            g_hash_table_remove(family->unfinished, id);
    }
    return true;
}

/* Latest first, so that cancelling one does not start the next. */
static void cancel_all(Family *family)
{
    const Json *children = json_object_get(family->job->record, "children");
    for (size_t i = json_array_size(children); i--;) {
        g_autoptr(Job) child =
            job_load(family->job->ws, json_integer_value(json_array_get(children, i)), NULL);
        if (child && job_answers_for(family->job, child))
            job_cancel(child, NULL);
        else if (child)
            g_hash_table_remove(family->unfinished, GSIZE_TO_POINTER(child->id));
    }
}

bool execute_children(Plan *plan, StopReason *stopped, GError **error)
{
    g_autoptr(GHashTable) unfinished = g_hash_table_new(NULL, NULL);
    Family family = {plan->job, unfinished};
    bool ok = self_begin(error) &&
              job_note(plan->job, json_pack("{ss}", "stage", "children"), error) &&
              submit_all(&family, plan, error) &&
              (!plan->escort || plan->escort(&(Step){.plan = plan}, error)) &&
              wait_for_all(&family, error);
    *stopped = ok ? STOP_NONE : self_stop_reason();
    self_clear_stop();
    /* Any other TERM is the machine going down, which the children's own supervisors deal with. */
    if (!ok && (!*stopped ||
                (job_reload(plan->job, NULL) && json_object_get(plan->job->record, "cancel")))) {
        cancel_all(&family);
        wait_for_all(&family, NULL);
    }
    g_autoptr(GString) table = g_string_new("\n");
    job_show_children(plan->job, table);
    self_log(table->str, table->len, NULL);
    return ok &&
           (!family.failed ||
            fail(error, EIO,
                 "%u of %u jobs did not finish; `merlinfs jobs retry " JOB_ID "` reruns only those",
                 family.failed, family.total, plan->job->id));
}
