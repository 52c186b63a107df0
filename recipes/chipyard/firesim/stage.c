#include "recipes/chipyard/firesim/stage.h"

#include "core/base/yaml_edit.h"
#include "core/op/parse.h"
#include "recipes/chipyard/firesim/by_hand.h"
#include "recipes/chipyard/firesim/guest.h"
#include "recipes/chipyard/firesim/hwdb.h"
#include "recipes/chipyard/firesim/simulate.h"
#include "recipes/chipyard/firesim/workload.h"
#include "recipes/chipyard/git/pins.h"

#include <stdio.h>

#define MOST_WATCHED 64 /* staged files that `status` looks at */
#define LOG_TAIL 16384

typedef struct {
    Guest *guest;
    const char *argument; /* the overlay, if it is not the recipe's */
    Json *overlays;
} Staging;

static const char *record_path(const Design *design)
{
    return chipyard_path(design->cy, DEPLOY "/workloads/%s/merlinfs.json", design->own_workload);
}

static Json *read_json(Chipyard *cy, const char *path)
{
    return chipyard_own_json(cy, json_read_file(path, NULL));
}

/* {path: variant} of what has been compiled for the recipe's target: FAMILY/TARGET_HW_STEM/STEM. */
static Json *compiled_models(Chipyard *cy)
{
    g_autoptr(Backend) backend = backend_open(cy->ws, cy->name, NULL);
    const char *target = backend ? backend_target(backend) : NULL;
    const char *top =
        chipyard_watch(cy, chipyard_text(cy, "%s/build/compiled_models", cy->ws->root));
    Json *models = chipyard_own_json(cy, json_object());
    g_autoptr(List) families = target ? directory_list(top, "") : NULL;
    FOR_EACH (const char, family, families) {
        const char *parent = chipyard_watch(cy, chipyard_text(cy, "%s/%s", top, family));
        g_autoptr(List) outputs = directory_list(parent, "");
        FOR_EACH (const char, output, outputs) {
            if (!g_str_has_prefix(output, target) || output[strlen(target)] != '_')
                continue;
            const char *directory = chipyard_watch(cy, chipyard_text(cy, "%s/%s", parent, output));
            g_autoptr(List) stems = directory_list(directory, ".vmfb");
            FOR_EACH (const char, stem, stems) {
                g_autoptr(GString) variant = g_string_new(output + strlen(target));
                g_string_replace(variant, chipyard_text(cy, "_%s", stem), "", 1);
                json_set_text(models, chipyard_text(cy, "%s/%s.vmfb", directory, stem),
                              variant->len ? variant->str + 1 : "default");
            }
        }
    }
    return models;
}

static List *overlay_files(const Staging *staging)
{
    List *files = list_new();
    const char *source = NULL;
    Json *destination = NULL;
    json_object_foreach (staging->overlays, source, destination)
        g_ptr_array_extend_and_steal(files, directory_walk("/", source));
    return files;
}

static bool copy_overlays(Step *step, const Staging *staging, GError **error)
{
    const Guest *guest = staging->guest;
    const char *source = NULL, *top = workload_directory(guest->design->cy, guest->workload);
    Json *destination = NULL;
    json_object_foreach (staging->overlays, source, destination) {
        bool is_directory = g_file_test(source, G_FILE_TEST_IS_DIR);
        const char *from = plan_string(step->plan, "%s%s", source, is_directory ? "/." : "");
        const char *to = plan_string(step->plan, "%s/overlay%s%s", top,
                                     json_string_value(destination), is_directory ? "/" : "");
        if (!directory_make_parent(to, error) ||
            !step_spawn(step, &(Spawn){WORDS("cp", "-RLf", "--", from, to)}, error) ||
            !step_spawn(step, &(Spawn){WORDS("chmod", "-R", "u+w", top), .silent = true}, error))
            return false;
    }
    return true;
}

/* A module that was only found among the compiled ones is left out if it cannot run. */
static bool add_module(Step *step, Guest *guest, const char *path, const char *variant,
                       GError **error)
{
    Plan *plan = step->plan;
    g_autoptr(Args) args =
        parse_command(plan->ws, plan->ws->root, WORDS("run", guest->design->cy->name, path), error);
    Run run = {guest->experiment->backend, .args = args, .source = path, .path = path,
               .model = model_name(plan, path, false).stem};
    g_autoptr(GError) cause = NULL;
    if (!args || guest_add(step, guest, &run, path, variant ? variant : "default", &cause))
        return args != NULL;
    if (variant && (cause->code == ENOEXEC || cause->code == EINVAL)) {
        step_log(step, "# leaving out %s: %s", path, cause->message);
        return true;
    }
    return fail_with(error, &cause);
}

static bool add_modules(Step *step, const Staging *staging, const List *files, Json *models,
                        GError **error)
{
    Guest *guest = staging->guest;
    const char *path = NULL;
    Json *variant = NULL;
    FOR_EACH (const char, file, files)
        if (g_str_has_suffix(file, ".vmfb") && !add_module(step, guest, file, NULL, error))
            return false;
    json_object_foreach (models, path, variant)
        if (!add_module(step, guest, path, json_string_value(variant), error))
            return false;
    return guest->programs ||
           fail(error, ENOENT,
                "there is nothing to run: the overlay has no run.sh and no .vmfb, and nothing that "
                "fits the hardware is compiled for the target; run `merlinfs compile` first");
}

static const char *only_bare_program(const List *files)
{
    const char *found = NULL;
    FOR_EACH (const char, file, files) {
        ProgramKind kind = program_kind(file);
        if (kind == PROGRAM_LINUX || (kind && found) || g_str_has_suffix(file, ".vmfb") ||
            g_str_has_suffix(file, "/run.sh"))
            return NULL;
        found = kind ? file : found;
    }
    return found && !g_str_has_prefix(strrchr(found, '/'), "/iree-") ? found : NULL;
}

static const char *guest_command(const Design *design)
{
    const char *command = yaml_text(design->workload, "command");
    return command ? command : GUEST_SCRIPT;
}

/* What can be known while the last workload is still in place. */
static bool check_for_linux(Step *step, const Staging *staging, const List *files, GError **error)
{
    Guest *guest = staging->guest;
    if (!workload_require_marshal(step->plan, guest->design->cy, error))
        return false;
    if (!staging->argument || !strstr(guest_command(guest->design), GUEST_SCRIPT))
        return true;
    bool has_module = false;
    FOR_EACH (const char, file, files) {
        if (g_str_has_suffix(file, "/run.sh"))
            return true;
        has_module |= g_str_has_suffix(file, ".vmfb");
    }
    return has_module ? guest_require_runtime(step->plan, guest, staging->overlays, error)
                      : fail(error, ENOENT,
                             "%s has nothing to run; name a directory with a run.sh or a .vmfb, "
                             "or a bare-metal ELF",
                             staging->argument);
}

static bool stage_for_linux(Step *step, const Staging *staging, const List *files, Json *record,
                            GError **error)
{
    Guest *guest = staging->guest;
    Chipyard *cy = guest->design->cy;
    const char *command = guest_command(guest->design);
    if (!copy_overlays(step, staging, error))
        return false;
    const char *script = chipyard_text(cy, "%s/run.sh", guest->home);
    if (chmod(script, 0755) != 0 && strstr(command, GUEST_SCRIPT)) {
        Json *models = staging->argument ? NULL : compiled_models(cy);
        json_object_set(record, "models", models);
        if (!guest_require_runtime(step->plan, guest, staging->overlays, error) ||
            !add_modules(step, staging, files, models, error))
            return false;
    }
    json_object_set_new(record, "boots_linux", json_true());
    return guest_finish(step, guest, command, error);
}

/* What plain `firesim` commands find under the recipe's own name for it. */
static bool share(Step *step, const Design *design, GError **error)
{
    Chipyard *cy = design->cy;
    const char *link =
        chipyard_text(cy, "%s/overlay", workload_directory(cy, design->shared_workload));
    const char *file = workload_file(cy, design->shared_workload);
    const char *owner = json_get_text(read_json(cy, file), "benchmark_name");
    bool is_ours =
        owner && !streq(owner, design->shared_workload) &&
        file_exists(chipyard_text(cy, "%s/merlinfs.json", workload_directory(cy, owner)));
    FOR_EACH_WORD (path, WORDS(link, is_ours ? NULL : file)) {
        const char *aside = chipyard_text(cy, "%s.before-job-" JOB_ID, path, step->plan->job->id);
        if (g_file_test(path, G_FILE_TEST_IS_SYMLINK) && path == link)
            unlink(path);
        else if (rename(path, aside) == 0)
            step_log(step, "# kept what was there as %s", aside);
    }
    return directory_make_parent(link, error) &&
           (symlink(chipyard_text(cy, "../%s/overlay", design->own_workload), link) == 0 ||
            fail_errno(error, "cannot create %s", link)) &&
           json_write_file(file, read_json(cy, workload_file(cy, design->own_workload)),
                           JSON_INDENT(2), error);
}

static void note_time(Json *times, const char *path)
{
    if (path && json_object_size(times) < MOST_WATCHED)
        json_object_set_new(times, path, json_integer(file_time(path)));
}

/* What matters most first, since there is room for only so many. */
static Json *file_times(const Staging *staging, const List *files, Json *record)
{
    Json *times = json_object(), *value = NULL;
    const char *path = NULL;
    note_time(times, staging->guest->runtime);
    json_object_foreach (staging->overlays, path, value)
        note_time(times, path);
    json_object_foreach (json_object_get(record, "models"), path, value)
        note_time(times, path);
    FOR_EACH (const char, file, files)
        if (g_str_has_suffix(file, ".vmfb") || file_is_program(file))
            note_time(times, file);
    FOR_EACH (const char, file, files)
        note_time(times, file);
    return times;
}

static Json *staging_settings(const Design *design)
{
    g_autoptr(Json) settings = config_load(design->cy->ws, design->cy->name);
    return json_pack("[o O?]", yaml_to_json(design->workload),
                     json_object_get(settings, "runtime"));
}

/* By ctime, since `mv` and `cp -p` keep a file's other times. */
static bool has_newer_file(const char *directory, int64_t time)
{
    g_autoptr(List) files = directory_walk("/", directory);
    FOR_EACH (const char, file, files) {
        struct stat info;
        if (lstat(file, &info) == 0 &&
            info.st_ctim.tv_sec * G_USEC_PER_SEC + info.st_ctim.tv_nsec / 1000 > time)
            return true;
    }
    return false;
}

/* People add to the staged overlay by hand. The image goes too, since FireMarshal may only add to
 * one that exists. */
static bool clear_workload(Step *step, const Design *design, GError **error)
{
    const char *directory = workload_directory(design->cy, design->own_workload);
    const char *overlay = plan_string(step->plan, "%s/overlay", directory);
    const char *aside =
        plan_string(step->plan, "%s.overlay.before-job-" JOB_ID, directory, step->plan->job->id);
    int64_t staged = file_time(record_path(design));
    if (staged && has_newer_file(overlay, staged)) {
        if (rename(overlay, aside) != 0)
            return fail_errno(error, "cannot move the edited %s aside", overlay);
        step_log(step, "# warning: the staged overlay was edited by hand; kept it as %s", aside);
    }
    return workload_remove(design->cy, design->own_workload, error);
}

static bool stage(Step *step, GError **error)
{
    const Staging *staging = step->data;
    Guest *guest = staging->guest;
    const Design *design = guest->design;
    Chipyard *cy = design->cy;
    if (!pins_enter_lightly(step, cy, LOCK_ELABORATION, error))
        return false;
    g_autoptr(List) files = overlay_files(staging);
    const char *program = only_bare_program(files);
    g_autoptr(Json) record =
        json_pack("{ss? so}", "overlay", staging->argument, "settings", staging_settings(design));
    if (!(program ? experiment_check_isa(guest->experiment, program, isa_of_file(program), error)
                  : check_for_linux(step, staging, files, error)) ||
        !clear_workload(step, design, error) ||
        !(program ? workload_make_bare(cy, guest->workload, program, error)
                  : stage_for_linux(step, staging, files, record, error)))
        return false;
    json_object_set_new(record, "times", file_times(staging, files, record));
    step_fact(step, "workload", workload_file(cy, guest->workload));
    return json_write_file(record_path(design), record, JSON_INDENT(2), error) &&
           share(step, design, error);
}

static bool check_sources(Plan *plan, const Staging *staging, GError **error)
{
    const Guest *guest = staging->guest;
    const char *source = NULL, *own = workload_directory(guest->design->cy, guest->workload);
    Json *destination = NULL;
    json_object_foreach (staging->overlays, source, destination) {
        if (path_below(source, own) || path_below(own, source))
            return fail(error, EINVAL,
                        "%s overlaps %s, which staging replaces; stage another directory", source,
                        own);
        if (!staging->argument && !file_exists(source) &&
            json_get_text(guest->experiment->backend->config, "runtime") &&
            json_object_size(staging->overlays) == 1)
            return json_object_clear(staging->overlays) == 0;
        if (!plan_require_file(plan, source,
                               staging->argument
                                   ? "name a directory, or a bare-metal ELF"
                                   : "run `merlinfs build --profile firesim --config release`, or "
                                     "name the directory to stage",
                               error))
            return false;
    }
    return true;
}

static Json *overlays_for(const Design *design, const char *argument, GError **error)
{
    return argument ? chipyard_own_json(design->cy, json_pack("{ss}", argument, GUEST_HOME "/"))
                    : guest_overlays(design, error);
}

bool plan_stage(Plan *plan, const Args *args, GError **error)
{
    const Design *design = design_for_plan(plan, error);
    Experiment *experiment = design ? experiment_new(plan, design->cy, error) : NULL;
    if (!experiment)
        return false;
    experiment_learn_vectors(experiment, WORDS(design->quintuplet, design->hw_config));
    const char *argument = arg_text(args, "overlay");
    Staging *staging = plan_new0(plan, Staging);
    *staging = (Staging){guest_new(plan, experiment, design->own_workload), argument,
                         overlays_for(design, argument, error)};
    if (!staging->overlays || !check_sources(plan, staging, error))
        return false;
    workload_print_marshal(plan, design->cy, design->own_workload);
    chipyard_hold(plan, design->cy, LOCK_ELABORATION);
    plan_call(plan, "stage", stage, staging);
    return true;
}

/* One that was installed by hand comes first, since staging here would have replaced it. Merlin's
 * own staging boots the stock image, in which nothing runs. */
static const char *staged_workload(const Design *design)
{
    Chipyard *cy = design->cy;
    const Json *shared = read_json(cy, workload_file(cy, design->shared_workload));
    const char *image = json_get_text(shared, "common_rootfs");
    if (streq(json_get_text(shared, "benchmark_name"), design->shared_workload) &&
        !(image && g_str_has_suffix(image, "/br-base.img")))
        return design->shared_workload;
    return file_exists(workload_file(cy, design->own_workload)) && file_exists(record_path(design))
               ? design->own_workload
               : NULL;
}

static const char *missing_part(Chipyard *cy, const char *workload)
{
    const Json *described = read_json(cy, workload_file(cy, workload));
    FOR_EACH_WORD (key, WORDS("common_bootbinary", "common_rootfs")) {
        const char *name = json_get_text(described, key);
        const char *path =
            name ? chipyard_path(cy, DEPLOY "/workloads/%s/%s", workload, name) : NULL;
        if (path && !file_exists(path))
            return chipyard_text(cy, "%s is missing", chipyard_short(cy, path));
    }
    return NULL;
}

static const char *change_since(const Design *design, const Json *record)
{
    Chipyard *cy = design->cy;
    g_autoptr(Json) settings = staging_settings(design);
    const char *path = NULL;
    Json *time = NULL, *models = json_object_get(record, "models");
    if (!json_equal(settings, json_object_get(record, "settings")))
        return "the recipe's workload, or the run-time setting, has changed";
    json_object_foreach (json_object_get(record, "times"), path, time)
        if (file_time(chipyard_watch(cy, path)) != json_integer_value(time))
            return chipyard_text(cy, "%s has changed", workspace_short_path(cy->ws, path));
    return models && !json_equal(models, compiled_models(cy)) ? "other models are compiled now"
                                                              : NULL;
}

static const char *unwatched_change(const Design *design, const char *argument)
{
    Chipyard *cy = design->cy;
    Json *destination = NULL, *overlays = overlays_for(design, argument, NULL);
    const char *source = NULL;
    json_object_foreach (overlays, source, destination)
        if (has_newer_file(source, file_time(record_path(design))))
            return chipyard_text(cy, "%s has changed", workspace_short_path(cy->ws, source));
    return NULL;
}

Finding stage_inspect(const Design *design, bool scan)
{
    Chipyard *cy = design->cy;
    const char *workload = staged_workload(design);
    if (!workload)
        return (Finding){STEP_TO_DO};
    const Json *record =
        workload == design->own_workload ? read_json(cy, record_path(design)) : NULL;
    const char *change = missing_part(cy, workload), *file = workload_file(cy, workload);
    if (!change && record)
        change = change_since(design, record);
    if (!change && record && scan)
        change = unwatched_change(design, json_get_text(record, "overlay"));
    return (Finding){change ? STEP_STALE : STEP_DONE, change ? change : chipyard_short(cy, file),
                     file_time(file), json_get_text(record, "overlay")};
}

bool plan_run_workload(Plan *plan, const Args *args, GError **error)
{
    const Design *design = design_for_plan(plan, error);
    Experiment *experiment = design ? experiment_new(plan, design->cy, error) : NULL;
    if (!experiment)
        return false;
    const char *workload = staged_workload(design);
    const char *missing = workload ? missing_part(design->cy, workload) : "nothing is staged";
    GError *cause = NULL;
    if (missing &&
        !fail(&cause, ENOENT, "%s; run `merlinfs chipyard stage-workload %s`", missing,
              design->cy->name) &&
        !plan_tolerate(plan, &cause, error))
        return false;
    experiment->boots_linux =
        workload == design->own_workload &&
        json_object_get(read_json(design->cy, record_path(design)), "boots_linux");
    Simulation *simulation =
        simulation_prepare(plan, experiment, workload ? workload : design->own_workload, error);
    if (simulation)
        simulation_plan(plan, simulation);
    return simulation != NULL;
}

static const Json *first_failure(const Design *design, const Json *results)
{
    g_autoptr(Json) settings = config_load(design->cy->ws, design->cy->name);
    for (size_t i = 0; i < json_array_size(results); i++) {
        const Json *result = json_array_get(results, i);
        if (!streq(json_get_text(result, "verdict"), "passed") &&
            !result_exit_is_accepted(result, json_get_text(settings, "accept_exit")))
            return result;
    }
    return NULL;
}

Finding run_workload_inspect(const Design *design)
{
    Chipyard *cy = design->cy;
    const char *workload = staged_workload(design);
    const char *manager = workload ? by_hand_log(cy, "runworkload") : NULL;
    const Json *shared = manager ? read_json(cy, workload_file(cy, design->shared_workload)) : NULL;
    if (manager && streq(json_get_text(shared, "benchmark_name"), workload))
        return by_hand_finding(cy, manager, NULL);
    const char *path = workload ? workload_newest_log(cy, workload, NULL) : NULL;
    if (!path)
        return (Finding){STEP_TO_DO};
    int64_t time = file_time(path);
    const char *tarball = hwdb_tarball(cy, hwdb_entry(design, design->hw_config, NULL));
    if (time < file_time(workload_file(cy, workload)) || (tarball && time < file_time(tarball)))
        return (Finding){STEP_STALE, "the workload or the bitstream is newer than the last run",
                         time};
    g_autoptr(Uartlog) log = uartlog_new();
    uartlog_feed_tail(log, path, LOG_TAIL);
    const Json *results = uartlog_results(log), *failure = first_failure(design, results);
    if (failure || !json_array_size(results))
        return (Finding){STEP_FAILED,
                         chipyard_text(cy, "the verdict in %s is %s", chipyard_short(cy, path),
                                       failure ? json_get_text(failure, "verdict") : "unknown"),
                         time};
    return (Finding){STEP_DONE, chipyard_short(cy, path), time};
}
