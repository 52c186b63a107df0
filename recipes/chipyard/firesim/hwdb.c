#include "recipes/chipyard/firesim/hwdb.h"

#include "core/base/text.h"
#include "recipes/chipyard/firesim/bitstream.h"
#include "recipes/chipyard/firesim/config.h"
#include "recipes/chipyard/git/pins.h"

#define FILE_URL "file://"
#define TARBALL "bitstream_tar"

static const char *absolute_path(Chipyard *cy, const char *path)
{
    return chipyard_own(cy, g_canonicalize_filename(chipyard_deploy_path(cy, path), NULL), g_free);
}

const char *hwdb_tarball(Chipyard *cy, const Json *entry)
{
    const char *location = json_get_text(entry, TARBALL);
    if (!location)
        return NULL;
    if (g_str_has_prefix(location, FILE_URL))
        location += strlen(FILE_URL);
    return strstr(location, "://") ? NULL : absolute_path(cy, location);
}

static void set_tarball(Chipyard *cy, Json *entry, const char *path)
{
    json_set_text(entry, TARBALL, chipyard_text(cy, FILE_URL "%s", path));
}

/* FireSim demands this key of every entry. */
static void add_runtime_config(Json *entry)
{
    if (!json_object_get(entry, "custom_runtime_config"))
        json_set_text(entry, "custom_runtime_config", NULL);
}

static void explain_missing_entry(const Design *design, const char *name, Json *hwdb,
                                  GError **error)
{
    g_autoptr(List) names = list_new();
    const char *key = NULL;
    Json *entry = NULL;
    json_object_foreach (hwdb, key, entry)
        list_add(names, key);
    if (!streq(name, design->name) && names->len)
        error_set_unknown(error, "hwdb entry", name, list_words(names));
    else
        fail(error, ENOENT, "the hwdb has no entry %s; run `merlinfs chipyard %s %s`", name,
             bitstream_find(design) ? "register-hwdb" : "all", design->cy->name);
}

Json *hwdb_entry(const Design *design, const char *name, GError **error)
{
    Chipyard *cy = design->cy;
    Json *hwdb = config_read(cy, CONFIG_HWDB, error);
    if (!hwdb)
        return NULL;
    Json *entry = json_object_get(hwdb, name);
    if (!json_is_object(entry)) {
        explain_missing_entry(design, name, hwdb, error);
        return NULL;
    }
    const char *tarball = hwdb_tarball(cy, entry);
    if (tarball && !file_exists(tarball)) {
        fail(error, ENOENT, "the hwdb entry %s names %s, which does not exist; register it again",
             name, tarball);
        return NULL;
    }
    if (tarball)
        set_tarball(cy, entry, tarball);
    const char *makefrag = json_get_text(entry, "deploy_makefrag_override");
    if (makefrag)
        json_set_text(entry, "deploy_makefrag_override", absolute_path(cy, makefrag));
    add_runtime_config(entry);
    return entry;
}

/* FireSim names a build's directory after the five parts of its design. */
bool hwdb_is_other_design(const Design *design, const char *location)
{
    if (!location || strstr(location, chipyard_text(design->cy, "/cl_%s/", design->quintuplet)))
        return false;
    return g_regex_match_simple("/cl_[^/-]+(-[^/-]+){4}/", location, G_REGEX_RAW, 0);
}

const char *hwdb_prebuilt(const Design *design)
{
    const Json *entry = hwdb_entry(design, design->hw_config, NULL);
    const char *location = json_get_text(entry, TARBALL);
    if (!location)
        location = json_get_text(entry, "agfi"); /* an image on AWS */
    return hwdb_is_other_design(design, location) ? NULL : location;
}

static const char *require_bitstream(const Design *design, GError **error)
{
    Chipyard *cy = design->cy;
    const char *tarball = bitstream_find(design);
    if (tarball && !bitstream_has_other_settings(design, bitstream_record(cy, tarball)))
        return tarball;
    fail(error, ENOENT, "%s has no bitstream %s; run `merlinfs chipyard build-bitstream %s`",
         cy->name, tarball ? "with its present settings" : "in " DEPLOY "/results-build", cy->name);
    return NULL;
}

/* The text of the hwdb once the design's entry names its newest bitstream. */
static const char *registered_text(const Design *design, GError **error)
{
    Chipyard *cy = design->cy;
    Json *hwdb = config_read(cy, CONFIG_HWDB, error);
    if (!hwdb)
        return NULL;
    const char *tarball = require_bitstream(design, error);
    if (!tarball)
        return NULL;
    Json *entry = json_object_get(hwdb, design->name);
    if (!json_is_object(entry)) {
        entry = json_pack("{sn sn}", TARBALL, "deploy_quintuplet_override");
        json_object_set_new(hwdb, design->name, entry);
    }
    if (json_object_get(entry, "agfi")) {
        fail(error, EEXIST, "the hwdb entry %s has an agfi; rename it, or the recipe's recipe_name",
             design->name);
        return NULL;
    }
    set_tarball(cy, entry, tarball);
    add_runtime_config(entry);
    return config_edit(cy, CONFIG_HWDB, hwdb, error);
}

static bool register_bitstream(Step *step, GError **error)
{
    const Design *design = step->data;
    if (!pins_lock_and_warn(step, design->cy, LOCK_CONFIG, error))
        return false;
    const char *text = registered_text(design, error);
    if (!text || !config_save(step, design->cy, CONFIG_HWDB, text, error))
        return false;
    step_log(step, "%s is %s", design->name, bitstream_find(design));
    step_fact(step, "summary", design->name);
    return true;
}

bool plan_register(Plan *plan, const Args *args, GError **error)
{
    const Design *design = design_for_plan(plan, error);
    if (!design)
        return false;
    GError *cause = NULL;
    if (!registered_text(design, &cause) && !plan_tolerate(plan, &cause, error))
        return false;
    if (plan->mode == PLAN_DRY_RUN && bitstream_find(design))
        plan_note(plan, "would register %s as %s", bitstream_find(design), design->name);
    chipyard_hold(plan, design->cy, LOCK_CONFIG);
    plan_call(plan, "register", register_bitstream, (void *)design);
    return true;
}

/* Why the entry does not name the bitstream `newest`, which may be NULL; NULL if it does. */
static const char *why_stale(Chipyard *cy, const Json *entry, const char *newest)
{
    const char *named = hwdb_tarball(cy, entry);
    g_autofree char *real_named = named ? realpath(named, NULL) : NULL;
    if (named && !real_named)
        return chipyard_text(cy, "its file %s is missing", named);
    g_autofree char *real_newest = newest ? realpath(newest, NULL) : NULL;
    if (!named || !streq(real_named, real_newest))
        return "the entry names another bitstream than the newest";
    return NULL;
}

Finding hwdb_inspect(const Design *design)
{
    Chipyard *cy = design->cy;
    GError *cause = NULL;
    const Json *hwdb = config_read(cy, CONFIG_HWDB, &cause);
    if (!hwdb)
        return chipyard_finding(cy, STANDING_FAILED, &cause);
    int64_t time = file_time(config_path(cy, CONFIG_HWDB));
    const char *newest = bitstream_find(design);
    if (!newest && hwdb_prebuilt(design))
        return (Finding){.standing = STANDING_DONE, .detail = design->hw_config, .time = time};
    const Json *entry = json_object_get(hwdb, design->name);
    if (!entry)
        return (Finding){.standing = STANDING_TO_DO};
    const char *why = why_stale(cy, entry, newest);
    if (why)
        return (Finding){.standing = STANDING_STALE, .detail = why, .time = time};
    return (Finding){.standing = STANDING_DONE, .detail = design->name, .time = time};
}
