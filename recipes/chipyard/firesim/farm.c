#include "recipes/chipyard/firesim/farm.h"

#include "core/base/yaml_edit.h"

#define OVERRIDES "recipe_arg_overrides"
#define AWS_PLATFORM "f1"
#define SAMPLE_RUN_DIRECTORY "/home/centos"

typedef struct {
    Json *section;
    const Json *base_arguments; /* which the section overrides */
} FarmSettings;

/* FireSim's sample files have their farms on AWS, which has only one platform. */
static const char *choose_base_recipe(const Design *design, Json *section, const char *kind)
{
    const char *base = json_get_text(section, "base_recipe");
    bool is_on_aws = base && g_str_has_suffix(base, "/aws_ec2.yaml");
    if (base && (!is_on_aws || streq(design->platform, AWS_PLATFORM)))
        return base;
    base = chipyard_text(design->cy, "%s-farm-recipes/externally_provisioned.yaml", kind);
    json_set_text(section, "base_recipe", base);
    return base;
}

/* `kind` is "build" or "run". */
static bool read_settings(const Design *design, Json *config, const char *kind,
                          FarmSettings *settings, GError **error)
{
    Chipyard *cy = design->cy;
    Json *section = json_object_get(config, chipyard_text(cy, "%s_farm", kind));
    const char *base = choose_base_recipe(design, section, kind);
    const Json *overrides = json_object_get(section, OVERRIDES);
    if (overrides && !json_is_null(overrides) && !json_is_object(overrides))
        return fail(error, EINVAL, "%s_farm." OVERRIDES " in " DEPLOY " must be a mapping", kind);
    const Json *recipe = chipyard_read_yaml(cy, chipyard_deploy_path(cy, base), error);
    if (!recipe)
        return false;
    settings->section = section;
    settings->base_arguments = json_object_get(recipe, "args");
    return true;
}

static const Json *get_argument(const FarmSettings *settings, const char *key)
{
    const Json *override = json_find(settings->section, WORDS(OVERRIDES, key));
    return override ? override : json_object_get(settings->base_arguments, key);
}

static const char *get_text_argument(const FarmSettings *settings, const char *key)
{
    return json_string_value(get_argument(settings, key));
}

static void override_argument(FarmSettings *settings, const char *key, const char *value)
{
    if (!json_is_object(json_object_get(settings->section, OVERRIDES)))
        json_object_set_new(settings->section, OVERRIDES, json_object());
    json_set_text(json_object_get(settings->section, OVERRIDES), key, value);
}

static bool is_this_machine(const char *host)
{
    const char *at = strchr(host, '@');
    const char *name = at ? at + 1 : host;
    return g_strv_contains(WORDS("localhost", "127.0.0.1", "::1", g_get_host_name()), name);
}

/* An item of a list of hosts is a name, or a mapping from the name to details. Gives those details,
 * or NULL. */
static const Json *take_first_host(const Json *hosts, Farm *farm)
{
    Json *first = json_array_get(hosts, 0);
    const char *name = json_is_object(first) ? json_object_iter_key(json_object_iter(first))
                                             : json_string_value(first);
    farm->host = name ? name : "localhost";
    farm->is_local = is_this_machine(farm->host);
    return name ? json_object_get(first, name) : NULL;
}

static bool check_farm(const Farm *farm, GError **error)
{
    const char *after_tilde = *farm->directory == '~' ? farm->directory + 1 : farm->directory;
    return chipyard_check_unquoted("a farm's host in " DEPLOY, farm->host, error) &&
           chipyard_check_unquoted("a farm's directory in " DEPLOY, after_tilde, error);
}

bool farm_adapt_for_builds(const Design *design, Json *config, Farm *farm, GError **error)
{
    Chipyard *cy = design->cy;
    FarmSettings settings;
    if (!read_settings(design, config, "build", &settings, error))
        return false;
    const Json *details = take_first_host(get_argument(&settings, "build_farm_hosts"), farm);

    const char *directory = get_text_argument(&settings, "default_build_dir");
    const char *in_checkout = chipyard_text(cy, "%s/" DEPLOY "/build-dir", cy->root);
    if (!directory || (farm->is_local && chipyard_is_former_path(cy, directory, in_checkout))) {
        directory = in_checkout;
        override_argument(&settings, "default_build_dir", directory);
    }
    const char *of_host = json_get_text(details, "override_build_dir");
    farm->directory = of_host ? of_host : directory;
    return check_farm(farm, error);
}

/* The platform xilinx_alveo_u250 has the XilinxAlveoU250InstanceDeployManager. */
static const char *deploy_manager(const Design *design)
{
    g_autoptr(GString) name = g_string_new(NULL);
    bool begins_word = true;
    for (const char *at = design->platform; *at; at++) {
        if (*at != '_')
            g_string_append_c(name, begins_word ? g_ascii_toupper(*at) : *at);
        begins_word = *at == '_';
    }
    return chipyard_text(design->cy, "%sInstanceDeployManager", name->str);
}

/* The recipe's choice comes first, then the site's, unless that is AWS's and the design is not. */
static void adapt_deploy_manager(const Design *design, FarmSettings *settings)
{
    const char *present = get_text_argument(settings, "default_platform");
    const char *wanted = yaml_text(design->runtime, "default_platform");
    bool means_aws = !present || g_str_has_prefix(present, "EC2");
    if (!wanted && means_aws && !streq(design->platform, AWS_PLATFORM))
        wanted = deploy_manager(design);
    if (wanted && !streq(wanted, present))
        override_argument(settings, "default_platform", wanted);
}

/* The details of a run host are the name of a specification, which may have its own directory. */
static const char *directory_of_specification(const FarmSettings *settings, const char *name)
{
    if (!name)
        return NULL;
    const Json *specifications = get_argument(settings, "run_farm_host_specs");
    for (size_t i = 0; i < json_array_size(specifications); i++) {
        const Json *directory =
            json_find(json_array_get(specifications, i), WORDS(name, "override_simulation_dir"));
        if (directory)
            return json_string_value(directory);
    }
    return NULL;
}

bool farm_adapt_for_runs(const Design *design, Json *config, Farm *farm, GError **error)
{
    Chipyard *cy = design->cy;
    FarmSettings settings;
    if (!read_settings(design, config, "run", &settings, error))
        return false;
    adapt_deploy_manager(design, &settings);
    const Json *details = take_first_host(get_argument(&settings, "run_farm_hosts_to_use"), farm);

    const char *directory = get_text_argument(&settings, "default_simulation_dir");
    const char *in_checkout = chipyard_text(cy, "%s/" DEPLOY "/run-dir", cy->root);
    bool is_from_sample = streq(directory, SAMPLE_RUN_DIRECTORY) && !file_exists(directory);
    bool is_left_over = is_from_sample || chipyard_is_former_path(cy, directory, in_checkout);
    if (!directory || (farm->is_local && is_left_over)) {
        directory = in_checkout;
        override_argument(&settings, "default_simulation_dir", directory);
    }
    const char *of_host = directory_of_specification(&settings, json_string_value(details));
    farm->directory = of_host ? of_host : directory;
    return check_farm(farm, error);
}
