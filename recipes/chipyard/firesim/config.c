#include "recipes/chipyard/firesim/config.h"

#include "core/base/yaml_edit.h"
#include "core/store/objects.h"

/* The defaults are the keys that FireSim's tasks demand. */
static const struct {
    const char *file;
    const char *flag; /* that gives the manager another file */
    const char *defaults;
} kinds[] = {
    [CONFIG_BUILD] = {"config_build.yaml", "-b",
                      "{build_farm: {}, builds_to_run: [], agfis_to_share: [],"
                      " share_with_accounts: {}}"},
    [CONFIG_RECIPES] = {"config_build_recipes.yaml", "-r", "{}"},
    [CONFIG_HWDB] = {"config_hwdb.yaml", "-a", "{}"},
    [CONFIG_RUNTIME] = {"config_runtime.yaml", "-c",
                        "{run_farm: {}, metasimulation: {metasimulation_enabled: false,"
                        " metasimulation_host_simulator: verilator,"
                        " metasimulation_only_plusargs: '', metasimulation_only_vcs_plusargs: ''},"
                        " target_config: {topology: no_net_config, no_net_num_nodes: 1,"
                        " link_latency: 6405, switching_latency: 10, net_bandwidth: 200,"
                        " profile_interval: -1, plusarg_passthrough: ''},"
                        " workload: {terminate_on_completion: no}}"},
};

const char *config_path(Chipyard *cy, ConfigKind kind)
{
    return chipyard_path(cy, DEPLOY "/%s", kinds[kind].file);
}

/* The user's file, or FireSim's sample if there is none. */
static const char *starting_path(Chipyard *cy, ConfigKind kind)
{
    const char *own = config_path(cy, kind);
    if (file_exists(own))
        return own;
    return chipyard_path(cy, DEPLOY "/sample-backup-configs/sample_%s", kinds[kind].file);
}

Json *config_read(Chipyard *cy, ConfigKind kind, GError **error)
{
    return chipyard_read_yaml(cy, config_path(cy, kind), error);
}

/* Adds each default that `config` lacks, at any depth. */
static bool fill_in(Json *config, Json *defaults, const char *file, GError **error);

static bool fill_in_key(Json *config, const char *key, Json *fallback, const char *file,
                        GError **error)
{
    Json *own = json_object_get(config, key);
    /* share_with_accounts only has to be there, and has no value if the user shares with nobody. */
    bool is_section = json_is_object(fallback) && !streq(key, "share_with_accounts");
    if (!own || (is_section && json_is_null(own))) {
        json_object_set_new(config, key, json_deep_copy(fallback));
        return true;
    }
    if (!is_section)
        return true;
    if (!json_is_object(own))
        return fail(error, EINVAL, "%s: %s must be a mapping", file, key);
    return fill_in(own, fallback, file, error);
}

static bool fill_in(Json *config, Json *defaults, const char *file, GError **error)
{
    const char *key = NULL;
    Json *fallback = NULL;
    json_object_foreach (defaults, key, fallback)
        if (!fill_in_key(config, key, fallback, file, error))
            return false;
    return true;
}

static Json *read_with_defaults(Chipyard *cy, ConfigKind kind, GError **error)
{
    const char *path = starting_path(cy, kind);
    Json *config = chipyard_read_yaml(cy, path, error);
    if (!config)
        return NULL;
    const char *text = kinds[kind].defaults;
    g_autoptr(YamlDoc) doc = yaml_parse("defaults", text, strlen(text), NULL);
    g_autoptr(Json) defaults = yaml_to_json(doc->root);
    return fill_in(config, defaults, path, error) ? config : NULL;
}

static bool adapt_build(const Design *design, Json *config, Farm *farm, GError **error)
{
    json_set_words(config, "builds_to_run", WORDS(design->name));
    return farm_adapt_for_builds(design, config, farm, error);
}

/* The recipe's `runtime` section may set any key that target_config has. */
static void adapt_target(const Design *design, Json *target)
{
    const GPtrArray *keys = design->runtime ? design->runtime->keys : NULL;
    FOR_EACH (const Yaml, key, keys) {
        const Yaml *value = yaml_get(design->runtime, key->text);
        if (value && json_object_get(target, key->text))
            json_object_set_new(target, key->text, yaml_to_json(value));
    }
    json_set_text(target, "default_hw_config", design->hw_config);
}

static bool adapt_runtime(const Design *design, Json *config, Farm *farm, GError **error)
{
    adapt_target(design, json_object_get(config, "target_config"));
    const char *workload = chipyard_text(design->cy, "%s.json", design->shared_workload);
    json_set_text(json_object_get(config, "workload"), "workload_name", workload);
    return farm_adapt_for_runs(design, config, farm, error);
}

/* A build recipe of the design's name is the user's, and stays but for a path that has moved. */
static void adapt_recipes(const Design *design, Json *config)
{
    Json *recipe = json_object_get(config, design->name);
    const char *makefrag = json_get_text(design->build, MAKEFRAG);
    if (!recipe || json_is_null(recipe))
        json_set_value(config, design->name, design->build);
    else if (chipyard_is_former_path(design->cy, json_get_text(recipe, MAKEFRAG), makefrag))
        json_set_text(recipe, MAKEFRAG, makefrag);
}

Json *config_for_design(const Design *design, ConfigKind kind, Farm *farm, GError **error)
{
    Json *config = read_with_defaults(design->cy, kind, error);
    if (!config)
        return NULL;
    if (kind == CONFIG_BUILD && !adapt_build(design, config, farm, error))
        return NULL;
    if (kind == CONFIG_RUNTIME && !adapt_runtime(design, config, farm, error))
        return NULL;
    if (kind == CONFIG_RECIPES)
        adapt_recipes(design, config);
    return config;
}

/* Edits only the values that differ, so that the comments around all others stay. `keys` lead from
 * the top of the file to `present`. */
static bool edit_differences(GString *text, const char *file, List *keys, const Json *present,
                             const Json *wanted, GError **error)
{
    if (json_equal(present, wanted))
        return true;
    if (!json_is_object(present) || !json_is_object(wanted))
        return yaml_edit(text, file, list_words(keys), wanted, error);
    const char *key = NULL;
    Json *value = NULL;
    json_object_foreach ((Json *)wanted, key, value) {
        list_add(keys, key);
        if (!edit_differences(text, file, keys, json_object_get(present, key), value, error))
            return false;
        g_ptr_array_remove_index(keys, keys->len - 1);
    }
    return true;
}

/* FireSim crashes on a file that has no mapping at all. */
static void add_mapping_if_empty(GString *text, const char *file)
{
    g_autoptr(YamlDoc) doc = yaml_parse(file, text->str, text->len, NULL);
    if (!doc || doc->root->keys || (doc->root->text && *doc->root->text))
        return;
    if (text->len && !g_str_has_suffix(text->str, "\n"))
        g_string_append_c(text, '\n');
    g_string_append(text, "{}\n");
}

const char *config_edit(Chipyard *cy, ConfigKind kind, const Json *wanted, GError **error)
{
    /* The sample hwdb lists bitstreams that are not the user's. */
    const char *file = kind == CONFIG_HWDB ? config_path(cy, kind) : starting_path(cy, kind);
    const Json *present = chipyard_read_yaml(cy, file, error);
    if (!present)
        return NULL;
    g_autoptr(GString) text =
        file_exists(file) ? file_read(file, YAML_SIZE_LIMIT, error) : g_string_new(NULL);
    g_autoptr(List) keys = list_new();
    if (!text || !edit_differences(text, file, keys, present, wanted, error))
        return NULL;
    add_mapping_if_empty(text, file);
    return chipyard_text(cy, "%s", text->str);
}

bool config_has_text(Chipyard *cy, ConfigKind kind, const char *text)
{
    g_autoptr(GString) present = file_read(config_path(cy, kind), YAML_SIZE_LIMIT, NULL);
    return present && streq(present->str, text);
}

/* Sites share these files, so a symbolic link stays one and the file keeps its mode. */
bool config_save(Step *step, Chipyard *cy, ConfigKind kind, const char *text, GError **error)
{
    const char *path = config_path(cy, kind);
    if (config_has_text(cy, kind, text)) {
        step_log(step, "unchanged %s", path);
        return true;
    }
    g_autofree char *real = realpath(path, NULL);
    struct stat info;
    bool existed = stat(path, &info) == 0;
    mode_t mode = existed ? info.st_mode & 0777 : 0666;
    if (!file_replace(real ? real : path, text, mode, error))
        return false;
    if (existed)
        chmod(path, mode); /* which the umask may have narrowed */
    step_log(step, "%s %s", existed ? "changed" : "created", path);
    return true;
}

static GString *to_yaml(Json *mapping)
{
    GString *text = g_string_new(json_object_size(mapping) ? NULL : "{}\n");
    const char *key = NULL;
    Json *value = NULL;
    json_object_foreach (mapping, key, value)
        yaml_append_entry(text, 0, key, value);
    return text;
}

bool config_keep_private(Step *step, Json *const files[CONFIG_KINDS], GError **error)
{
    for (ConfigKind kind = 0; kind < CONFIG_KINDS; kind++) {
        if (!files[kind])
            continue;
        g_autoptr(GString) text = to_yaml(files[kind]);
        if (!artifact_add_text(step, kinds[kind].file, text->str, error))
            return false;
    }
    return true;
}

Words config_task(const Plan *plan, const Design *design, Words task,
                  Json *const files[CONFIG_KINDS])
{
    g_autoptr(List) words = list_of(task);
    for (ConfigKind kind = 0; kind < CONFIG_KINDS; kind++) {
        if (!files[kind])
            continue;
        const char *file = kinds[kind].file;
        g_autofree char *path = plan->mode == PLAN_JOB ? artifact_path(plan->job, file)
                                                       : path_join("JOB/artifacts", file);
        list_add_all(words, WORDS(kinds[kind].flag, path));
    }
    return design_manager(design, list_words(words));
}
