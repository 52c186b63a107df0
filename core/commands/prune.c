/* `jobs prune`: a job that removes old ones, and what they leave behind. */
#include "core/base/text.h"
#include "core/commands/jobs.h"
#include "core/job/counter.h"
#include "core/job/index.h"
#include "core/job/journal.h"
#include "core/job/pointers.h"
#include "core/plan/step.h"
#include "core/runner/removal.h"

#define ABANDONED_AFTER_US (3600LL * G_USEC_PER_SEC)

typedef struct {
    int64_t ended_before;
    List *states;
    GArray *ids;
} Choice;

static void choose(const JobIndexEntry *entry, void *data)
{
    Choice *choice = data;
    if (entry->state < JOB_DONE || text_parse_time(entry->time) > choice->ended_before)
        return;
    if (!choice->states->len || list_has(choice->states, job_state_names[entry->state]))
        g_array_append_val(choice->ids, entry->id);
}

static GArray *chosen_jobs(const Args *args)
{
    g_autoptr(List) states = arg_split(args, "state");
    int64_t age_us = (int64_t)(arg_seconds(args, "older-than") * G_USEC_PER_SEC);
    Choice choice = {.ended_before = g_get_real_time() - age_us,
                     .states = states,
                     .ids = g_array_new(FALSE, FALSE, sizeof(JobId))};
    job_index_each(args->ws, choose, &choice);
    return choice.ids;
}

/* Removes what an interrupted removal has left, and old objects that nothing links to. */
static void remove_leftovers(const Workspace *ws)
{
    g_autofree char *trash = path_join(ws->state, "trash");
    g_autofree char *objects = path_join(ws->state, "objects");
    g_autoptr(List) names = directory_walk(objects, "");
    file_remove_tree(trash, NULL);
    FOR_EACH (const char, name, names) {
        g_autofree char *path = path_join(objects, name);
        struct stat info;
        if (lstat(path, &info) == 0 && info.st_nlink == 1 &&
            file_time(path) < g_get_real_time() - ABANDONED_AFTER_US)
            unlink(path);
    }
}

static bool prune(Step *step, GError **error)
{
    const Args *args = step->plan->args;
    g_autoptr(GArray) ids = chosen_jobs(args);
    g_auto(Removal) removal = removal_begin(args->ws, arg_flag(args, "results"));
    guint kept = 0;
    for (guint i = 0; i < ids->len; i++) {
        g_autoptr(GError) cause = NULL;
        g_autoptr(Job) job = job_load(args->ws, g_array_index(ids, JobId, i), NULL);
        if (!step_check_stop(error))
            return false;
        if (!job || removal_remove(&removal, job, &cause))
            continue;
        if (cause->code != EBUSY)
            return fail_with(error, &cause);
        kept++;
    }
    remove_leftovers(args->ws);
    step_log(step, "removed %u jobs; kept %u that unfinished jobs need", ids->len - kept, kept);
    return journal_compact(args->ws, error) &&
           pointers_compact(args->ws, counter_first_unstored_id(args->ws), error);
}

bool plan_prune(Plan *plan, const Args *args, GError **error)
{
    g_autoptr(List) states = arg_split(args, "state");
    FOR_EACH (const char, state, states)
        if (!g_strv_contains(job_state_names + JOB_DONE, state))
            return fail_unknown(error, "final state", state, job_state_names + JOB_DONE);
    if (!states->len && !arg_given(args, "older-than"))
        return fail_syntax(error, "say which jobs: --older-than 30d, --state failed,cancelled, or "
                                  "--older-than 0s for all");
    const char *age = arg_text(args, "older-than");
    bool lacks_unit = age && !age[strspn(age, G_CSET_DIGITS ". ")];
    if (lacks_unit && arg_seconds(args, "older-than") > 0)
        return fail_syntax(error, "--older-than needs a unit, such as %sd for days", age);
    if (plan->mode == PLAN_DRY_RUN) {
        g_autoptr(GArray) ids = chosen_jobs(args);
        plan_note(plan, "would remove %u jobs", ids->len);
    }
    plan_call(plan, "prune", prune, NULL);
    return true;
}
