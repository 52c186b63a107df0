/* `build-bitstream`. */
#include "recipes/chipyard/firesim/build.h"

#include "core/base/text.h"
#include "core/store/objects.h"
#include "recipes/chipyard/firesim/bitstream.h"
#include "recipes/chipyard/firesim/build_log.h"
#include "recipes/chipyard/firesim/preflight.h"
#include "recipes/chipyard/git/pins.h"
#include "recipes/chipyard/git/sources.h"
#include "recipes/chipyard/run/vectors.h"

#include <stdio.h>

#define ALL_LOCKS (LOCK_VIVADO | LOCK_ELABORATION)

typedef struct {
    const Design *design;
    Json *files[CONFIG_KINDS];
    Farm farm;
    const char *time;
    BuildLog log;
    int vector_bits;
} Build;

/* Vivado takes hours, during which others may elaborate and run. */
static void read_line(Step *step, const char *line)
{
    Build *build = step->data;
    BuildLog before = build->log;
    build_log_read_line(&build->log, line);
    if (build->log.is_in_vivado && !before.is_in_vivado) {
        build->vector_bits = vectors_in_device_tree(bitstream_device_tree(build->design));
        chipyard_lock(step, build->design->cy, LOCK_VIVADO, NULL);
    }
    if (build->log.stage != before.stage)
        step_set_stage(step, build->log.stage);
}

/* Now, or the next second that no build has. */
static const char *choose_time(Plan *plan, const Design *design)
{
    for (int64_t second = g_get_real_time() / G_USEC_PER_SEC;; second++) {
        g_autoptr(GDateTime) moment = g_date_time_new_from_unix_utc(second);
        const char *time = plan_own(plan, g_date_time_format(moment, "%Y-%m-%d--%H-%M-%S"), g_free);
        if (!file_exists(
                chipyard_path(design->cy, DEPLOY "/results-build/%s-%s", time, design->name)))
            return time;
    }
}

static Words build_command(Plan *plan, Build *build)
{
    build->time = choose_time(plan, build->design);
    return config_task(plan, build->design, WORDS("buildbitstream", "-q", "-t", build->time),
                       build->files);
}

static bool explain(Step *step, const Build *build, const GError *cause, GError **error)
{
    g_autofree char *directory = g_path_get_dirname(bitstream_path(build->design, build->time));
    const char *outcome = build->log.outcome;
    step_fact(step, "outcome", outcome ? outcome : "failed");
    if (streq(outcome, MISSED_TIMING))
        return fail(
            error, EIO,
            "missed timing at %g MHz; lower fpga_frequency or change build_strategy in the "
            "recipe. The reports are in %s/vivado_proj/reports",
            json_number_value(json_object_get(
                json_object_get(build->design->build, "platform_config_args"), "fpga_frequency")),
            directory);
    if (outcome)
        return fail(error, EIO, "%s; see %s/vivado.log", outcome, directory);
    return fail(error, EIO, "firesim buildbitstream failed in the stage %s: %s",
                job_text(step->plan->job, "stage"),
                cause ? cause->message : "it left no bitstream");
}

static bool keep_record(Step *step, const Build *build, Json *record, GError **error)
{
    Chipyard *cy = build->design->cy;
    const char *tarball = bitstream_path(build->design, build->time);
    const char *path = bitstream_record_path(cy, tarball);
    Hash hash;
    if (!hash_file(tarball, &hash, error))
        return false;
    json_object_update_new(record,
                           json_pack("{so so ss sI}", "recipe", json_text(cy->name), "settings",
                                     bitstream_settings(build->design), "sha256", hash.hex, "job",
                                     (json_int_t)step->plan->job->id));
    if (build->vector_bits != VECTORS_UNKNOWN)
        json_object_set_new(record, "vlen", json_integer(build->vector_bits));
    step_fact(step, "outcome", "built");
    step_fact(step, "bitstream", tarball);
    step_log(step, "built %s", tarball);
    return json_write_file(path, record, JSON_INDENT(2), error) &&
           artifact_add_file(step, "bitstream.json", path, false, NULL, error);
}

static bool is_part_of_all(const Job *job)
{
    g_autoptr(Job) parent = job_load(job->ws, json_get_int(job->record, "parent"), NULL);
    return parent && g_str_has_prefix(job_text(parent, "command"), "chipyard all ");
}

/* `all` wants any fresh bitstream: it may have seen a build under way that had already made one. */
static bool was_built_meanwhile(Step *step, const Design *design)
{
    int64_t submitted = text_parse_time(job_text(step->plan->job, "submitted"));
    int64_t built = bitstream_inspect(design, false).time;
    bool is_new = built > submitted && built <= g_get_real_time();
    if (!built || !(is_new || is_part_of_all(step->plan->job)) ||
        bitstream_inspect(design, true).standing != STEP_DONE)
        return false;
    step_log(step, "# %s was built while this job waited", bitstream_find(design));
    return true;
}

/* Each would delete the other's directory. */
static bool refuse_twin(const Design *design, GError **error)
{
    Finding finding = bitstream_under_way(design);
    return finding.standing != STEP_RUNNING ||
           fail(error, EBUSY, "this bitstream is being built: %s; wait for that, or end it",
                finding.detail);
}

static bool build_bitstream(Step *step, GError **error)
{
    Build *build = step->data;
    const Design *design = build->design;
    if (!pins_enter(step, design->cy, ALL_LOCKS, error))
        return false;
    if (!refuse_twin(design, error))
        return false;
    if (was_built_meanwhile(step, design))
        return true;
    Json *record = preflight_bitstream(step, design, &build->farm, error)
                       ? sources_scan(design->cy, error)
                       : NULL;
    if (!record || !config_keep_private(step, build->files, error))
        return false;
    g_autoptr(GError) cause = NULL;
    step_spawn(step, &(Spawn){build_command(step->plan, build), chipyard_path(design->cy, FIRESIM)},
               &cause);
    if (!step_check_stop(error))
        return false;
    return !cause && file_exists(bitstream_path(design, build->time))
               ? keep_record(step, build, record, error)
               : explain(step, build, cause, error);
}

/* An archive that was cut short must not pass for a bitstream. */
static bool set_aside(Step *step, GError **error)
{
    const Build *build = step->data;
    const char *tarball = build->time ? bitstream_path(build->design, build->time) : NULL;
    if (tarball)
        (void)rename(tarball, plan_string(step->plan, "%s.unfinished", tarball));
    return true;
}

static bool require_files(Plan *plan, const Design *design, GError **error)
{
    const char *makefrag = json_get_text(design->build, "TARGET_PROJECT_MAKEFRAG");
    const char *builder = json_get_text(design->build, "bit_builder_recipe");
    return design_require_manager(plan, design, error) && refuse_twin(design, error) &&
           (!makefrag ||
            plan_require_file(plan, makefrag, "correct the recipe's TARGET_PROJECT_MAKEFRAG",
                              error)) &&
           plan_require_file(
               plan, *builder == '/' ? builder : chipyard_path(design->cy, DEPLOY "/%s", builder),
               "correct the recipe's bit_builder_recipe", error);
}

bool plan_bitstream(Plan *plan, const Args *args, GError **error)
{
    Build *build = plan_new0(plan, Build);
    build->vector_bits = VECTORS_UNKNOWN;
    const Design *design = build->design = design_for_plan(plan, error);
    if (!design || !pins_require(plan, design->cy, error) || !require_files(plan, design, error) ||
        !(build->files[CONFIG_BUILD] =
              config_for_design(design, CONFIG_BUILD, &build->farm, error)))
        return false;
    build->files[CONFIG_RECIPES] =
        chipyard_own_json(design->cy, json_pack("{sO}", design->name, design->build));
    build->files[CONFIG_HWDB] = chipyard_own_json(design->cy, json_object());
    chipyard_hold(plan, design->cy, ALL_LOCKS);
    Step *step = plan_call(plan, "preflight", build_bitstream, build);
    step->on_line = read_line;
    step->cleanup = set_aside;
    if (plan->mode == PLAN_DRY_RUN)
        step->argv = list_of(build_command(plan, build));
    return true;
}
