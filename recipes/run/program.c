/* A trial of a program, with its arguments and files. */
#include "core/store/objects.h"
#include "recipes/run/private.h"

#define MOST_INPUT_FILES 5000

bool program_plan(Plan *plan, Trial *trial, GError **error)
{
    const Run *run = trial->run;
    g_autoptr(List) names = list_of(WORDS(run->artifact));
    FOR_EACH_WORD (path, arg_words(run->args, "file")) {
        g_autofree char *name = g_path_get_basename(path);
        if (!file_exists(path))
            return fail(error, ENOENT, "the --file %s does not exist", path);
        if (list_has(names, name))
            return fail(error, EINVAL,
                        "two files would both be %s in the program's directory; rename one", name);
        list_add(names, name);
    }
    trial->printed = plan_own(plan, printed_new(), (GDestroyNotify)printed_free);
    return run_refuse(
        run,
        WORDS("function", "input", "check", "tolerance", "reference", "dispatches", "min-time"),
        "is for models; a program takes --file, and its arguments after --", error);
}

/* Such a directory has the environments of jobs, which may hold secrets. */
static bool is_state(const Workspace *ws, const char *path)
{
    g_autofree char *real = realpath(path, NULL);
    return streq(real, ws->state) || g_str_has_suffix(path, "/.merlinfs");
}

/* Follows links. A loop of them ends at a name that cannot be read, which counts as a file. */
static void gather(const Workspace *ws, const char *base, const char *name, List *files,
                   List *empty)
{
    g_autofree char *path = path_join(base, name);
    g_autoptr(GDir) listing = g_dir_open(path, 0, NULL);
    if (listing && is_state(ws, path))
        return;
    const char *entry = listing ? g_dir_read_name(listing) : NULL;
    if (!entry)
        list_add(listing ? empty : files, name);
    for (; entry && files->len + empty->len <= MOST_INPUT_FILES; entry = g_dir_read_name(listing)) {
        g_autofree char *below = path_join(name, entry);
        gather(ws, base, below, files, empty);
    }
}

static bool make_directories(Step *step, Site *site, const List *names, GError **error)
{
    g_autoptr(List) argv = list_of(WORDS("mkdir", "-p", "--"));
    list_add_all(argv, list_words(names));
    return !names->len ||
           site->kind->call(site, step, &(Call){{list_words(argv), .silent = true}, "mkdir"},
                            error);
}

static bool place_files(Step *step, Site *site, const char *top, GError **error)
{
    g_autofree char *base = g_path_get_dirname(top);
    g_autofree char *top_name = g_path_get_basename(top);
    g_autoptr(List) names = list_new();
    g_autoptr(List) empty = list_new();
    gather(step->plan->ws, base, top_name, names, empty);
    list_sort(names);
    if (names->len + empty->len > MOST_INPUT_FILES)
        return fail(error, E2BIG, "%s has more than %d files; name those that the program needs",
                    top, MOST_INPUT_FILES);
    FOR_EACH (const char, name, names) {
        g_autofree char *path = path_join(base, name);
        Hash hash;
        if (!hash_file(path, &hash, error) ||
            !site->kind->place(site, step, path, name, true, error))
            return false;
        step_record(step, "inputs", path, json_text(hash.hex));
    }
    return make_directories(step, site, empty, error);
}

static void take_line(Step *step, const char *line)
{
    printed_take_line(((Trial *)step->data)->printed, line);
}

static bool repeat(Step *step, Trial *trial, Words argv, Json *elapsed, GError **error)
{
    const Run *run = trial->run;
    step->on_line = take_line;
    for (int i = 0; i < run_repetitions(run); i++) {
        Call call = {{argv}, run->artifact, run->printed, .is_timed = true};
        trial->printed->complete = false;
        if (!trial_call_traced(step, trial, &call, error))
            return false;
        samples_add(elapsed, "elapsed", call.elapsed_ns);
    }
    return true;
}

/* The program's own timings come first: they leave out its start. */
static void report(Trial *trial, Json *elapsed)
{
    const Printed *printed = trial->printed;
    if (trial->site->is_emulated)
        return;
    json_object_update_missing(printed->samples, elapsed);
    json_object_set_new(trial->result, "measurements", samples_to_measurements(printed->samples));
    if (json_object_size(printed->dispatches))
        json_object_set_new(trial->result, "dispatches",
                            samples_to_measurements(printed->dispatches));
    if (json_object_size(printed->reported))
        json_object_set(trial->result, "reported", printed->reported);
}

bool program_try(Step *step, Trial *trial, GError **error)
{
    const Run *run = trial->run;
    Site *site = trial->site;
    g_autofree char *path = artifact_path(step->plan->job, run->artifact);
    const char *program = site->kind->place(site, step, path, run->artifact, true, error);
    if (!program)
        return false;
    FOR_EACH_WORD (file, arg_words(run->args, "file"))
        if (!place_files(step, site, file, error))
            return false;
    g_autoptr(List) argv = list_of(WORDS(program));
    g_autoptr(Json) elapsed = json_object();
    list_add_all(argv, arg_words(run->args, "arg"));
    bool ok = repeat(step, trial, list_words(argv), elapsed, error);
    report(trial, elapsed);
    if (!ok && json_object_get(trial->result, "exit"))
        site->kind->collect(site, step, NULL); /* they may tell why */
    return ok && site->kind->collect(site, step, error);
}
