#include "recipes/chipyard/firesim/hwdb.h"

#include "core/base/text.h"
#include "core/base/yaml_edit.h"
#include "recipes/chipyard/firesim/bitstream.h"
#include "recipes/chipyard/firesim/config.h"
#include "recipes/chipyard/git/pins.h"
#include "targets/merlin/chipyard_root.h"

#define FILE_URL "file://"
#define TARBALL "bitstream_tar"

static const char *from_deploy(Chipyard *cy, const char *path)
{
    const char *deploy = chipyard_text(cy, "%s/" DEPLOY, cy->root);
    return chipyard_own(cy, g_canonicalize_filename(path, deploy), g_free);
}

const char *hwdb_tarball(Chipyard *cy, const Json *entry)
{
    const char *place = json_get_text(entry, TARBALL);
    if (place && g_str_has_prefix(place, FILE_URL))
        place += strlen(FILE_URL);
    return place && !strstr(place, "://") ? from_deploy(cy, place) : NULL;
}

static bool refuse_missing(const Design *design, const char *name, const Json *hwdb, GError **error)
{
    g_autoptr(List) names = list_new();
    const char *key = NULL;
    Json *entry = NULL;
    json_object_foreach ((Json *)hwdb, key, entry)
        list_add(names, key);
    if (!streq(name, design->name) && names->len)
        return fail_unknown(error, "hwdb entry", name, list_words(names));
    return fail(error, ENOENT, "the hwdb has no entry %s; run `merlinfs chipyard %s %s`", name,
                bitstream_find(design) ? "register-hwdb" : "all", design->cy->name);
}

Json *hwdb_entry(const Design *design, const char *name, GError **error)
{
    Chipyard *cy = design->cy;
    const Json *hwdb = config_read(cy, CONFIG_HWDB, error);
    Json *entry = hwdb ? json_object_get(hwdb, name) : NULL;
    if (!hwdb || (!json_is_object(entry) && !refuse_missing(design, name, hwdb, error)))
        return NULL;
    const char *tarball = hwdb_tarball(cy, entry);
    if (tarball && !file_exists(tarball)) {
        fail(error, ENOENT, "the hwdb entry %s names %s, which does not exist; register it again",
             name, tarball);
        return NULL;
    }
    if (tarball)
        json_set_text(entry, TARBALL, chipyard_text(cy, FILE_URL "%s", tarball));
    const char *makefrag = json_get_text(entry, "deploy_makefrag_override");
    if (makefrag)
        json_set_text(entry, "deploy_makefrag_override", from_deploy(cy, makefrag));
    json_object_update_missing_new(entry, json_pack("{sn}", "custom_runtime_config"));
    return entry;
}

/* A build's directory is named after the five parts of its design. */
bool hwdb_is_other_design(const Design *design, const char *place)
{
    return place && !strstr(place, chipyard_text(design->cy, "/cl_%s/", design->quintuplet)) &&
           g_regex_match_simple("/cl_[^/-]+(-[^/-]+){4}/", place, G_REGEX_RAW, 0);
}

const char *hwdb_prebuilt(const Design *design)
{
    const Json *entry = hwdb_entry(design, design->hw_config, NULL);
    const char *place = json_get_text(entry, json_get_text(entry, TARBALL) ? TARBALL : "agfi");
    return hwdb_is_other_design(design, place) ? NULL : place;
}

static const char *edit_for(const Design *design, GError **error)
{
    Chipyard *cy = design->cy;
    Json *hwdb = config_read(cy, CONFIG_HWDB, error);
    const char *tarball = bitstream_find(design);
    if (!hwdb)
        return NULL;
    if (!tarball || bitstream_has_other_settings(design, bitstream_record(cy, tarball))) {
        fail(error, ENOENT, "%s has no bitstream %s; run `merlinfs chipyard build-bitstream %s`",
             cy->name, tarball ? "with its present settings" : "in " DEPLOY "/results-build",
             cy->name);
        return NULL;
    }
    if (!json_is_object(json_object_get(hwdb, design->name)))
        json_object_set_new(hwdb, design->name,
                            json_pack("{sn sn}", TARBALL, "deploy_quintuplet_override"));
    Json *entry = json_object_get(hwdb, design->name);
    if (json_object_get(entry, "agfi")) {
        fail(error, EEXIST, "the hwdb entry %s has an agfi; rename it, or the recipe's recipe_name",
             design->name);
        return NULL;
    }
    json_set_text(entry, TARBALL, chipyard_text(cy, FILE_URL "%s", tarball));
    json_object_update_missing_new(entry, json_pack("{sn}", "custom_runtime_config"));
    return config_edit(cy, CONFIG_HWDB, hwdb, error);
}

static bool register_bitstream(Step *step, GError **error)
{
    const Design *design = step->data;
    const char *text =
        pins_enter_lightly(step, design->cy, LOCK_CONFIG, error) ? edit_for(design, error) : NULL;
    if (!text || !config_save(step, design->cy, CONFIG_HWDB, text, error))
        return false;
    step_log(step, "%s is %s", design->name, bitstream_find(design));
    step_fact(step, "summary", design->name);
    return true;
}

bool plan_register(Plan *plan, const Args *args, GError **error)
{
    const Design *design = design_for_plan(plan, error);
    GError *cause = NULL;
    if (!design || (!edit_for(design, &cause) && !plan_tolerate(plan, &cause, error)))
        return false;
    if (plan->mode == PLAN_DRY_RUN && bitstream_find(design))
        plan_note(plan, "would register %s as %s", bitstream_find(design), design->name);
    chipyard_hold(plan, design->cy, LOCK_CONFIG);
    plan_call(plan, "register", register_bitstream, (void *)design);
    return true;
}

Finding hwdb_inspect(const Design *design)
{
    Chipyard *cy = design->cy;
    GError *cause = NULL;
    const Json *hwdb = config_read(cy, CONFIG_HWDB, &cause);
    if (!hwdb)
        return chipyard_finding(cy, STEP_FAILED, &cause);
    int64_t time = file_time(config_path(cy, CONFIG_HWDB));
    const char *newest = bitstream_find(design);
    if (!newest && hwdb_prebuilt(design))
        return (Finding){STEP_DONE, design->hw_config, time};
    const Json *entry = json_object_get(hwdb, design->name);
    const char *named = hwdb_tarball(cy, entry);
    g_autofree char *real = named ? realpath(named, NULL) : NULL;
    g_autofree char *real_newest = newest ? realpath(newest, NULL) : NULL;
    if (!entry)
        return (Finding){STEP_TO_DO};
    if (real && streq(real, real_newest))
        return (Finding){STEP_DONE, design->name, time};
    return (Finding){STEP_STALE,
                     named && !real ? chipyard_text(cy, "its file %s is missing", named)
                                    : "the entry names another bitstream than the newest",
                     time};
}

/* The file of the checkout that is set; NULL if there is none. */
static char *the_file(const Args *args)
{
    g_autofree char *root = chipyard_root_find(args->ws, NULL);
    return root ? path_join(root, DEPLOY, "config_hwdb.yaml") : NULL;
}

static YamlDoc *the_hwdb(const Args *args)
{
    g_autofree char *path = the_file(args);
    return path ? yaml_load(path, NULL) : NULL;
}

static List *list_entries(const Args *args)
{
    g_autoptr(YamlDoc) hwdb = the_hwdb(args);
    List *names = list_new();
    FOR_EACH (const Yaml, key, hwdb ? hwdb->root->keys : NULL)
        if (*key->text && *key->text != '.' && !strchr(key->text, '/') &&
            strlen(key->text) <= NAME_MAX)
            list_add(names, key->text);
    list_sort(names);
    return names;
}

static int64_t entry_time(const Args *args)
{
    g_autofree char *path = the_file(args);
    return path ? file_time(path) : 0;
}

static List *entry_sources(const Args *args)
{
    List *sources = list_of(WORDS(args->ws->root));
    g_autofree char *path = the_file(args);
    if (path)
        g_ptr_array_add(sources, g_path_get_dirname(path));
    return sources;
}

static bool show_entry(const Args *args, GString *out, GError **error)
{
    g_autoptr(YamlDoc) hwdb = the_hwdb(args);
    g_autoptr(Json) entry =
        yaml_to_json(yaml_get(hwdb ? hwdb->root : NULL, arg_text(args, "entry")));
    yaml_append_entry(out, 0, arg_text(args, "entry"), entry);
    return true;
}

static const View views[] = {
    {"hwdb", "The bitstreams in FireSim's config_hwdb.yaml, for `run --hw-config`"},
    {"hwdb/{entry}", "That entry, as YAML", show_entry, .flags = VIEW_LIVE},
    {0},
};

static const Collection collections[] = {
    {"entry", list_entries, .time = entry_time, .sources = entry_sources}, {0}};

const Subject hwdb_subject = {NULL, views, collections};
