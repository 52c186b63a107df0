#include "recipes/chipyard/firesim/workload.h"

#include "core/base/yaml_edit.h"
#include "core/store/outdir.h"
#include "recipes/chipyard/firesim/bitstream.h"
#include "recipes/chipyard/run/uartlog.h"

#define BASE "br-base"
#define WORKLOADS DEPLOY "/workloads"

const char *workload_directory(Chipyard *cy, const char *name)
{
    return chipyard_path(cy, WORKLOADS "/%s", name);
}

const char *workload_file(Chipyard *cy, const char *name)
{
    return chipyard_path(cy, WORKLOADS "/%s.json", name);
}

/* The workload that this process has set aside, to make anew. */
static struct {
    const char *name;
    Job *job; /* once it is known */
    bool is_vouched_for;
} staging;

static Outdir outdir_at(Chipyard *cy, const char *below)
{
    return (Outdir){.path = chipyard_path(cy, "%s", below), .job = staging.job};
}

/* For what we have put in its directory. Anything that comes later may be a user's. */
static bool vouch_for_own_files(Chipyard *cy, const char *name, GError **error)
{
    if (!streq(name, staging.name) || staging.is_vouched_for)
        return true;
    staging.is_vouched_for = true;
    Outdir workloads = outdir_at(cy, WORKLOADS);
    return outdir_vouch_for_all(
        &workloads, WORDS(workload_directory(cy, name), workload_file(cy, name)), error);
}

/* FireMarshal names all that it makes for a workload after it, but for a README. */
static bool vouch_for_marshals_files(Chipyard *cy, const char *name, GError **error)
{
    if (!streq(name, staging.name))
        return true;
    Outdir workloads = outdir_at(cy, WORKLOADS), images = outdir_at(cy, IMAGES);
    const char *readme = chipyard_text(cy, "%s/README", workload_directory(cy, name));
    const char *directory = chipyard_path(cy, IMAGES "/%s", name);
    g_autoptr(List) files = directory_list(directory, "");
    g_autoptr(List) made = list_new();
    FOR_EACH (const char, file, files)
        if (g_str_has_prefix(file, name))
            list_addf(made, "%s/%s", directory, file);
    return outdir_vouch_for_all(&images, list_words(made), error) &&
           outdir_vouch_for_all(&workloads, WORDS(workload_file(cy, name), readme), error);
}

bool workload_remove(Chipyard *cy, const char *name, GError **error)
{
    if (streq(name, staging.name)) /* workload_put_back() will remove what is ours */
        return vouch_for_own_files(cy, name, error);
    return file_remove_tree(workload_file(cy, name), error) &&
           file_remove_tree(workload_directory(cy, name), error) &&
           file_remove_tree(chipyard_path(cy, IMAGES "/%s", name), error);
}

static bool set_aside(const Outdir *outdir, const char *name, GError **error)
{
    g_autofree char *path = path_join(outdir->path, name);
    return outdir_vouch_for_all(outdir, WORDS(path), error) &&
           outdir_set_aside(outdir, name, error);
}

/* The image too, since FireMarshal may only add to one that exists. */
bool workload_set_aside(Chipyard *cy, const char *name, GError **error)
{
    Outdir workloads = outdir_at(cy, WORKLOADS), images = outdir_at(cy, IMAGES);
    staging.name = name;
    staging.is_vouched_for = false;
    if (set_aside(&workloads, chipyard_text(cy, "%s.json", name), error) &&
        set_aside(&workloads, name, error) &&
        (!file_exists(images.path) || set_aside(&images, name, error)))
        return true;
    workload_put_back(cy, NULL);
    return false;
}

bool workload_put_back(Chipyard *cy, GError **error)
{
    Outdir workloads = outdir_at(cy, WORKLOADS), images = outdir_at(cy, IMAGES);
    staging.name = NULL;
    return outdir_roll_back(&images, error) && outdir_roll_back(&workloads, error);
}

bool workload_commit(Chipyard *cy, GError **error)
{
    Outdir workloads = outdir_at(cy, WORKLOADS), images = outdir_at(cy, IMAGES);
    staging.name = NULL;
    return outdir_commit(&workloads, error) && outdir_commit(&images, error);
}

/* Without a null rootfs, FireSim looks for one. */
bool workload_make_bare(Chipyard *cy, const char *name, const char *program, GError **error)
{
    const char *copy = chipyard_text(cy, "%s/program.elf", workload_directory(cy, name));
    g_autoptr(Json) workload =
        json_pack("{ss ss sn s[s]}", "benchmark_name", name, "common_bootbinary", "program.elf",
                  "common_rootfs", "common_simulation_outputs", "uartlog");
    return directory_make_parent(copy, error) && file_copy(program, copy, 0755, error) &&
           json_write_file(workload_file(cy, name), workload, JSON_INDENT(2), error);
}

static const char *marshal_file(Chipyard *cy, const char *name)
{
    return chipyard_text(cy, "%s/%s.json", workload_directory(cy, name), name);
}

static Words marshal_command(Chipyard *cy, const char *task, const char *file)
{
    return chipyard_command(cy, WORDS("./marshal", "-v", task, file));
}

static bool run_marshal(Step *step, Chipyard *cy, const char *file, GError **error)
{
    FOR_EACH_WORD (task, WORDS("build", "install")) {
        step_set_stage(step, chipyard_text(cy, "marshal %s", task));
        if (!step_spawn(step, &(Spawn){marshal_command(cy, task, file), chipyard_path(cy, MARSHAL)},
                        error)) {
            g_prefix_error(error, "marshal %s failed: ", task);
            return false;
        }
    }
    return true;
}

static void print_marshal(Plan *plan, Chipyard *cy, const char *file)
{
    FOR_EACH_WORD (task, plan->mode == PLAN_DRY_RUN ? WORDS("build", "install") : NULL)
        plan_command(plan, "marshal", marshal_command(cy, task, file));
}

void workload_print_marshal(Plan *plan, Chipyard *cy, const char *name)
{
    print_marshal(plan, cy, marshal_file(cy, name));
}

/* The recipe's outputs are paths in the guest, or else files of the simulation. */
static void add_outputs(const Design *design, Json *workload)
{
    g_autoptr(Json) listed = yaml_to_json(yaml_get(design->workload, "outputs"));
    g_autoptr(List) outputs = json_to_list(listed);
    g_autoptr(List) in_guest = list_new();
    g_autoptr(List) others = list_of(WORDS("uartlog"));
    FOR_EACH (const char, output, outputs)
        if (!list_has(others, output))
            list_add(*output == '/' ? in_guest : others, output);
    if (in_guest->len)
        json_object_set_new(workload, "outputs", json_from_words(list_words(in_guest)));
    if (others->len > 1)
        json_object_set_new(
            workload, "firesim",
            json_pack("{so}", "simulation_outputs", json_from_words(list_words(others))));
}

/* FireMarshal powers off after the command, and the simulation then passes whatever its status was.
 * So the guest prints that, which a power-off of the command's own would prevent. */
static char *reporting(const char *command)
{
    g_autoptr(GRegex) power_off =
        g_regex_new("\\s*(&&|;)\\s*poweroff( -f)?\\s*$|[\\s;]+$", 0, 0, NULL);
    g_autofree char *work = g_regex_replace_literal(power_off, command, -1, 0, "", 0, NULL);
    return g_strdup_printf("%s\necho \"" GUEST_END " $?\"", work);
}

bool workload_make_linux(Step *step, const Design *design, const char *name, const char *command,
                         GError **error)
{
    Chipyard *cy = design->cy;
    const char *base = yaml_text(design->workload, "firemarshal_config");
    g_autofree char *whole_command = reporting(command);
    g_autoptr(Json) workload =
        json_pack("{ss ss ss ss ss}", "name", name, "base", base ? base : BASE ".json", "workdir",
                  workload_directory(cy, name), "overlay", "overlay", "command", whole_command);
    add_outputs(design, workload);
    staging.job = step->plan->job;
    if (!json_write_file(marshal_file(cy, name), workload, JSON_INDENT(2), error) ||
        !vouch_for_own_files(cy, name, error))
        return false;
    bool ran = run_marshal(step, cy, marshal_file(cy, name), error);
    return vouch_for_marshals_files(cy, name, ran ? error : NULL) && ran &&
           (file_exists(workload_file(cy, name)) ||
            fail(error, EIO,
                 "marshal did not install %s; set firesim-dir in " MARSHAL "/marshal-config.yaml",
                 workload_file(cy, name)));
}

bool workload_require_marshal(Plan *plan, Chipyard *cy, GError **error)
{
    return chipyard_require_env(plan, cy, error) &&
           plan_require_file(plan, chipyard_path(cy, MARSHAL "/marshal"),
                             "run `git submodule update --init " MARSHAL "` in Chipyard", error);
}

/* A tag of ours tells a run apart by itself. Any other could be the rest of a longer name. */
static bool is_run_of(const char *entry, const char *name, const char *tag, const char *job)
{
    return tag ? g_str_has_suffix(entry, tag)
               : !entry[TIME_LENGTH + 1 + strlen(name)] ||
                     (g_str_has_prefix(job, name) && g_ascii_isdigit(job[strlen(name)]));
}

const char *workload_newest_log(Chipyard *cy, const char *name, const char *tag)
{
    const char *results = chipyard_path(cy, DEPLOY "/results-workload");
    g_autoptr(List) runs = results_named(results, name, true);
    FOR_EACH (const char, entry, runs) {
        const char *directory = chipyard_text(cy, "%s/%s", results, entry);
        g_autoptr(List) jobs = directory_list(directory, "");
        FOR_EACH (const char, job, jobs) {
            const char *path = chipyard_text(cy, "%s/%s/uartlog", directory, job);
            if (is_run_of(entry, name, tag, job) && file_exists(path))
                return path;
        }
    }
    return NULL;
}

static bool lacks_submodules(const char *marshal)
{
    g_autoptr(Json) links = repo_gitlinks(marshal, NULL);
    const char *path = NULL;
    Json *commit = NULL;
    json_object_foreach (links, path, commit) {
        g_autofree char *directory = path_join(marshal, path);
        if (!repo_is_work_tree(directory))
            return true;
    }
    return false;
}

static bool build_base(Step *step, GError **error)
{
    Chipyard *cy = step->data;
    const char *marshal = chipyard_path(cy, MARSHAL);
    if (!chipyard_lock(step, cy, LOCK_ELABORATION, error) ||
        (lacks_submodules(marshal) &&
         !step_spawn(step, &(Spawn){chipyard_command(cy, WORDS("./init-submodules.sh")), marshal},
                     error)) ||
        !run_marshal(step, cy, BASE ".json", error))
        return false;
    return firemarshal_inspect(cy).standing == STEP_DONE ||
           fail(error, EIO, "marshal succeeded, but left no image in %s",
                chipyard_path(cy, IMAGES "/" BASE));
}

bool plan_firemarshal(Plan *plan, const Args *args, GError **error)
{
    Chipyard *cy = chipyard_for_plan(plan, error);
    if (!cy || !workload_require_marshal(plan, cy, error))
        return false;
    print_marshal(plan, cy, BASE ".json");
    chipyard_hold(plan, cy, LOCK_ELABORATION);
    plan_call(plan, "marshal", build_base, cy);
    return true;
}

Finding firemarshal_inspect(Chipyard *cy)
{
    const char *image = chipyard_path(cy, IMAGES "/" BASE "/" BASE ".img");
    if (!file_exists(image) || !file_exists(chipyard_path(cy, IMAGES "/" BASE "/" BASE "-bin")))
        return (Finding){STEP_TO_DO};
    return (Finding){STEP_DONE, chipyard_short(cy, image), file_time(image)};
}
