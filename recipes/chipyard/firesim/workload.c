#include "recipes/chipyard/firesim/workload.h"

#include "core/base/yaml_edit.h"
#include "core/store/outdir.h"
#include "recipes/chipyard/firesim/bitstream.h"
#include "recipes/run/output/markers.h"

#define WORKLOADS DEPLOY "/workloads"
#define RESULTS DEPLOY "/results-workload"

const char *workload_directory(Chipyard *cy, const char *name)
{
    return chipyard_path(cy, WORKLOADS "/%s", name);
}

const char *workload_file(Chipyard *cy, const char *name)
{
    return chipyard_path(cy, WORKLOADS "/%s.json", name);
}

const char *workload_image_directory(Chipyard *cy, const char *name)
{
    return chipyard_path(cy, IMAGES "/%s", name);
}

/* The workload that this process is replacing. Rolling that back destroys only the files that have
 * been vouched for as ours (core/store/outdir.h), since a user may save one there meanwhile. */
static struct {
    const char *name; /* NULL if there is none */
    Job *job; /* whose status tells of users' files that were kept; NULL until it is known */
    bool has_vouched_for_own_files;
} replacement;

static Outdir outdir_at(Chipyard *cy, const char *below)
{
    return (Outdir){.path = chipyard_path(cy, "%s", below), .job = replacement.job};
}

/* This happens only once, since any file that comes after ours may be a user's. */
static bool vouch_for_own_files(Chipyard *cy, const char *name, GError **error)
{
    if (!streq(name, replacement.name) || replacement.has_vouched_for_own_files)
        return true;
    replacement.has_vouched_for_own_files = true;
    Outdir workloads = outdir_at(cy, WORKLOADS);
    Words paths = WORDS(workload_directory(cy, name), workload_file(cy, name));
    return outdir_vouch_for_all(&workloads, paths, error);
}

/* FireMarshal names all that it makes for a workload after it, but for a README. */
static bool vouch_for_marshals_files(Chipyard *cy, const char *name, GError **error)
{
    if (!streq(name, replacement.name))
        return true;
    const char *directory = workload_image_directory(cy, name);
    g_autoptr(List) files = directory_list(directory, "");
    g_autoptr(List) made = list_new();
    FOR_EACH (const char, file, files)
        if (g_str_has_prefix(file, name))
            list_addf(made, "%s/%s", directory, file);
    const char *readme = chipyard_text(cy, "%s/README", workload_directory(cy, name));
    Outdir images = outdir_at(cy, IMAGES);
    Outdir workloads = outdir_at(cy, WORKLOADS);
    return outdir_vouch_for_all(&images, list_words(made), error) &&
           outdir_vouch_for_all(&workloads, WORDS(workload_file(cy, name), readme), error);
}

bool workload_remove(Chipyard *cy, const char *name, GError **error)
{
    if (streq(name, replacement.name)) /* workload_roll_back() will remove what is ours. */
        return vouch_for_own_files(cy, name, error);
    return file_remove_tree(workload_file(cy, name), error) &&
           file_remove_tree(workload_directory(cy, name), error) &&
           file_remove_tree(workload_image_directory(cy, name), error);
}

/* Moves `name` out of the way, to be destroyed by the commit. */
static bool vacate(const Outdir *outdir, const char *name, GError **error)
{
    g_autofree char *path = path_join(outdir->path, name);
    return outdir_vouch_for_all(outdir, WORDS(path), error) &&
           outdir_move_away(outdir, name, error);
}

/* The old image goes too, since FireMarshal may only add to one that exists. */
static bool vacate_workload(Chipyard *cy, const char *name, GError **error)
{
    Outdir workloads = outdir_at(cy, WORKLOADS);
    if (!vacate(&workloads, chipyard_text(cy, "%s.json", name), error) ||
        !vacate(&workloads, name, error))
        return false;
    Outdir images = outdir_at(cy, IMAGES);
    return !file_exists(images.path) || vacate(&images, name, error);
}

bool workload_begin_replacing(Chipyard *cy, const char *name, GError **error)
{
    replacement.name = name;
    replacement.has_vouched_for_own_files = false;
    if (vacate_workload(cy, name, error))
        return true;
    workload_roll_back(cy, NULL);
    return false;
}

bool workload_roll_back(Chipyard *cy, GError **error)
{
    Outdir workloads = outdir_at(cy, WORKLOADS);
    Outdir images = outdir_at(cy, IMAGES);
    replacement.name = NULL;
    return outdir_roll_back(&images, error) && outdir_roll_back(&workloads, error);
}

bool workload_commit(Chipyard *cy, GError **error)
{
    Outdir workloads = outdir_at(cy, WORKLOADS);
    Outdir images = outdir_at(cy, IMAGES);
    replacement.name = NULL;
    return outdir_commit(&workloads, error) && outdir_commit(&images, error);
}

bool workload_make_bare(Chipyard *cy, const char *name, const char *program, GError **error)
{
    const char *copy = chipyard_text(cy, "%s/program.elf", workload_directory(cy, name));
    g_autoptr(Json) workload = json_object();
    json_set_text(workload, "benchmark_name", name);
    json_set_text(workload, "common_bootbinary", "program.elf");
    json_set_text(workload, "common_rootfs",
                  NULL); /* Unless this is null, FireSim looks for one. */
    json_set_words(workload, "common_simulation_outputs", WORDS("uartlog"));
    return directory_make_parent(copy, error) && file_copy(program, copy, 0755, error) &&
           json_write_file(workload_file(cy, name), workload, JSON_INDENT(2), error);
}

/* The description that FireMarshal reads, from which it writes FireSim's. */
static const char *marshal_file(Chipyard *cy, const char *name)
{
    return chipyard_text(cy, "%s/%s.json", workload_directory(cy, name), name);
}

void workload_print_marshal(Plan *plan, Chipyard *cy, const char *name)
{
    marshal_print(plan, cy, marshal_file(cy, name));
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
        json_set_words(workload, "outputs", list_words(in_guest));
    if (others->len > 1) {
        g_autoptr(Json) firesim = json_object();
        json_set_words(firesim, "simulation_outputs", list_words(others));
        json_set_value(workload, "firesim", firesim);
    }
}

/* FireMarshal powers off after the command, and the simulation then passes whatever its status was.
 * So the guest prints the status, and a power-off that ends the command is dropped for that. */
static char *with_status_printed(const char *command)
{
    g_autoptr(GRegex) power_off =
        g_regex_new("\\s*(&&|;)\\s*poweroff( -f)?\\s*$|[\\s;]+$", 0, 0, NULL);
    g_autofree char *work = g_regex_replace_literal(power_off, command, -1, 0, "", 0, NULL);
    return g_strdup_printf("%s\necho \"" GUEST_END " $?\"", work);
}

static Json *describe_for_marshal(const Design *design, const char *name, const char *command)
{
    const char *base = yaml_text(design->workload, "firemarshal_config");
    g_autofree char *whole_command = with_status_printed(command);
    Json *workload = json_object();
    json_set_text(workload, "name", name);
    json_set_text(workload, "base", base ? base : MARSHAL_BASE ".json");
    json_set_text(workload, "workdir", workload_directory(design->cy, name));
    json_set_text(workload, "overlay", "overlay");
    json_set_text(workload, "command", whole_command);
    add_outputs(design, workload);
    return workload;
}

bool workload_make_linux(Step *step, const Design *design, const char *name, const char *command,
                         GError **error)
{
    Chipyard *cy = design->cy;
    const char *file = marshal_file(cy, name);
    g_autoptr(Json) workload = describe_for_marshal(design, name, command);
    replacement.job = step->plan->job;
    if (!json_write_file(file, workload, JSON_INDENT(2), error) ||
        !vouch_for_own_files(cy, name, error))
        return false;
    if (!marshal_build(step, cy, file, error)) {
        vouch_for_marshals_files(cy, name, NULL);
        return false;
    }
    if (!vouch_for_marshals_files(cy, name, error))
        return false;
    return file_exists(workload_file(cy, name)) ||
           fail(error, EIO,
                "marshal did not install %s; set firesim-dir in " MARSHAL "/marshal-config.yaml",
                workload_file(cy, name));
}

/* The directory of a run is TIME-NAME or TIME-NAME-TAG, and has one for each simulation in it. A
 * tag of ours tells a run apart by itself. Any other could be the rest of a longer workload's name,
 * so the simulation must then be NAME0, NAME1 and so on. */
static bool is_run_of(const char *run, const char *simulation, const char *name, const char *tag)
{
    if (tag)
        return g_str_has_suffix(run, tag);
    const char *after_time = run + TIME_LENGTH + 1;
    if (streq(after_time, name))
        return true;
    return g_str_has_prefix(simulation, name) && g_ascii_isdigit(simulation[strlen(name)]);
}

static const char *log_of_run(Chipyard *cy, const char *run, const char *name, const char *tag)
{
    const char *directory = chipyard_path(cy, RESULTS "/%s", run);
    g_autoptr(List) simulations = directory_list(directory, "");
    FOR_EACH (const char, simulation, simulations) {
        const char *path = chipyard_text(cy, "%s/%s/uartlog", directory, simulation);
        if (is_run_of(run, simulation, name, tag) && file_exists(path))
            return path;
    }
    return NULL;
}

const char *workload_newest_log(Chipyard *cy, const char *name, const char *tag)
{
    g_autoptr(List) runs = results_named(chipyard_path(cy, RESULTS), name, true);
    FOR_EACH (const char, run, runs) {
        const char *log = log_of_run(cy, run, name, tag);
        if (log)
            return log;
    }
    return NULL;
}
