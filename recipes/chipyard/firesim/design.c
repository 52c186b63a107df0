#include "recipes/chipyard/firesim/design.h"

#include "core/base/text.h"
#include "core/base/yaml_edit.h"

#define DEFAULT_MAKEFRAG "generators/firechip/chip/src/main/makefrag/firesim"
#define HIGHEST_MHZ 300
#define SETUP_ADVICE "run Chipyard's ./scripts/firesim-setup.sh"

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

double design_megahertz(const Design *design)
{
    const Json *settings = json_object_get(design->build, "platform_config_args");
    return json_number_value(json_object_get(settings, "fpga_frequency"));
}

static bool check_vivado_settings(const Design *design, const Yaml *section, GError **error)
{
    const Json *settings = json_object_get(design->build, "platform_config_args");
    const char *strategy = json_get_text(settings, "build_strategy");
    double frequency = design_megahertz(design);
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

/* The path is made absolute, since FireSim reads a relative one from wherever the file with the
 * build recipe is, and jobs give it a private one. */
static bool resolve_makefrag(Design *design, GError **error)
{
    Chipyard *cy = design->cy;
    const char *given = json_get_text(design->build, MAKEFRAG);
    if (!given && !streq(json_get_text(design->build, "TARGET_PROJECT"), "firesim"))
        return true;
    g_autoptr(GString) path = g_string_new(given ? given : "{chipyard_root}/" DEFAULT_MAKEFRAG);
    g_string_replace(path, "{chipyard_root}", cy->root, 0);
    g_autofree char *absolute = g_canonicalize_filename(chipyard_deploy_path(cy, path->str), NULL);
    json_set_text(design->build, MAKEFRAG, absolute);
    return chipyard_check_unquoted(MAKEFRAG, absolute, error);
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
    return check_vivado_settings(design, section, error) && resolve_makefrag(design, error);
}

static const char *text_or(const Yaml *section, const char *key, const char *fallback)
{
    const char *text = yaml_text(section, key);
    return text ? text : fallback;
}

static bool read_names(Design *design, const Yaml *section, GError **error)
{
    Chipyard *cy = design->cy;
    const char *recipe_name = text_or(cy->recipe, "name", cy->name);
    design->name = text_or(section, "recipe_name", recipe_name);
    design->hw_config = text_or(design->runtime, "default_hw_config", design->name);
    design->shared_workload = text_or(design->workload, "name", "merlin-iree");
    design->own_workload = chipyard_text(cy, "%s-%s", design->shared_workload, cy->name);
    FOR_EACH_WORD (name, WORDS(design->name, design->hw_config, design->own_workload)) {
        if (!chipyard_check_unquoted("a name in the recipe", name, error))
            return false;
        if (!text_is_name(name))
            return fail(error, EINVAL, "%s: '%s' cannot name a file; change it", cy->recipe->file,
                        name);
    }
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
    *design = (Design){.cy = cy,
                       .runtime = yaml_get(firesim, "runtime"),
                       .workload = yaml_get(firesim, "workload")};
    if (!read_names(design, section, error) || !read_build(design, section, error))
        return NULL;
    return design;
}

const Design *design_for_plan(Plan *plan, GError **error)
{
    Chipyard *cy = chipyard_for_plan(plan, error);
    if (!cy)
        return NULL;
    const Design *design = design_read(cy, error);
    if (!design || !chipyard_require_file(plan, chipyard_path(cy, DEPLOY), SETUP_ADVICE, error))
        return NULL;
    return design;
}

bool design_require_manager(Plan *plan, const Design *design, GError **error)
{
    FOR_EACH_WORD (file, WORDS("deploy/firesim", "sourceme-manager.sh", "env.sh")) {
        const char *path = chipyard_path(design->cy, FIRESIM "/%s", file);
        if (!chipyard_require_file(plan, path, SETUP_ADVICE, error))
            return false;
    }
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
    return list_words(chipyard_own(design->cy, command, g_ptr_array_unref));
}
