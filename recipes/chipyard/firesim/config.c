#include "recipes/chipyard/firesim/config.h"

#include "core/base/yaml_edit.h"
#include "core/store/objects.h"

#define OVERRIDES "recipe_arg_overrides"

/* The defaults are the keys that FireSim's tasks demand. */
static const struct {
    const char *file, *flag, *defaults;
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

static const char *starting_path(Chipyard *cy, ConfigKind kind)
{
    const char *own = config_path(cy, kind);
    return file_exists(own)
               ? own
               : chipyard_path(cy, DEPLOY "/sample-backup-configs/sample_%s", kinds[kind].file);
}

static Json *read_mapping(Chipyard *cy, const char *path, GError **error)
{
    if (!file_exists(path))
        return chipyard_own_json(cy, json_object());
    g_autoptr(YamlDoc) doc = yaml_load(path, error);
    if (!doc || !yaml_expect(doc->root, YAML_MAP, "the file", error))
        return NULL;
    return chipyard_own_json(cy, doc->root->keys ? yaml_to_json(doc->root) : json_object());
}

Json *config_read(Chipyard *cy, ConfigKind kind, GError **error)
{
    return read_mapping(cy, config_path(cy, kind), error);
}

static bool is_set(const Json *value)
{
    return value && !json_is_null(value);
}

static bool fill_in(Json *config, Json *defaults, const char *file, GError **error)
{
    const char *key = NULL;
    Json *fallback = NULL;
    json_object_foreach (defaults, key, fallback) {
        Json *own = json_object_get(config, key);
        bool is_section = json_is_object(fallback) && !streq(key, "share_with_accounts");
        if (!own || (is_section && !is_set(own)))
            json_object_set_new(config, key, json_deep_copy(fallback));
        else if (is_section && !json_is_object(own))
            return fail(error, EINVAL, "%s: %s must be a mapping", file, key);
        else if (is_section && !fill_in(own, fallback, file, error))
            return false;
    }
    return true;
}

/* A farm's section, and the arguments of the recipe that it overrides. */
typedef struct {
    Json *section;
    const Json *base;
} FarmText;

/* The samples' farms are on AWS, where only the platform f1 is. */
static bool open_farm(const Design *design, Json *config, const char *use, FarmText *text,
                      GError **error)
{
    Chipyard *cy = design->cy;
    Json *section = json_object_get(config, chipyard_text(cy, "%s_farm", use));
    const char *base = json_get_text(section, "base_recipe");
    if (!base || (g_str_has_suffix(base, "/aws_ec2.yaml") && !streq(design->platform, "f1"))) {
        base = chipyard_text(cy, "%s-farm-recipes/externally_provisioned.yaml", use);
        json_set_text(section, "base_recipe", base);
    }
    if (is_set(json_object_get(section, OVERRIDES)) &&
        !json_is_object(json_object_get(section, OVERRIDES)))
        return fail(error, EINVAL, "%s_farm." OVERRIDES " in " DEPLOY " must be a mapping", use);
    const Json *recipe =
        read_mapping(cy, *base == '/' ? base : chipyard_path(cy, DEPLOY "/%s", base), error);
    *text = (FarmText){section, json_object_get(recipe, "args")};
    return recipe != NULL;
}

static const Json *farm_get(const FarmText *text, const char *key)
{
    const Json *own = json_find(text->section, WORDS(OVERRIDES, key));
    return own ? own : json_object_get(text->base, key);
}

static const char *farm_set(FarmText *text, const char *key, const char *value)
{
    if (!is_set(json_object_get(text->section, OVERRIDES)))
        json_object_set_new(text->section, OVERRIDES, json_object());
    json_set_text(json_object_get(text->section, OVERRIDES), key, value);
    return value;
}

/* An item of a list of hosts is a name, or a mapping from the name to more. */
static const Json *take_host(const Json *hosts, Farm *farm)
{
    Json *first = json_array_get(hosts, 0);
    const char *name = json_is_object(first) ? json_object_iter_key(json_object_iter(first))
                                             : json_string_value(first);
    farm->host = name ? name : "localhost";
    const char *at = strchr(farm->host, '@');
    farm->is_local = g_strv_contains(WORDS("localhost", "127.0.0.1", "::1", g_get_host_name()),
                                     at ? at + 1 : farm->host);
    return name ? json_object_get(first, name) : NULL;
}

static bool take_directory(Farm *farm, const char *special, const char *usual, GError **error)
{
    farm->directory = special ? special : usual;
    return check_unquoted("a farm's host in " DEPLOY, farm->host, error) &&
           check_unquoted("a farm's directory in " DEPLOY,
                          farm->directory + (*farm->directory == '~'), error);
}

/* A path that we wrote for `ours` before the checkout was moved or copied. */
static bool is_from_old_place(const Chipyard *cy, const char *path, const char *ours)
{
    const char *rest = path && ours ? path_below(ours, cy->root) : NULL;
    return rest && *rest && *path == '/' && g_str_has_suffix(path, rest - 1);
}

static bool adapt_build(const Design *design, Json *config, Farm *farm, GError **error)
{
    Chipyard *cy = design->cy;
    FarmText text;
    if (!open_farm(design, config, "build", &text, error))
        return false;
    json_object_set_new(config, "builds_to_run", json_pack("[s]", design->name));
    const Json *host = take_host(farm_get(&text, "build_farm_hosts"), farm);
    const char *directory = json_string_value(farm_get(&text, "default_build_dir"));
    const char *ours = chipyard_text(cy, "%s/" DEPLOY "/build-dir", cy->root);
    if (!directory || (farm->is_local && is_from_old_place(cy, directory, ours)))
        directory = farm_set(&text, "default_build_dir", ours);
    return take_directory(farm, json_get_text(host, "override_build_dir"), directory, error);
}

/* xilinx_alveo_u250 has the XilinxAlveoU250InstanceDeployManager. */
static const char *deploy_manager(const Design *design)
{
    g_autoptr(GString) name = g_string_new(NULL);
    for (const char *at = design->platform; *at; at++)
        if (*at != '_')
            g_string_append_c(name,
                              at == design->platform || at[-1] == '_' ? g_ascii_toupper(*at) : *at);
    return chipyard_text(design->cy, "%sInstanceDeployManager", name->str);
}

static bool adapt_run_farm(const Design *design, Json *config, Farm *farm, GError **error)
{
    Chipyard *cy = design->cy;
    FarmText text;
    if (!open_farm(design, config, "run", &text, error))
        return false;
    const char *has = json_string_value(farm_get(&text, "default_platform"));
    const char *platform = yaml_text(design->runtime, "default_platform");
    if (!platform && !streq(design->platform, "f1") && (!has || g_str_has_prefix(has, "EC2")))
        platform = deploy_manager(design);
    if (platform && !streq(platform, has))
        farm_set(&text, "default_platform", platform);
    const char *spec = json_string_value(take_host(farm_get(&text, "run_farm_hosts_to_use"), farm));
    const char *directory = json_string_value(farm_get(&text, "default_simulation_dir"));
    const char *ours = chipyard_text(cy, "%s/" DEPLOY "/run-dir", cy->root);
    bool is_samples = streq(directory, "/home/centos") && !file_exists(directory);
    if (!directory || (farm->is_local && (is_samples || is_from_old_place(cy, directory, ours))))
        directory = farm_set(&text, "default_simulation_dir", ours);
    const Json *specs = farm_get(&text, "run_farm_host_specs"), *special = NULL;
    for (size_t i = 0; spec && !special && i < json_array_size(specs); i++)
        special = json_find(json_array_get(specs, i), WORDS(spec, "override_simulation_dir"));
    return take_directory(farm, json_string_value(special), directory, error);
}

static bool adapt_runtime(const Design *design, Json *config, Farm *farm, GError **error)
{
    Json *target = json_object_get(config, "target_config");
    FOR_EACH (const Yaml, key, design->runtime ? design->runtime->keys : NULL)
        if (json_object_get(target, key->text) && yaml_get(design->runtime, key->text))
            json_object_set_new(target, key->text,
                                yaml_to_json(yaml_get(design->runtime, key->text)));
    json_set_text(target, "default_hw_config", design->hw_config);
    json_set_text(json_object_get(config, "workload"), "workload_name",
                  chipyard_text(design->cy, "%s.json", design->shared_workload));
    return adapt_run_farm(design, config, farm, error);
}

static void adapt_recipes(const Design *design, Json *config)
{
    Json *recipe = json_object_get(config, design->name);
    const char *makefrag = json_get_text(design->build, MAKEFRAG);
    if (!is_set(recipe))
        json_object_set(config, design->name, design->build);
    else if (is_from_old_place(design->cy, json_get_text(recipe, MAKEFRAG), makefrag))
        json_set_text(recipe, MAKEFRAG, makefrag);
}

Json *config_for_design(const Design *design, ConfigKind kind, Farm *farm, GError **error)
{
    const char *path = starting_path(design->cy, kind), *demanded = kinds[kind].defaults;
    Json *config = read_mapping(design->cy, path, error);
    g_autoptr(YamlDoc) doc = yaml_parse("defaults", demanded, strlen(demanded), NULL);
    g_autoptr(Json) defaults = yaml_to_json(doc->root);
    if (!config || !fill_in(config, defaults, path, error) ||
        (kind == CONFIG_BUILD && !adapt_build(design, config, farm, error)) ||
        (kind == CONFIG_RUNTIME && !adapt_runtime(design, config, farm, error)))
        return NULL;
    if (kind == CONFIG_RECIPES)
        adapt_recipes(design, config);
    return config;
}

static bool edit_below(GString *text, const char *file, List *path, const Json *has,
                       const Json *wanted, GError **error)
{
    if (json_equal(has, wanted))
        return true;
    if (!json_is_object(has) || !json_is_object(wanted))
        return yaml_edit(text, file, list_words(path), wanted, error);
    const char *key = NULL;
    Json *value = NULL;
    json_object_foreach ((Json *)wanted, key, value) {
        list_add(path, key);
        if (!edit_below(text, file, path, json_object_get(has, key), value, error))
            return false;
        g_ptr_array_remove_index(path, path->len - 1);
    }
    return true;
}

const char *config_edit(Chipyard *cy, ConfigKind kind, const Json *wanted, GError **error)
{
    const char *start = kind == CONFIG_HWDB ? config_path(cy, kind) : starting_path(cy, kind);
    const Json *has = read_mapping(cy, start, error);
    if (!has)
        return NULL;
    g_autoptr(GString) text =
        file_exists(start) ? file_read(start, YAML_SIZE_LIMIT, error) : g_string_new(NULL);
    g_autoptr(List) path = list_new();
    if (!text || !edit_below(text, start, path, has, wanted, error))
        return NULL;
    /* FireSim crashes on a file that has no mapping at all. */
    g_autoptr(YamlDoc) doc = yaml_parse(start, text->str, text->len, NULL);
    if (doc && !doc->root->keys && !*(doc->root->text ? doc->root->text : ""))
        g_string_append(text, !text->len || g_str_has_suffix(text->str, "\n") ? "{}\n" : "\n{}\n");
    return chipyard_text(cy, "%s", text->str);
}

/* Through a symbolic link, and with the mode that the file had. */
bool config_save(Step *step, Chipyard *cy, ConfigKind kind, const char *text, GError **error)
{
    const char *path = config_path(cy, kind);
    g_autoptr(GString) before = file_read(path, YAML_SIZE_LIMIT, NULL);
    if (before && streq(before->str, text)) {
        step_log(step, "unchanged %s", path);
        return true;
    }
    g_autofree char *real = realpath(path, NULL);
    struct stat info;
    bool existed = stat(path, &info) == 0;
    if (!file_replace(real ? real : path, text, existed ? info.st_mode & 0777 : 0666, error))
        return false;
    if (existed)
        chmod(path, info.st_mode & 0777);
    step_log(step, "%s %s", existed ? "changed" : "created", path);
    return true;
}

bool config_keep_private(Step *step, Json *const files[CONFIG_KINDS], GError **error)
{
    for (ConfigKind kind = 0; kind < CONFIG_KINDS; kind++) {
        g_autoptr(GString) text = g_string_new(json_object_size(files[kind]) ? NULL : "{}\n");
        const char *key = NULL;
        Json *value = NULL;
        json_object_foreach (files[kind], key, value)
            yaml_append_entry(text, 0, key, value);
        if (files[kind] && !artifact_add_text(step, kinds[kind].file, text->str, error))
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
        list_add(words, kinds[kind].flag);
        g_ptr_array_add(words, plan->mode == PLAN_JOB
                                   ? artifact_path(plan->job, kinds[kind].file)
                                   : path_join("JOB/artifacts", kinds[kind].file));
    }
    return design_manager(design, list_words(words));
}
