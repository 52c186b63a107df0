#include "recipes/chipyard/firesim/staged.h"

#include "core/base/text.h"
#include "core/base/yaml_edit.h"
#include "recipes/chipyard/firesim/by_hand.h"
#include "recipes/chipyard/firesim/hwdb.h"
#include "recipes/chipyard/firesim/stamps.h"
#include "recipes/chipyard/firesim/workload.h"
#include "recipes/chipyard/settings.h"
#include "recipes/run/output/uartlog.h"

#define LOG_TAIL 16384
#define LINUX_LOG_TAIL (4 << 20) /* each program of a boot has a verdict of its own */

const char *staged_record_path(const Design *design)
{
    return chipyard_path(design->cy, DEPLOY "/workloads/%s/" STAGED_RECORD, design->own_workload);
}

static Json *source_stamps(const Overlay *overlay)
{
    Chipyard *cy = overlay->guest->design->cy;
    g_autoptr(List) sources = list_of(WORDS(overlay->runtime ? overlay->runtime->path : NULL));
    const char *path = NULL;
    Json *value = NULL;
    json_object_foreach (overlay->sources, path, value)
        list_add(sources, path);
    json_object_foreach (overlay->models, path, value)
        list_add(sources, path);
    Json *stamps = json_object();
    FOR_EACH (const char, source, sources) {
        stamps_prepare(source);
        json_set_text(stamps, source, stamps_digest(cy, source));
    }
    return stamps;
}

static Json *staging_settings(const Design *design)
{
    return json_pack("[o s?]", yaml_to_json(design->workload),
                     chipyard_setting(design->cy, "runtime"));
}

Json *staged_record_new(const Overlay *overlay)
{
    Json *record = json_object();
    json_set_text(record, "overlay", overlay->argument);
    json_object_set_new(record, "settings", staging_settings(overlay->guest->design));
    json_set_optional_value(record, "models", overlay->models);
    json_set_bool(record, "boots_linux", !overlay->program);
    json_set_int(record, "began", g_get_real_time());
    json_object_set_new(record, "stamps", source_stamps(overlay));
    return record;
}

static Json *installed_file(const Design *design)
{
    return chipyard_read_json(design->cy, workload_file(design->cy, design->own_workload));
}

bool staged_record_write(const Overlay *overlay, Json *record, GError **error)
{
    const Guest *guest = overlay->guest;
    json_set_int(record, "vlen", overlay->vectors->needed_bits);
    json_object_set(record, "installed", installed_file(guest->design));
    return json_write_file(staged_record_path(guest->design), record, JSON_INDENT(2), error);
}

/* This goes by ctime, since `mv` and `cp -p` keep a file's other times. Without a record, all are
 * newer. */
static bool has_file_newer_than(const char *record, const char *directory)
{
    int64_t time = file_time(record);
    g_autoptr(List) files = directory_walk("/", directory);
    FOR_EACH (const char, file, files) {
        struct stat info;
        if (!streq(file, record) && lstat(file, &info) == 0 &&
            file_nanoseconds(info.st_ctim) / 1000 > time)
            return true;
    }
    return false;
}

List *staged_edits(const Design *design)
{
    Chipyard *cy = design->cy;
    const char *name = design->own_workload;
    const char *record = staged_record_path(design);
    List *edited = list_new();
    FOR_EACH_WORD (directory,
                   WORDS(workload_directory(cy, name), workload_image_directory(cy, name)))
        if (has_file_newer_than(record, directory))
            list_add(edited, directory);
    const Json *as_staged = json_object_get(chipyard_read_json(cy, record), "installed");
    if (file_exists(workload_file(cy, name)) && !json_equal(as_staged, installed_file(design)))
        list_add(edited, workload_file(cy, name));
    return edited;
}

/* A workload that was installed by hand comes first, since staging here would have replaced it.
 * Merlin's own staging boots the stock image, in which nothing runs. */
static const char *staged_workload(const Design *design)
{
    Chipyard *cy = design->cy;
    const Json *shared = chipyard_read_json(cy, workload_file(cy, design->shared_workload));
    const char *image = json_get_text(shared, "common_rootfs");
    if (streq(json_get_text(shared, "benchmark_name"), design->shared_workload) &&
        !(image && g_str_has_suffix(image, "/br-base.img")))
        return design->shared_workload;
    return file_exists(workload_file(cy, design->own_workload)) &&
                   file_exists(staged_record_path(design))
               ? design->own_workload
               : NULL;
}

static const char *missing_part(Chipyard *cy, const char *workload)
{
    const Json *described = chipyard_read_json(cy, workload_file(cy, workload));
    FOR_EACH_WORD (key, WORDS("common_bootbinary", "common_rootfs")) {
        const char *name = json_get_text(described, key);
        const char *path =
            name ? chipyard_path(cy, DEPLOY "/workloads/%s/%s", workload, name) : NULL;
        if (path && !file_exists(path))
            return chipyard_text(cy, "%s is missing", chipyard_short_path(cy, path));
    }
    return NULL;
}

static const Json *read_record(const Design *design, const char *workload)
{
    return workload == design->own_workload
               ? chipyard_read_json(design->cy, staged_record_path(design))
               : NULL;
}

/* What makes the workload another than staging would make of the same sources. A source that is
 * gone altogether has no newer version to be mistaken for, and counts only with `or_gone`. */
static const char *changed_source(const Design *design, const Json *record, bool or_gone)
{
    Chipyard *cy = design->cy;
    g_autoptr(Json) settings = staging_settings(design);
    if (!json_equal(settings, json_object_get(record, "settings")))
        return "the recipe's workload, or the run-time setting, has changed";
    Json *stamps = json_object_get(record, "stamps");
    Json *stamp = NULL;
    if (!stamps)
        return "an older merlinfs staged it, and did not record all its files";
    const char *source = NULL;
    json_object_foreach (stamps, source, stamp) {
        if (streq(stamps_digest(cy, source), json_string_value(stamp)))
            continue;
        if (!or_gone && !file_exists(source))
            continue;
        const char *path = stamps_first_change(cy, source, json_get_int(record, "began"));
        return chipyard_text(cy, "%s has changed", workspace_short_path(cy->ws, path));
    }
    return NULL;
}

static const char *change_since(const Design *design, const Json *record)
{
    const char *change = changed_source(design, record, true);
    const Json *models = json_object_get(record, "models");
    return !change && models && !json_equal(models, overlay_compiled_models(design->cy))
               ? "other models are compiled now"
               : change;
}

Finding staged_inspect(const Design *design)
{
    Chipyard *cy = design->cy;
    const char *workload = staged_workload(design);
    if (!workload)
        return (Finding){.standing = STANDING_TO_DO};
    const Json *record = read_record(design, workload);
    const char *file = workload_file(cy, workload);
    const char *change = missing_part(cy, workload);
    if (!change && record)
        change = change_since(design, record);
    return (Finding){
        .standing = change ? STANDING_STALE : STANDING_DONE,
        .detail = change ? change : chipyard_short_path(cy, file),
        .time = file_time(file),
        .argument = json_get_text(record, "overlay"),
    };
}

/* The timings of a module that has been compiled again would pass for the new one's. */
static bool require_fresh(Plan *plan, const Design *design, const char *workload, GError **error)
{
    Chipyard *cy = design->cy;
    const Json *record = read_record(design, workload);
    const char *problem = workload ? missing_part(cy, workload) : "nothing is staged";
    if (!problem && record)
        problem = changed_source(design, record, false);
    if (!problem)
        return true;
    g_autofree char *again = text_join_words(WORDS("merlinfs", "chipyard", "stage-workload",
                                                   cy->name, json_get_text(record, "overlay")));
    GError *cause = NULL;
    fail(&cause, ENOENT, "%s; run `%s`", problem, again);
    return plan_tolerate(plan, &cause, error);
}

/* Only the first simulation's uartlog would be read, and would pass for them all. */
static bool require_one_simulation(Chipyard *cy, const char *workload, GError **error)
{
    const char *file = workload_file(cy, workload);
    size_t count = json_array_size(json_object_get(chipyard_read_json(cy, file), "workloads"));
    return count <= 1 ||
           fail(error, ENOTSUP,
                "%s has %zu simulations, and run-workload follows one; run it with `firesim "
                "runworkload`, and give its uartlogs to `merlinfs results import`",
                file, count);
}

static bool boots_linux(const Design *design, const char *workload)
{
    return json_is_true(json_object_get(read_record(design, workload), "boots_linux"));
}

bool staged_require(Plan *plan, const Design *design, Staged *staged, GError **error)
{
    const char *workload = staged_workload(design);
    if (!require_fresh(plan, design, workload, error))
        return false;
    if (workload && !require_one_simulation(design->cy, workload, error))
        return false;
    *staged = (Staged){
        .name = workload ? workload : design->own_workload,
        .boots_linux = boots_linux(design, workload),
        .vector_bits = (int)json_get_int(read_record(design, workload), "vlen"),
    };
    return true;
}

/* The first verdict in the log that would fail a job; else VERDICT_PASSED. */
static Verdict verdict_of_log(const Design *design, const char *workload, const char *path)
{
    g_autoptr(Uartlog) log = uartlog_new();
    bool is_linux = boots_linux(design, workload);
    if (is_linux)
        uartlog_require_report(log);
    uartlog_feed_tail(log, path, is_linux ? LINUX_LOG_TAIL : LOG_TAIL);
    g_autoptr(GPtrArray) outcomes = uartlog_finish(log);
    const char *accepted_codes = chipyard_setting(design->cy, "accept_exit");
    FOR_EACH (const Outcome, outcome, outcomes) {
        Verdict verdict = outcome->result->verdict;
        if (verdict != VERDICT_PASSED && !outcome_is_accepted(outcome, accepted_codes))
            return verdict;
    }
    return outcomes->len ? VERDICT_PASSED : VERDICT_UNKNOWN;
}

static Finding inspect_log(const Design *design, const char *workload, const char *path)
{
    Chipyard *cy = design->cy;
    Finding finding = {.standing = STANDING_DONE, .detail = chipyard_short_path(cy, path)};
    finding.time = file_time(path);
    const char *tarball = hwdb_tarball(cy, hwdb_entry(design, design->hw_config, NULL));
    bool is_stale = finding.time < file_time(workload_file(cy, workload)) ||
                    (tarball && finding.time < file_time(tarball));
    if (is_stale) {
        finding.standing = STANDING_STALE;
        finding.detail = "the workload or the bitstream is newer than the last run";
        return finding;
    }
    Verdict verdict = verdict_of_log(design, workload, path);
    if (verdict != VERDICT_PASSED) {
        finding.standing = STANDING_FAILED;
        finding.detail =
            chipyard_text(cy, "the verdict in %s is %s", finding.detail, verdict_names[verdict]);
    }
    return finding;
}

Finding run_workload_inspect(const Design *design)
{
    Chipyard *cy = design->cy;
    const char *workload = staged_workload(design);
    if (!workload)
        return (Finding){.standing = STANDING_TO_DO};
    const char *manager_log = by_hand_log(cy, "runworkload");
    if (manager_log) {
        const Json *shared = chipyard_read_json(cy, workload_file(cy, design->shared_workload));
        if (streq(json_get_text(shared, "benchmark_name"), workload))
            return by_hand_finding(cy, manager_log, NULL);
    }
    const char *path = workload_newest_log(cy, workload, NULL);
    return path ? inspect_log(design, workload, path) : (Finding){.standing = STANDING_TO_DO};
}
