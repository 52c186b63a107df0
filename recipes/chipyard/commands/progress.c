#include "recipes/chipyard/commands/progress.h"

#include "core/base/text.h"
#include "core/job/index.h"
#include "core/job/status.h"
#include "recipes/chipyard/firesim/bitstream.h"
#include "recipes/chipyard/firesim/configure.h"
#include "recipes/chipyard/firesim/hwdb.h"
#include "recipes/chipyard/firesim/marshal.h"
#include "recipes/chipyard/firesim/staged.h"
#include "recipes/chipyard/git/pins.h"
#include "recipes/chipyard/git/sources.h"
#include "recipes/chipyard/rtl/rtl.h"

#define REASON_SHOWN 400 /* characters */

typedef struct {
    Chipyard *cy;
    GPtrArray *steps;
} Progress;

/* The step is to do, until the caller finds its output. */
static RecipeStep *add_step(Progress *progress, const char *name)
{
    RecipeStep *step = g_new(RecipeStep, 1);
    *step = (RecipeStep){.name = name, .output.standing = STANDING_TO_DO};
    g_ptr_array_add(progress->steps, step);
    return step;
}

static void add_checkout_step(Progress *progress)
{
    Chipyard *cy = progress->cy;
    RecipeStep *step = add_step(progress, "checkout");
    if (!cy->root)
        return;
    step->output = pins_inspect(cy);
    if (step->output.standing != STANDING_DONE)
        return;
    int64_t scanned = sources_last_scan(cy);
    if (!scanned)
        return;
    g_autofree char *time = text_time(scanned);
    step->output.detail =
        chipyard_text(cy, "%s; edits as of %s, `validate` looks again", step->output.detail, time);
}

static void add_simulator_step(Progress *progress, bool scan)
{
    Chipyard *cy = progress->cy;
    RecipeStep *step = add_step(progress, "build-sim");
    if (!rtl_config(cy))
        step->output =
            (Finding){.standing = STANDING_FAILED, .detail = "the recipe has no bare_metal.config"};
    else if (cy->root)
        step->output = rtl_inspect(cy, scan);
}

static RecipeStep *add_fpga_step(Progress *progress, const char *name, Words follows)
{
    RecipeStep *step = add_step(progress, name);
    step->is_for_fpga = true;
    step->follows = follows;
    return step;
}

static void add_fpga_steps(Progress *progress, bool scan)
{
    static const char *const after_bitstream[] = {"build-bitstream", NULL};
    static const char *const after_hwdb_and_staging[] = {"register-hwdb", "stage-workload", NULL};
    RecipeStep *firemarshal = add_fpga_step(progress, "build-firemarshal", NULL);
    RecipeStep *configure = add_fpga_step(progress, "configure-firesim", NULL);
    RecipeStep *bitstream = add_fpga_step(progress, "build-bitstream", NULL);
    RecipeStep *hwdb = add_fpga_step(progress, "register-hwdb", after_bitstream);
    RecipeStep *stage = add_fpga_step(progress, "stage-workload", NULL);
    RecipeStep *run = add_fpga_step(progress, "run-workload", after_hwdb_and_staging);

    Chipyard *cy = progress->cy;
    if (!cy->root)
        return;
    firemarshal->output = marshal_inspect(cy);
    GError *cause = NULL;
    const Design *design = design_read(cy, &cause);
    if (!design) {
        configure->output = chipyard_finding(cy, STANDING_FAILED, &cause);
        return;
    }
    configure->output = configure_inspect(design);
    bitstream->output = bitstream_inspect(design, scan);
    hwdb->output = hwdb_inspect(design);
    stage->output = staged_inspect(design);
    run->output = run_workload_inspect(design);
}

/* All recipes share FireMarshal's base image, so the command that builds it names none. */
static bool names_recipe(const RecipeStep *step)
{
    return !streq(step->name, "build-firemarshal");
}

List *progress_command(const Chipyard *cy, const RecipeStep *step)
{
    List *words = list_of(WORDS("chipyard", step->name));
    if (names_recipe(step))
        list_add_all(words, WORDS(cy->name, step->output.argument));
    return words;
}

/* The rest of a command whose first word is `word`; NULL if it begins otherwise. */
static const char *after_word(const char *command, const char *word)
{
    if (!word || !g_str_has_prefix(command, word))
        return NULL;
    const char *rest = command + strlen(word);
    if (*rest == ' ')
        return rest + 1;
    return *rest ? NULL : rest;
}

static bool is_for_step(const char *subcommand, const Chipyard *cy, const RecipeStep *step)
{
    const char *arguments = after_word(subcommand, step->name);
    if (!arguments)
        return false;
    return !names_recipe(step) || after_word(arguments, cy->name) ||
           after_word(arguments, yaml_text(cy->recipe, "name"));
}

/* Jobs come oldest first, so each replaces the one before it unless that is unfinished. */
static void assign_job(const JobIndexEntry *entry, void *data)
{
    const Progress *progress = data;
    const char *subcommand = after_word(entry->command, "chipyard");
    if (!subcommand || strstr(entry->command, " --dry-run"))
        return;
    FOR_EACH (RecipeStep, step, progress->steps) {
        if (step->has_unfinished_job || !is_for_step(subcommand, progress->cy, step))
            continue;
        step->job = entry->id;
        step->has_unfinished_job = entry->state == JOB_QUEUED || entry->state == JOB_RUNNING;
    }
}

/* What an unfinished job is doing, and for how long. */
static Finding describe_activity(Chipyard *cy, const Job *job)
{
    g_autofree char *activity = job_activity(job);
    int64_t began =
        text_parse_time(job->state == JOB_RUNNING ? job->record.started : job->record.submitted);
    g_autofree char *elapsed = text_duration((double)(g_get_real_time() - began) / G_USEC_PER_SEC);
    const char *detail = chipyard_text(cy, "%s, %s (job " JOB_ID ")", activity, elapsed, job->id);
    return (Finding){.standing = STANDING_RUNNING, .detail = detail};
}

static Finding describe_failure(Chipyard *cy, const Job *job)
{
    g_autofree char *failure = job_failure(job);
    g_autofree char *why = text_one_line(g_strdelimit(failure, "\n", ' '), REASON_SHOWN);
    const char *detail = chipyard_text(cy, "%s (job " JOB_ID ")", why, job->id);
    return (Finding){.standing = STANDING_FAILED, .detail = detail};
}

static bool was_in_other_checkout(const Chipyard *cy, const Job *job)
{
    const char *root = record_fact(&job->record, "chipyard");
    return root && !streq(root, cy->root);
}

static bool comes_after_failure(const Job *job)
{
    for (size_t i = 0; i < job->record.after.count; i++) {
        g_autoptr(Job) earlier = job_load(job->ws, job->record.after.ids[i], NULL);
        if (!earlier || earlier->state != JOB_DONE)
            return true;
    }
    return false;
}

/* Such a job tells nothing about its step. */
static bool was_never_tried(const Job *job)
{
    return !job->record.started && (job->state == JOB_CANCELLED || comes_after_failure(job));
}

static bool has_newer_output(const RecipeStep *step, const Job *job)
{
    int64_t ended = text_parse_time(job->record.ended ? job->record.ended : job->record.started);
    return step->output.standing == STANDING_DONE && ended < step->output.time;
}

static Finding find_overall(Chipyard *cy, const RecipeStep *step)
{
    if (!step->job)
        return step->output;
    g_autoptr(Job) job = job_load(cy->ws, step->job, NULL);
    if (!job || job->state == JOB_DONE || was_in_other_checkout(cy, job))
        return step->output;
    if (!job_has_ended(job))
        return describe_activity(cy, job);
    if (was_never_tried(job) || has_newer_output(step, job))
        return step->output;
    return describe_failure(cy, job);
}

GPtrArray *progress_read(Chipyard *cy, bool scan)
{
    GPtrArray *steps = chipyard_own(cy, g_ptr_array_new_with_free_func(g_free), g_ptr_array_unref);
    Progress progress = {.cy = cy, .steps = steps};
    add_checkout_step(&progress);
    if (rtl_config(cy) || streq(cy->mode, "bare-metal"))
        add_simulator_step(&progress, scan);
    if (streq(cy->mode, "firesim"))
        add_fpga_steps(&progress, scan);

    job_index_each(cy->ws, assign_job, &progress);
    FOR_EACH (RecipeStep, step, steps) {
        bool is_running_by_hand = step->output.standing == STANDING_RUNNING;
        if (is_running_by_hand)
            step->job = 0;
        step->overall = find_overall(cy, step);
    }
    return steps;
}
