#include "recipes/chipyard/firesim/configure.h"

#include "recipes/chipyard/firesim/config.h"
#include "recipes/chipyard/git/pins.h"

static Json *wanted_for(const Design *design, ConfigKind kind, GError **error)
{
    return kind == CONFIG_HWDB ? config_read(design->cy, kind, error)
                               : config_for_design(design, kind, &(Farm){0}, error);
}

/* All four, so that a damaged one is found before any is changed. */
static bool edit_all(const Design *design, const char *texts[CONFIG_KINDS], GError **error)
{
    for (ConfigKind kind = 0; kind < CONFIG_KINDS; kind++) {
        const Json *wanted = wanted_for(design, kind, error);
        if (!wanted || !(texts[kind] = config_edit(design->cy, kind, wanted, error)))
            return false;
    }
    return true;
}

static void warn_of_other_recipe(Step *step, const Design *design)
{
    const Json *theirs =
        json_object_get(config_read(design->cy, CONFIG_RECIPES, NULL), design->name);
    FOR_EACH_WORD (key,
                   WORDS("PLATFORM", "TARGET_CONFIG", "PLATFORM_CONFIG", "platform_config_args"))
        if (!json_equal(json_object_get(theirs, key), json_object_get(design->build, key)))
            step_log(step,
                     "# warning: the build recipe %s exists with another %s, and is left alone; "
                     "plain `firesim buildbitstream` uses that, and `build-bitstream` the recipe's",
                     design->name, key);
}

static bool configure(Step *step, GError **error)
{
    const Design *design = step->data;
    const char *texts[CONFIG_KINDS];
    if (!pins_enter_lightly(step, design->cy, LOCK_CONFIG, error) ||
        !edit_all(design, texts, error))
        return false;
    for (ConfigKind kind = 0; kind < CONFIG_KINDS; kind++)
        if (!config_save(step, design->cy, kind, texts[kind], error))
            return false;
    warn_of_other_recipe(step, design);
    return true;
}

bool plan_configure(Plan *plan, const Args *args, GError **error)
{
    const Design *design = design_for_plan(plan, error);
    const char *texts[CONFIG_KINDS];
    if (!design || !edit_all(design, texts, error))
        return false;
    for (ConfigKind kind = 0; plan->mode == PLAN_DRY_RUN && kind < CONFIG_KINDS; kind++) {
        const char *path = config_path(design->cy, kind);
        g_autoptr(GString) before = file_read(path, YAML_SIZE_LIMIT, NULL);
        plan_note(plan, "would %s %s", before && streq(before->str, texts[kind]) ? "keep" : "write",
                  path);
    }
    chipyard_hold(plan, design->cy, LOCK_CONFIG);
    plan_call(plan, "configure", configure, (void *)design);
    return true;
}

Finding configure_inspect(const Design *design)
{
    Chipyard *cy = design->cy;
    Finding finding = {STEP_DONE, chipyard_text(cy, "plain firesim commands use %s", design->name)};
    for (ConfigKind kind = 0; kind < CONFIG_KINDS; kind++) {
        GError *cause = NULL;
        const char *path = config_path(cy, kind), *name = chipyard_short(cy, path);
        const Json *wanted = wanted_for(design, kind, &cause);
        if (!wanted)
            return chipyard_finding(cy, STEP_FAILED, &cause);
        finding.time = MAX(finding.time, file_time(path));
        if (!file_exists(path))
            return (Finding){STEP_TO_DO, chipyard_text(cy, "there is no %s", name)};
        if (!json_equal(wanted, config_read(cy, kind, NULL)))
            return (Finding){STEP_TO_DO, chipyard_text(cy, "%s is set up for something else", name),
                             finding.time};
    }
    return finding;
}
