/* `build-bitstream`. */
#include "recipes/chipyard/firesim/build.h"

#include "core/base/text.h"
#include "core/store/objects.h"
#include "recipes/chipyard/firesim/bitstream.h"
#include "recipes/chipyard/firesim/preflight.h"
#include "recipes/chipyard/git/pins.h"
#include "recipes/chipyard/git/sources.h"

#include <stdio.h>

#define ALL_LOCKS (LOCK_VIVADO | LOCK_ELABORATION)
#define RELAYED "] out: "

typedef struct {
    const Design *design;
    Json *files[CONFIG_KINDS];
    Farm farm;
    const char *time;
    size_t stages_passed;
    const char *outcome; /* of Vivado, if it failed */
} Build;

/* In order. Some repeat, and those that are up to date are left out. */
static const struct {
    const char *sign, *name;
    bool anywhere; /* in its line */
} stages[] = {
    {"Building Verilog for ", "verilog"},
    {"chipyard.Generator", "chisel", true},
    {"midas.stage.GoldenGateMain", "golden-gate", true},
    {"Building FPGA driver for ", "driver"},
    {"Running with Vivado", "vivado"},
    {"Command: synth_design", "synth_design"},
    {"Command: opt_design", "opt_design"},
    {"Command: place_design", "place_design"},
    {"Command: phys_opt_design", "phys_opt_design"},
    {"Command: route_design", "route_design"},
    {"Command: write_bitstream", "write_bitstream"},
    {"FireSim FPGA Build Completed", "packing"},
};
enum { FIRST_VIVADO_STAGE = 4 };

/* At the start of a line only: Vivado also echoes the script that would print them. */
static const struct {
    const char *sign, *outcome;
} failures[] = {
    {"ERROR: did not meet timing", "missed timing"},
    {"ERROR: synthesis failed", "synthesis failed"},
    {"ERROR: first normal implementation failed", "implementation failed"},
    {"ERROR: bitstream generation failed", "bitstream generation failed"},
};

static void enter_stage(Step *step, size_t stage)
{
    Build *build = step->data;
    /* Vivado works on a copy, for hours, so others may elaborate and run meanwhile. */
    if (stage >= FIRST_VIVADO_STAGE && build->stages_passed <= FIRST_VIVADO_STAGE)
        chipyard_lock(step, build->design->cy, LOCK_VIVADO, NULL);
    build->stages_passed = stage + 1;
    step_set_stage(step, stages[stage].name);
}

static void read_line(Step *step, const char *line)
{
    Build *build = step->data;
    if (*line == '[' && strstr(line, RELAYED))
        line = strstr(line, RELAYED) + strlen(RELAYED);
    for (size_t i = 0; !build->outcome && i < G_N_ELEMENTS(failures); i++)
        if (g_str_has_prefix(line, failures[i].sign))
            build->outcome = failures[i].outcome;
    for (size_t i = build->stages_passed; !build->outcome && i < G_N_ELEMENTS(stages); i++)
        if (stages[i].anywhere ? strstr(line, stages[i].sign) != NULL
                               : g_str_has_prefix(line, stages[i].sign))
            enter_stage(step, i);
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
    step_fact(step, "outcome", build->outcome ? build->outcome : "failed");
    if (build->outcome == failures[0].outcome)
        return fail(
            error, EIO,
            "missed timing at %g MHz; lower fpga_frequency or change build_strategy in the "
            "recipe. The reports are in %s/vivado_proj/reports",
            json_number_value(json_object_get(
                json_object_get(build->design->build, "platform_config_args"), "fpga_frequency")),
            directory);
    if (build->outcome)
        return fail(error, EIO, "%s; see %s/vivado.log", build->outcome, directory);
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
    step_fact(step, "outcome", "built");
    step_fact(step, "bitstream", tarball);
    step_log(step, "built %s", tarball);
    return json_write_file(path, record, JSON_INDENT(2), error) &&
           artifact_add_file(step, "bitstream.json", path, false, NULL, error);
}

static bool was_built_meanwhile(Step *step, const Design *design)
{
    int64_t submitted = text_parse_time(job_text(step->plan->job, "submitted"));
    if (bitstream_inspect(design, false).time <= submitted ||
        bitstream_inspect(design, true).standing != STEP_DONE)
        return false;
    step_log(step, "# %s was built while this job waited", bitstream_find(design));
    return true;
}

static bool build_bitstream(Step *step, GError **error)
{
    Build *build = step->data;
    const Design *design = build->design;
    if (!pins_enter(step, design->cy, ALL_LOCKS, error))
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
    return design_require_manager(plan, design, error) &&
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
    if (plan->dry)
        step->argv = list_of(build_command(plan, build));
    return true;
}
