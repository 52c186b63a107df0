#include "recipes/chipyard/firesim/guest.h"

#include "core/base/text.h"
#include "core/store/objects.h"
#include "recipes/chipyard/firesim/permissions.h"
#include "recipes/chipyard/firesim/workload.h"
#include "recipes/chipyard/git/pins.h"
#include "recipes/chipyard/run/vectors.h"
#include "recipes/run/benchmark.h"

#define DEFAULT_OVERLAY "build/firesim-merlin-release/install"
#define OWN "merlinfs" /* the directory of GUEST_HOME for what is added to an overlay */

static void free_string(void *text)
{
    g_string_free(text, TRUE);
}

Guest *guest_new(Plan *plan, Experiment *experiment, const char *workload)
{
    Guest *guest = plan_new0(plan, Guest);
    *guest = (Guest){
        experiment, design_read(experiment->cy, NULL), workload,
        plan_string(plan, "%s/overlay" GUEST_HOME, workload_directory(experiment->cy, workload)),
        .script = plan_own(plan, g_string_new("#!/bin/sh\ncd \"$(dirname \"$0\")\" || exit\n"),
                           free_string)};
    return guest;
}

const char *guest_command(const Design *design)
{
    const char *command = yaml_text(design->workload, "command");
    return command ? command : GUEST_SCRIPT;
}

char *guest_find_runtime(Words places, GError **error)
{
    g_autofree char *unfit = NULL;
    FOR_EACH_WORD (place, places) {
        FOR_EACH_WORD (below, WORDS("", IREE_BENCHMARK, "bin/" IREE_BENCHMARK,
                                    "tools/" IREE_BENCHMARK, "install/bin/" IREE_BENCHMARK)) {
            g_autofree char *path = path_join(place, below);
            if (program_kind(path) == PROGRAM_LINUX)
                return g_steal_pointer(&path);
            if (!unfit && g_file_test(path, G_FILE_TEST_IS_REGULAR))
                unfit = g_strdup_printf("%s is %s", path,
                                        program_kind(path) ? "for bare metal" : "not for RISC-V");
        }
    }
    g_autofree char *searched = g_strjoinv(" or ", (char **)places);
    fail(error, ENOENT, "there is no Linux run-time for RISC-V: %s%s",
         unfit ? unfit : "no " IREE_BENCHMARK " is in ", unfit ? "" : searched);
    return NULL;
}

bool guest_require_runtime(Plan *plan, Guest *guest, Json *overlays, GError **error)
{
    const char *set = json_get_text(guest->experiment->backend->config, "runtime"), *source = NULL;
    g_autoptr(List) places = list_of(WORDS(set));
    Json *destination = NULL;
    json_object_foreach (set ? NULL : overlays, source, destination)
        list_add(places, source);
    GError *cause = NULL;
    if (guest->runtime ||
        (guest->runtime = plan_own(plan, guest_find_runtime(list_words(places), &cause), g_free)))
        return true;
    g_autoptr(GError) plain = g_steal_pointer(&cause);
    fail(&cause, ENOENT,
         "%s. Merlin's firesim profile builds for bare metal, so either run one of its ELFs, or "
         "name a Linux build with `merlinfs backend config %s runtime=PATH`",
         plain->message, guest->experiment->backend->name);
    return plan_tolerate(plan, &cause, error);
}

Json *guest_overlays(const Design *design, GError **error)
{
    Chipyard *cy = design->cy;
    const Yaml *listed = yaml_get(design->workload, "overlay_files");
    Json *overlays = chipyard_own_json(cy, json_object());
    if (!yaml_expect(listed, YAML_LIST, "overlay_files", error))
        return NULL;
    if (!listed)
        json_set_text(overlays, chipyard_text(cy, "%s/" DEFAULT_OVERLAY, cy->ws->root), GUEST_HOME);
    FOR_EACH (const Yaml, item, listed ? listed->items : NULL) {
        const char *source = yaml_text(item, "source"), *destination = yaml_text(item, "dest");
        if (!source || !destination) {
            fail(error, EINVAL, "%s:%d: each of overlay_files needs a source and a dest",
                 item->file, item->line);
            return NULL;
        }
        g_autofree char *from = workspace_find_input(cy->ws, cy->ws->root, source, error);
        g_autofree char *to = g_canonicalize_filename(destination, "/");
        if (!from)
            return NULL;
        json_set_text(overlays, from,
                      chipyard_text(cy, "%s%s", to, g_str_has_suffix(destination, "/") ? "/" : ""));
    }
    return overlays;
}

static bool limit_permissions(const Guest *guest, GError **error)
{
    return permissions_limit(guest->design->cy, guest->workload, guest->readers, error);
}

bool guest_make_bare(const Guest *guest, const char *program, GError **error)
{
    return workload_make_bare(guest->design->cy, guest->workload, program, error) &&
           limit_permissions(guest, error);
}

/* Gives its name in the guest, from GUEST_HOME. */
static const char *bring(Guest *guest, const char *path, const char *name, GError **error)
{
    const char *inside = chipyard_text(guest->design->cy, "./" OWN "/%s", name);
    g_autofree char *copy = path_join(guest->home, inside);
    unlink(copy);
    return directory_make_parent(copy, error) && file_copy(path, copy, 0755, error) ? inside : NULL;
}

/* Console rows survive the kernel's messages between them, as JSON would not. */
static List *module_command(Step *step, Guest *guest, const Run *run, const char *module,
                            GError **error)
{
    g_autoptr(List) usual =
        benchmark_command(step->plan, run, "./" OWN "/" IREE_BENCHMARK, module, error);
    g_autoptr(List) argv = list_new();
    FOR_EACH (const char, word, usual) {
        const char *file = g_str_has_prefix(word, "--input=") ? benchmark_input_file(word) : NULL;
        const char *name =
            chipyard_text(guest->design->cy, "%u-input-%u%s", guest->programs, word_index,
                          g_str_has_suffix(word, ".npy") ? ".npy" : ".bin");
        const char *inside = file ? bring(guest, file, name, error) : NULL;
        if (file && !inside)
            return NULL;
        if (file)
            list_addf(argv, "%.*s%s", (int)(file - word), word, inside);
        else if (!g_str_has_prefix(word, "--benchmark_format="))
            list_add(argv, word);
    }
    list_add_all(argv, WORDS("--benchmark_color=false", "--time_unit=ns"));
    return usual ? g_steal_pointer(&argv) : NULL;
}

bool guest_add(Step *step, Guest *guest, const Run *run, const char *path, const char *variant,
               GError **error)
{
    if (!vectors_check(guest->experiment, run->path, isa_of_file(path), error))
        return false;
    const char *name =
        plan_string(step->plan, "%u-%s", guest->programs + 1, strrchr(path, '/') + 1);
    const char *inside = bring(guest, path, name, error);
    g_autoptr(List) argv = !inside           ? NULL
                           : run->is_program ? list_of(WORDS(inside))
                                             : module_command(step, guest, run, inside, error);
    if (!argv)
        return false;
    if (run->is_program)
        list_add_all(argv, arg_words(run->args, "arg"));
    g_autofree char *command = text_join_words(list_words(argv));
    g_autofree char *title =
        text_quote(plan_string(step->plan, "Model: %s, Variant: %s", run->model, variant));
    g_string_append_printf(guest->script,
                           "\necho '" GUEST_BEGIN "'\nprintf '%%s\\n' %s\n%s\n"
                           "printf '\\n" GUEST_END " %%s\\n' $?\n",
                           title, command);
    guest->programs++;
    return true;
}

bool guest_finish(Step *step, Guest *guest, const char *command, GError **error)
{
    const char *script = plan_string(step->plan, "%s/run.sh", guest->home);
    if (guest->programs && guest->runtime &&
        (!vectors_check(guest->experiment, guest->runtime, isa_of_file(guest->runtime), error) ||
         !bring(guest, guest->runtime, IREE_BENCHMARK, error)))
        return false;
    if (guest->programs && !file_replace(script, guest->script->str, 0755, error))
        return false;
    return limit_permissions(guest, error) &&
           workload_make_linux(step, guest->design, guest->workload, command, error) &&
           limit_permissions(guest, error);
}

static bool begin_afresh(const Guest *guest, GError **error)
{
    Chipyard *cy = guest->design->cy;
    return workload_remove(cy, guest->workload, error) &&
           permissions_begin(cy, guest->workload, guest->readers, error);
}

/* The next run's artifact may have the same name, so each is taken as soon as it is made. */
static bool take_run(Step *step, GError **error)
{
    Guest *guest = step->data;
    const Run *run = guest->experiment->runs->pdata[guest->programs];
    g_autofree char *artifact = artifact_path(step->plan->job, run->artifact);
    g_autofree char *variant = compilation_variant(run->args, run->hw);
    Hash hash;
    if (!(guest->programs || begin_afresh(guest, error)) ||
        !guest_add(step, guest, run, artifact, variant, error) ||
        !hash_file(artifact, &hash, error))
        return false;
    Json *extra = json_pack("{ss}", "artifact_sha256", hash.hex);
    const Json *inputs = json_object_get(step->plan->job->record, "inputs");
    if (run->compilation)
        json_object_set(extra, "model_sha256",
                        json_object_get(inputs, run->compilation->model.source));
    json_object_set_new(extra, "settings", run_settings(step->plan->ws, run));
    json_array_append_new(guest->experiment->extras, extra);
    return guest->experiment->runs->len == 1 ||
           artifact_add_object(step,
                               plan_string(step->plan, "%u/%s", guest->programs, run->artifact),
                               &hash, error);
}

static bool remove_workload(Step *step, GError **error)
{
    const Guest *guest = step->data;
    g_autoptr(GError) cause = NULL;
    if (!workload_remove(guest->design->cy, guest->workload, &cause))
        step_log(step, "# warning: %s", cause->message);
    return true;
}

bool guest_plan_run(Plan *plan, Guest *guest, const Run *run, GError **error)
{
    Json *overlays = guest_overlays(guest->design, error);
    if (!overlays || (!run->is_program && !guest_require_runtime(plan, guest, overlays, error)))
        return false;
    Step *step = plan_call(plan, "stage", take_run, guest);
    step->cleanup = remove_workload;
    return true;
}

static bool stage_bare(Step *step, GError **error)
{
    const Guest *guest = step->data;
    const Run *run = guest->experiment->runs->pdata[0];
    g_autofree char *artifact = artifact_path(step->plan->job, run->artifact);
    return begin_afresh(guest, error) && guest_make_bare(guest, artifact, error);
}

static bool stage_linux(Step *step, GError **error)
{
    Guest *guest = step->data;
    return pins_enter(step, guest->design->cy, LOCK_ELABORATION, error) &&
           guest_finish(step, guest, GUEST_SCRIPT, error) &&
           artifact_add_text(step, "run.sh", guest->script->str, error) &&
           chipyard_lock(step, guest->design->cy, 0, error);
}

bool guest_plan_staging(Plan *plan, Guest *guest, bool is_bare, GError **error)
{
    Chipyard *cy = guest->design->cy;
    if (is_bare) {
        Step *step = plan_call(plan, "stage", stage_bare, guest);
        step->flags = STEP_PREPARES;
        step->cleanup = remove_workload;
        return true;
    }
    guest->experiment->boots_linux = true;
    workload_print_marshal(plan, cy, guest->workload);
    chipyard_hold(plan, cy, LOCK_ELABORATION);
    plan_call(plan, "marshal", stage_linux, guest);
    plan_release(plan);
    return workload_require_marshal(plan, cy, error);
}

void guest_plan_removal(Plan *plan, Guest *guest)
{
    plan_call(plan, "tidy up", remove_workload, guest);
}
