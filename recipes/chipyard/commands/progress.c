#include "recipes/chipyard/commands/progress.h"

#include "core/base/text.h"
#include "core/job/history.h"
#include "core/job/status.h"
#include "recipes/chipyard/firesim/bitstream.h"
#include "recipes/chipyard/firesim/configure.h"
#include "recipes/chipyard/firesim/hwdb.h"
#include "recipes/chipyard/firesim/staged.h"
#include "recipes/chipyard/firesim/workload.h"
#include "recipes/chipyard/git/pins.h"
#include "recipes/chipyard/git/sources.h"
#include "recipes/chipyard/run/rtl.h"

#define COMMAND "chipyard "
#define REASON_SHOWN 400

typedef struct {
    Chipyard *cy;
    GPtrArray *steps;
} Progress;

static Milestone *add(Progress *progress, const char *name, Finding output)
{
    Milestone *step = g_memdup2(&(Milestone){name, .output = output}, sizeof *step);
    g_ptr_array_add(progress->steps, step);
    return step;
}

static void add_fpga_steps(Progress *progress, bool scan)
{
    static const char *const after_bitstream[] = {"build-bitstream", NULL};
    static const char *const after_both[] = {"register-hwdb", "stage-workload", NULL};
    Chipyard *cy = progress->cy;
    GError *cause = NULL;
    const Design *design = cy->root ? design_read(cy, &cause) : NULL;
    Finding to_do = {STEP_TO_DO},
            broken = cause ? chipyard_finding(cy, STEP_FAILED, &cause) : to_do;
    guint first = progress->steps->len;
    add(progress, "build-firemarshal", cy->root ? firemarshal_inspect(cy) : to_do);
    add(progress, "configure-firesim", design ? configure_inspect(design) : broken);
    add(progress, "build-bitstream", design ? bitstream_inspect(design, scan) : to_do);
    add(progress, "register-hwdb", design ? hwdb_inspect(design) : to_do)->follows =
        after_bitstream;
    add(progress, "stage-workload", design ? staged_inspect(design) : to_do);
    add(progress, "run-workload", design ? run_workload_inspect(design) : to_do)->follows =
        after_both;
    FOR_EACH (Milestone, step, progress->steps)
        step->is_for_fpga = step_index >= first;
}

/* What follows `word` at the start of a command; NULL if it is not there. */
static const char *after_word(const char *command, const char *word)
{
    const char *rest = word && g_str_has_prefix(command, word) ? command + strlen(word) : NULL;
    return rest && (!*rest || *rest == ' ') ? rest + (*rest == ' ') : NULL;
}

static bool is_unfinished(JobState state)
{
    return state == JOB_QUEUED || state == JOB_RUNNING;
}

/* The newest job of each step, but the first of those that are unfinished. */
static void take_job(const HistoryEntry *entry, void *data)
{
    const Progress *progress = data;
    if (!g_str_has_prefix(entry->command, COMMAND) || strstr(entry->command, " --dry-run"))
        return;
    FOR_EACH (Milestone, step, progress->steps) {
        const char *rest = after_word(entry->command + strlen(COMMAND), step->name);
        if (!rest || step->shown.standing == STEP_RUNNING ||
            !(streq(step->name, "build-firemarshal") || after_word(rest, progress->cy->name) ||
              after_word(rest, yaml_text(progress->cy->recipe, "name"))))
            continue;
        step->job = entry->id;
        step->shown.standing = is_unfinished(entry->state) ? STEP_RUNNING : STEP_TO_DO;
    }
}

/* What an unfinished job is doing, and for how long. */
static const char *describe_activity(Chipyard *cy, const Job *job)
{
    g_autofree char *activity = job_activity(job);
    int64_t began =
        text_parse_time(job_text(job, job->state == JOB_RUNNING ? "started" : "submitted"));
    g_autofree char *elapsed = text_duration((double)(g_get_real_time() - began) / G_USEC_PER_SEC);
    return chipyard_text(cy, "%s, %s (job " JOB_ID ")", activity, elapsed, job->id);
}

/* A failure counts until there is newer output, and only for the checkout that it was in. */
static Finding with_job(Chipyard *cy, const Milestone *step)
{
    g_autoptr(Job) job = step->job ? job_load(cy->ws, step->job, NULL) : NULL;
    const char *root =
        job ? json_get_text(json_object_get(job->record, "facts"), "chipyard") : NULL;
    if (!job || job->state == JOB_DONE || (root && !streq(root, cy->root)))
        return step->output;
    if (!job_has_ended(job))
        return (Finding){.standing = STEP_RUNNING, .detail = describe_activity(cy, job)};
    g_autofree char *failure = job_failure(job);
    g_autofree char *why = text_one_line(g_strdelimit(failure, "\n", ' '), REASON_SHOWN);
    int64_t ended = text_parse_time(job_text(job, job_text(job, "ended") ? "ended" : "started"));
    bool never_began = !job_text(job, "started") &&
                       (job->state == JOB_CANCELLED || g_str_has_prefix(why, "not started"));
    if (never_began || (step->output.standing == STEP_DONE && ended < step->output.time))
        return step->output;
    return (Finding){STEP_FAILED, chipyard_text(cy, "%s (job " JOB_ID ")", why, job->id)};
}

static Finding inspect_checkout(Chipyard *cy)
{
    Finding finding = pins_inspect(cy);
    int64_t scanned = finding.standing == STEP_DONE ? sources_last_scan(cy) : 0;
    g_autofree char *time = scanned ? text_time(scanned) : NULL;
    if (time)
        finding.detail =
            chipyard_text(cy, "%s; edits as of %s, `validate` looks again", finding.detail, time);
    return finding;
}

GPtrArray *progress_read(Chipyard *cy, bool scan)
{
    Progress progress = {cy, chipyard_own(cy, g_ptr_array_new_with_free_func(g_free),
                                          (GDestroyNotify)g_ptr_array_unref)};
    Finding to_do = {STEP_TO_DO};
    add(&progress, "checkout", cy->root ? inspect_checkout(cy) : to_do);
    if (rtl_config(cy))
        add(&progress, "build-sim", cy->root ? rtl_inspect(cy, scan) : to_do);
    else if (streq(cy->mode, "bare-metal"))
        add(&progress, "build-sim", (Finding){STEP_FAILED, "the recipe has no bare_metal.config"});
    if (streq(cy->mode, "firesim"))
        add_fpga_steps(&progress, scan);
    history_each(cy->ws, take_job, &progress);
    FOR_EACH (Milestone, step, progress.steps) {
        if (step->output.standing == STEP_RUNNING) /* by hand */
            step->job = 0;
        step->shown = with_job(cy, step);
    }
    return progress.steps;
}
