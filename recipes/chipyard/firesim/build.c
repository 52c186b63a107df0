#include "recipes/chipyard/firesim/build.h"

#include "core/base/text.h"
#include "core/store/objects.h"
#include "recipes/chipyard/firesim/bitstream.h"
#include "recipes/chipyard/firesim/build_log.h"
#include "recipes/chipyard/firesim/preflight.h"
#include "recipes/chipyard/git/pins.h"
#include "recipes/chipyard/git/sources.h"
#include "recipes/chipyard/memory.h"
#include "recipes/chipyard/vectors.h"

#include <stdio.h>

#define ALL_LOCKS (LOCK_VIVADO | LOCK_ELABORATION)

typedef struct {
    const Design *design;
    Json *files[CONFIG_KINDS]; /* the private configuration */
    Farm farm;
    const char *time; /* which names its directory; NULL until the manager starts */
    BuildLog log;
    int vector_bits;
    uint64_t memory; /* 0 if unknown */
} Build;

/* Vivado takes hours, on a copy of the sources. So once it starts, the job gives up
 * LOCK_ELABORATION, having first read the device tree that another job may then replace. */
static void follow_log(Step *step, const char *line)
{
    Build *build = step->data;
    BuildLog before = build->log;
    build_log_read_line(&build->log, line);
    if (build->log.is_in_vivado && !before.is_in_vivado) {
        const char *device_tree = bitstream_device_tree(build->design);
        build->vector_bits = vectors_in_device_tree(device_tree);
        build->memory = memory_in_device_tree(device_tree);
        chipyard_lock(step, build->design->cy, LOCK_VIVADO, NULL);
    }
    if (build->log.stage != before.stage)
        step_set_stage(step, build->log.stage);
}

/* The present second, or the next one that no build of the design is named after. */
static const char *choose_time(Plan *plan, const Design *design)
{
    for (int64_t second = g_get_real_time() / G_USEC_PER_SEC;; second++) {
        g_autoptr(GDateTime) moment = g_date_time_new_from_unix_utc(second);
        const char *time = plan_own(plan, g_date_time_format(moment, "%Y-%m-%d--%H-%M-%S"), g_free);
        const char *directory =
            chipyard_path(design->cy, DEPLOY "/results-build/%s-%s", time, design->name);
        if (!file_exists(directory))
            return time;
    }
}

static Words build_command(Plan *plan, Build *build)
{
    build->time = choose_time(plan, build->design);
    return config_task(plan, build->design, WORDS("buildbitstream", "-q", "-t", build->time),
                       build->files);
}

static bool explain_failure(Step *step, const Build *build, const GError *cause, GError **error)
{
    g_autofree char *directory = g_path_get_dirname(bitstream_path(build->design, build->time));
    const char *outcome = build->log.outcome;
    step_fact(step, "outcome", outcome ? outcome : "failed");
    if (streq(outcome, MISSED_TIMING))
        return fail(error, EIO,
                    "missed timing at %g MHz; lower fpga_frequency or change build_strategy in the "
                    "recipe. The reports are in %s/vivado_proj/reports",
                    design_megahertz(build->design), directory);
    if (outcome)
        return fail(error, EIO, "%s; see %s/vivado.log", outcome, directory);
    return fail(error, EIO, "firesim buildbitstream failed in the stage %s: %s",
                step->plan->job->record.stage, cause ? cause->message : "it left no bitstream");
}

/* `record` has the sources, as they were when the build began. */
static bool write_record(Step *step, const Build *build, Json *record, GError **error)
{
    Chipyard *cy = build->design->cy;
    const char *tarball = bitstream_path(build->design, build->time);
    const char *path = bitstream_record_path(cy, tarball);
    Hash hash;
    if (!hash_file(tarball, &hash, error))
        return false;
    json_set_text(record, "recipe", cy->name);
    json_object_set_new(record, "settings", bitstream_settings(build->design));
    json_set_text(record, "sha256", hash.hex);
    json_set_int(record, "job", step->plan->job->id);
    if (build->vector_bits != VECTORS_UNKNOWN)
        json_set_int(record, "vlen", build->vector_bits);
    if (build->memory)
        json_set_int(record, "memory", (int64_t)build->memory);
    step_fact(step, "outcome", "built");
    step_fact(step, "bitstream", tarball);
    step_log(step, "built %s", tarball);
    return json_write_file(path, record, JSON_INDENT(2), error) &&
           artifact_add_file(step, "bitstream.json", path, false, NULL, error);
}

static bool is_part_of_all(const Job *job)
{
    g_autoptr(Job) parent = job_load(job->ws, job->record.parent, NULL);
    return parent && g_str_has_prefix(parent->record.command, "chipyard all ");
}

/* Whether someone else has made the bitstream that this job waited to make. A child of `all` takes
 * any fresh one, since `all` may have seen a build under way that had already made it. */
static bool was_built_meanwhile(const Job *job, const Design *design)
{
    int64_t built = bitstream_inspect(design, false).time;
    if (!built)
        return false;
    int64_t submitted = text_parse_time(job->record.submitted);
    bool is_new = built > submitted && built <= g_get_real_time();
    if (!is_new && !is_part_of_all(job))
        return false;
    return bitstream_inspect(design, true).standing == STANDING_DONE;
}

/* Two builds of one design would delete each other's directory. */
static bool require_no_build_by_hand(const Design *design, GError **error)
{
    Finding finding = bitstream_under_way(design);
    return finding.standing != STANDING_RUNNING ||
           fail(error, EBUSY, "this bitstream is being built: %s; wait for that, or end it",
                finding.detail);
}

static bool call_manager(Step *step, Build *build, GError **error)
{
    const Design *design = build->design;
    Spawn spawn = {.argv = build_command(step->plan, build),
                   .cwd = chipyard_path(design->cy, FIRESIM)};
    g_autoptr(GError) cause = NULL;
    bool succeeded = step_spawn(step, &spawn, &cause);
    if (!step_check_stop(error))
        return false;
    if (succeeded && file_exists(bitstream_path(design, build->time)))
        return true;
    return explain_failure(step, build, cause, error);
}

static bool build_bitstream(Step *step, GError **error)
{
    Build *build = step->data;
    const Design *design = build->design;
    if (!pins_lock_and_check(step, design->cy, ALL_LOCKS, error) ||
        !require_no_build_by_hand(design, error))
        return false;
    if (was_built_meanwhile(step->plan->job, design)) {
        step_log(step, "# %s was built while this job waited", bitstream_find(design));
        return true;
    }
    if (!preflight_bitstream(step, design, &build->farm, error))
        return false;
    Json *record = sources_scan(design->cy, error);
    return record && config_keep_private(step, build->files, error) &&
           call_manager(step, build, error) && write_record(step, build, record, error);
}

/* An archive that was cut short must not pass for a bitstream. */
static bool mark_unfinished(Step *step, GError **error)
{
    const Build *build = step->data;
    if (!build->time)
        return true;
    const char *tarball = bitstream_path(build->design, build->time);
    (void)rename(tarball, plan_string(step->plan, "%s.unfinished", tarball));
    return true;
}

static bool require_named_files(Plan *plan, const Design *design, GError **error)
{
    const char *makefrag = json_get_text(design->build, MAKEFRAG);
    if (makefrag && !chipyard_require_file(plan, makefrag, "correct the recipe's " MAKEFRAG, error))
        return false;
    const char *builder = json_get_text(design->build, "bit_builder_recipe");
    return chipyard_require_file(plan, chipyard_deploy_path(design->cy, builder),
                                 "correct the recipe's bit_builder_recipe", error);
}

/* The manager sees the user's build farm, but this design as the only recipe, and an empty hwdb. */
static bool make_private_config(Build *build, GError **error)
{
    const Design *design = build->design;
    build->files[CONFIG_BUILD] = config_for_design(design, CONFIG_BUILD, &build->farm, error);
    if (!build->files[CONFIG_BUILD])
        return false;
    build->files[CONFIG_RECIPES] = chipyard_own_json(design->cy, json_object());
    json_set_value(build->files[CONFIG_RECIPES], design->name, design->build);
    build->files[CONFIG_HWDB] = chipyard_own_json(design->cy, json_object());
    return true;
}

bool plan_bitstream(Plan *plan, const Args *args, GError **error)
{
    const Design *design = design_for_plan(plan, error);
    if (!design || !pins_require(plan, design->cy, error) ||
        !design_require_manager(plan, design, error) || !require_no_build_by_hand(design, error) ||
        !require_named_files(plan, design, error))
        return false;
    Build *build = plan_new0(plan, Build);
    build->design = design;
    build->vector_bits = VECTORS_UNKNOWN;
    if (!make_private_config(build, error))
        return false;

    chipyard_hold(plan, design->cy, ALL_LOCKS);
    Step *step = plan_call(plan, "preflight", build_bitstream, build);
    step->on_line = follow_log;
    step->cleanup = mark_unfinished;
    if (plan->mode == PLAN_DRY_RUN)
        step->argv = list_of(build_command(plan, build));
    return true;
}
