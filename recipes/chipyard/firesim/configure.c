#include "recipes/chipyard/firesim/configure.h"

#include "recipes/chipyard/firesim/config.h"
#include "recipes/chipyard/git/pins.h"

/* The hwdb only has to exist: its entries are for `register-hwdb` to write. */
static Json *wanted_for(const Design *design, ConfigKind kind, GError **error)
{
    if (kind == CONFIG_HWDB)
        return config_read(design->cy, kind, error);
    Farm unused = {0};
    return config_for_design(design, kind, &unused, error);
}

/* All the new texts are made first, so that a damaged file is found before any is changed. */
static bool edit_all(const Design *design, const char *texts[CONFIG_KINDS], GError **error)
{
    for (ConfigKind kind = 0; kind < CONFIG_KINDS; kind++) {
        const Json *wanted = wanted_for(design, kind, error);
        if (!wanted)
            return false;
        texts[kind] = config_edit(design->cy, kind, wanted, error);
        if (!texts[kind])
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
    if (!pins_lock_and_warn(step, design->cy, LOCK_CONFIG, error) ||
        !edit_all(design, texts, error))
        return false;
    for (ConfigKind kind = 0; kind < CONFIG_KINDS; kind++)
        if (!config_save(step, design->cy, kind, texts[kind], error))
            return false;
    warn_of_other_recipe(step, design);
    return true;
}

static void print_changes(Plan *plan, Chipyard *cy, const char *const texts[CONFIG_KINDS])
{
    for (ConfigKind kind = 0; kind < CONFIG_KINDS; kind++) {
        const char *action = config_has_text(cy, kind, texts[kind]) ? "keep" : "write";
        plan_note(plan, "would %s %s", action, config_path(cy, kind));
    }
}

bool plan_configure(Plan *plan, const Args *args, GError **error)
{
    const Design *design = design_for_plan(plan, error);
    const char *texts[CONFIG_KINDS];
    if (!design || !edit_all(design, texts, error))
        return false;
    if (plan->mode == PLAN_DRY_RUN)
        print_changes(plan, design->cy, texts);
    chipyard_hold(plan, design->cy, LOCK_CONFIG);
    plan_call(plan, "configure", configure, (void *)design);
    return true;
}

Finding configure_inspect(const Design *design)
{
    Chipyard *cy = design->cy;
    int64_t newest = 0;
    for (ConfigKind kind = 0; kind < CONFIG_KINDS; kind++) {
        GError *cause = NULL;
        const Json *wanted = wanted_for(design, kind, &cause);
        if (!wanted)
            return chipyard_finding(cy, STANDING_FAILED, &cause);
        const char *path = config_path(cy, kind);
        const char *name = chipyard_short_path(cy, path);
        if (!file_exists(path)) {
            const char *detail = chipyard_text(cy, "there is no %s", name);
            return (Finding){.standing = STANDING_TO_DO, .detail = detail};
        }
        int64_t changed = file_time(path);
        newest = MAX(newest, changed);
        if (!json_equal(wanted, config_read(cy, kind, NULL))) {
            const char *detail = chipyard_text(cy, "%s is set up for something else", name);
            return (Finding){.standing = STANDING_TO_DO, .detail = detail, .time = newest};
        }
    }
    const char *detail = chipyard_text(cy, "plain firesim commands use %s", design->name);
    return (Finding){.standing = STANDING_DONE, .detail = detail, .time = newest};
}
