#include "recipes/chipyard/firesim/design.h"

#include "core/base/text.h"
#include "core/base/yaml_edit.h"

#define DEFAULT_MAKEFRAG "generators/firechip/chip/src/main/makefrag/firesim"
#define HIGHEST_MHZ 300

static const char *const strategies[] = {"BASIC",      "AREA",       "TIMING",  "EXPLORE",
                                         "CONGESTION", "NORETIMING", "DEFAULT", NULL};

static bool read_quintuplet(Design *design, const Yaml *section, GError **error)
{
    g_autoptr(List) parts = list_new();
    FOR_EACH_WORD (
        key, WORDS("PLATFORM", "TARGET_PROJECT", "DESIGN", "TARGET_CONFIG", "PLATFORM_CONFIG")) {
        const char *part = json_get_text(design->build, key);
        if (!part || !text_is_name(part) || strchr(part, '-'))
            return fail(error, EINVAL,
                        "%s:%d: firesim.build_recipe needs a %s, without dashes or spaces",
                        section->file, section->line, key);
        list_add(parts, part);
    }
    design->platform = json_get_text(design->build, "PLATFORM");
    design->quintuplet = chipyard_own(design->cy, list_join(parts, "-"), g_free);
    return true;
}

static bool check_vivado_settings(const Design *design, const Yaml *section, GError **error)
{
    const Json *settings = json_object_get(design->build, "platform_config_args");
    const char *strategy = json_get_text(settings, "build_strategy");
    double frequency = json_number_value(json_object_get(settings, "fpga_frequency"));
    if (frequency <= 0 || frequency > HIGHEST_MHZ)
        return fail(error, EINVAL,
                    "%s:%d: platform_config_args.fpga_frequency must be a number of MHz above 0 "
                    "and up to %d",
                    section->file, section->line, HIGHEST_MHZ);
    if (strategy && g_strv_contains(strategies, strategy))
        return true;
    error_set_unknown(error, "build_strategy", strategy ? strategy : "", strategies);
    g_prefix_error(error, "%s:%d: ", section->file, section->line);
    return false;
}

/* Absolute, since FireSim reads a relative one from wherever the file with the recipe is. */
static bool place_makefrag(Design *design, GError **error)
{
    Chipyard *cy = design->cy;
    const char *given = json_get_text(design->build, MAKEFRAG);
    if (!given && !streq(json_get_text(design->build, "TARGET_PROJECT"), "firesim"))
        return true;
    g_autoptr(GString) path = g_string_new(given ? given : "{chipyard_root}/" DEFAULT_MAKEFRAG);
    g_string_replace(path, "{chipyard_root}", cy->root, 0);
    g_autofree char *absolute =
        g_canonicalize_filename(path->str, chipyard_text(cy, "%s/" DEPLOY, cy->root));
    json_set_text(design->build, MAKEFRAG, absolute);
    return check_unquoted(MAKEFRAG, absolute, error);
}

static bool read_build(Design *design, const Yaml *section, GError **error)
{
    design->build = chipyard_own_json(design->cy, yaml_to_json(section));
    json_object_del(design->build, "recipe_name");
    json_object_del(design->build, "CONFIG_PACKAGE"); /* which FireSim ignores */
    json_object_update_missing_new(
        design->build, json_pack("{ss ss sn sn}", "TARGET_PROJECT", "firesim", "DESIGN", "FireSim",
                                 "post_build_hook", "metasim_customruntimeconfig"));
    if (!read_quintuplet(design, section, error))
        return false;
    if (!json_get_text(design->build, "bit_builder_recipe"))
        json_set_text(design->build, "bit_builder_recipe",
                      chipyard_text(design->cy, "bit-builder-recipes/%s.yaml", design->platform));
    return check_vivado_settings(design, section, error) && place_makefrag(design, error);
}

static const char *first_of(const char *one, const char *other)
{
    return one ? one : other;
}

static bool read_names(Design *design, const Yaml *section, GError **error)
{
    Chipyard *cy = design->cy;
    design->name = first_of(yaml_text(section, "recipe_name"),
                            first_of(yaml_text(cy->recipe, "name"), cy->name));
    design->hw_config = first_of(yaml_text(design->runtime, "default_hw_config"), design->name);
    design->shared_workload = first_of(yaml_text(design->workload, "name"), "merlin-iree");
    design->own_workload = chipyard_text(cy, "%s-%s", design->shared_workload, cy->name);
    FOR_EACH_WORD (name, WORDS(design->name, design->hw_config, design->own_workload))
        if (!check_unquoted("a name in the recipe", name, error) ||
            !(text_is_name(name) || fail(error, EINVAL, "%s: '%s' cannot name a file; change it",
                                         cy->recipe->file, name)))
            return false;
    return true;
}

const Design *design_read(Chipyard *cy, GError **error)
{
    const Yaml *firesim = yaml_get(cy->recipe, "firesim");
    const Yaml *section = yaml_get(firesim, "build_recipe");
    if (!section || !cy->root) {
        fail(error, EINVAL, "%s is not a FireSim recipe: it has no firesim.build_recipe section",
             cy->name);
        return NULL;
    }
    FOR_EACH_WORD (key, WORDS("build_recipe", "runtime", "workload"))
        if (!yaml_expect(yaml_get(firesim, key), YAML_MAP, key, error))
            return NULL;
    Design *design = chipyard_own(cy, g_new(Design, 1), g_free);
    *design = (Design){cy, .runtime = yaml_get(firesim, "runtime"),
                       .workload = yaml_get(firesim, "workload")};
    return read_names(design, section, error) && read_build(design, section, error) ? design : NULL;
}

const Design *design_for_plan(Plan *plan, GError **error)
{
    Chipyard *cy = chipyard_for_plan(plan, error);
    const Design *design = cy ? design_read(cy, error) : NULL;
    return design && plan_require_file(plan, chipyard_path(cy, DEPLOY),
                                       "run Chipyard's ./scripts/firesim-setup.sh", error)
               ? design
               : NULL;
}

bool design_require_manager(Plan *plan, const Design *design, GError **error)
{
    FOR_EACH_WORD (file, WORDS("deploy/firesim", "sourceme-manager.sh", "env.sh"))
        if (!plan_require_file(plan, chipyard_path(design->cy, FIRESIM "/%s", file),
                               "run Chipyard's ./scripts/firesim-setup.sh", error))
            return false;
    return chipyard_require_env(plan, design->cy, error);
}

/* sourceme-manager.sh succeeds even if it set nothing up, and another `firesim` may be on PATH. */
Words design_manager(const Design *design, Words words)
{
    static const char script[] =
        "words=(\"$@\"); source ./sourceme-manager.sh --skip-ssh-setup; "
        ": \"${RISCV:?is not set by env.sh; is conda on PATH?}\"; "
        "export USER=${USER:-$(id -un)} PYTHONUNBUFFERED=1; exec \"${words[@]}\"";
    List *command = list_of(
        WORDS("bash", "-c", script, "firesim", chipyard_path(design->cy, DEPLOY "/firesim")));
    list_add_all(command, words);
    return list_words(chipyard_own(design->cy, command, (GDestroyNotify)g_ptr_array_unref));
}
