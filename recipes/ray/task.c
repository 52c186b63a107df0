#include "recipes/ray/task.h"

#include "core/base/text.h"
#include "core/store/objects.h"
#include "recipes/ray/tools.h"
#include "recipes/run/options.h"
#include "targets/compile/flags.h"
#include "targets/compile/key.h"
#include "targets/target.h"

#define MOST_FILES 10000
#define HASHES "ray-hashes" /* in a job's directory */

typedef struct {
    const Workspace *ws;
    Task *task;
    Json *order;
    Json *places; /* each path as it is spelt here, and as it is there */
    Args *args;
} Draft;

static char *name_there(const Workspace *ws, const char *path)
{
    const char *in_state = path_below(path, ws->state), *in_root = path_below(path, ws->root);
    return in_state  ? path_join(ELSEWHERE_STATE, in_state)
           : in_root ? g_strdup(in_root)
                     : path_join(OUTSIDE_FILES, path);
}

static bool check_room(size_t taken, const char *path, const char *name, GError **error)
{
    return (taken < MOST_FILES && g_utf8_validate(name, -1, NULL)) ||
           fail(error, E2BIG, "cannot send %s: a job takes %d files, with UTF-8 names", path,
                MOST_FILES);
}

static bool add_file(Draft *draft, const char *path, const char *name, GError **error)
{
    GArray *files = draft->task->files;
    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return true;
    if (!check_room(files->len, path, name, error) || !members_add(files, name, path, error))
        return false;
    json_object_set_new(json_object_get(draft->order, "files"), name,
                        json_pack("{ss sb}", "hash",
                                  g_array_index(files, Member, files->len - 1).hash.hex, "program",
                                  file_is_program(path)));
    return true;
}

/* Of this workspace's job or another's, and so no secret of the state directory. */
static bool is_artifact(const Workspace *ws, const char *real)
{
    const char *in_state = path_below(real, ws->state);
    in_state = in_state ? in_state : strstr(real, "/.merlinfs/");
    return in_state && strstr(in_state, "/artifacts");
}

static bool is_secret(const Workspace *ws, const char *path)
{
    g_autofree char *real = realpath(path, NULL);
    return real && package_is_private(ws, real) && !is_artifact(ws, real);
}

static bool add_named_file(Draft *draft, const char *path, const char *name, GError **error)
{
    if (is_secret(draft->ws, path))
        return fail(
            error, EACCES,
            "%s may hold secrets, and is never sent to Ray; name a copy of it if you mean that",
            path);
    return add_file(draft, path, name, error);
}

static bool add_directory(Draft *draft, const char *path, const char *name, GError **error)
{
    g_autofree char *real = realpath(path, NULL);
    g_autoptr(List) names = real ? directory_walk(real, "") : NULL;
    Json *directories = json_object_get(draft->order, "directories");
    if (!check_room(json_object_size(directories), path, name, error))
        return false;
    json_object_set_new(directories, name, json_true());
    bool is_artifacts = real && is_artifact(draft->ws, real);
    FOR_EACH (const char, below, names) {
        g_autofree char *file = path_join(real, below), *there = path_join(name, below);
        g_autofree char *target = realpath(file, NULL);
        if (target && (is_artifacts || !package_is_private(draft->ws, target)) &&
            !add_file(draft, file, there, error))
            return false;
    }
    return true;
}

/* A file or a directory, from the root. Nothing need be there. */
static bool add_path(Draft *draft, const char *spelt, GError **error)
{
    g_autofree char *path = g_canonicalize_filename(spelt, draft->ws->root);
    g_autofree char *name = name_there(draft->ws, path);
    g_autofree char *there = g_strconcat(SCRATCH_MARK "/", name, NULL);
    bool is_directory = g_file_test(path, G_FILE_TEST_IS_DIR);
    if ((is_directory || g_file_test(path, G_FILE_TEST_IS_REGULAR)) &&
        (spelt[0] == '/' || g_str_has_prefix(name, OUTSIDE_FILES "/")))
        json_set_text(draft->places, spelt, there);
    return (is_directory ? add_directory : add_named_file)(draft, path, name, error);
}

static bool is_in_name(char character)
{
    return character && !strchr(" \t\r\n\"'=,;:@{}()[]/", character);
}

static const char *longest_place_at(Json *places, const char *text)
{
    const char *longest = NULL, *path = NULL;
    Json *unused = NULL;
    json_object_foreach (places, path, unused)
        if (g_str_has_prefix(text, path) && !is_in_name(text[strlen(path)]) &&
            (!longest || strlen(path) > strlen(longest)))
            longest = path;
    return longest;
}

static Json *with_places_moved(const Draft *draft, const char *text)
{
    g_autoptr(GString) moved = g_string_new(NULL);
    for (const char *at = text; *at;) {
        bool begins = at == text || (at[-1] != '/' && !is_in_name(at[-1]));
        const char *place = begins ? longest_place_at(draft->places, at) : NULL;
        if (place)
            g_string_append(moved, json_get_text(draft->places, place));
        else
            g_string_append_c(moved, *at);
        at += place ? strlen(place) : 1;
    }
    return json_text(moved->str);
}

static bool add_yaml(Draft *draft, const Catalog *catalog, const char *name, GError **error)
{
    if (!name || !catalog_has(catalog, draft->ws, name))
        return true;
    g_autoptr(GString) text = catalog_read(catalog, draft->ws, name, error);
    g_autofree char *file = g_strdup_printf("%s/%s.yaml", catalog->directory, name);
    if (text)
        json_object_set_new(json_object_get(draft->order, "texts"), file,
                            with_places_moved(draft, text->str));
    return text != NULL;
}

/* MLIR that is being reused takes the place of the model. */
static bool add_model(Draft *draft, const Compilation *compilation, GError **error)
{
    const char *source = compilation->model.source;
    g_autofree char *directory = g_path_get_dirname(source);
    g_autofree char *staged = path_join(compilation->directory, compilation->staged);
    g_autofree char *in_place = path_join(directory, compilation->staged);
    bool reuses = arg_flag(draft->args, "reuse-imported-mlir") && file_exists(staged);
    g_autofree char *name = name_there(draft->ws, reuses ? in_place : source);
    g_autofree char *there = g_strconcat(SCRATCH_MARK "/", name, NULL);
    bool is_onnx = compilation->importer != NULL;
    g_autoptr(List) sides = model_side_files(draft->ws, reuses ? staged : source, is_onnx, error);
    if (!sides || !add_file(draft, reuses ? staged : source, name, error))
        return false;
    FOR_EACH (const char, side, sides) {
        g_autofree char *path =
            g_canonicalize_filename(side, is_onnx ? directory : draft->ws->root);
        if (!add_path(draft, path, error))
            return false;
    }
    if (g_file_test(arg_text(draft->args, "model"), G_FILE_TEST_IS_DIR))
        *strrchr(there, '/') = '\0';
    arg_set(draft->args, "model", there);
    return true;
}

static bool add_compilation(Draft *draft, Step *step, const Compilation *compilation,
                            bool runs_here, GError **error)
{
    g_autoptr(Inputs) named = inputs_new();
    FlagEffects effects =
        flags_describe(named, draft->ws, list_words(compilation->flags),
                       list_words(compilation->own_flags), compilation->directory);
    FOR_EACH (const char, path, named->paths)
        if (!add_path(draft, path, error))
            return false;
    json_object_set_new(draft->order, "tools", tools_describe(compilation->compiler));
    json_set_text(draft->order, "output", compilation->directory);
    json_object_set_new(draft->order, "runs_there", json_boolean(!runs_here));
    draft->task->reading = reading_new(draft->ws, compilation, draft->order);
    reading_add_to_order(draft->task->reading, draft->order);
    if (effects.for_this_cpu && runs_here)
        json_object_set_new(draft->order, "cpu", tools_describe_cpu(step, compilation));
    return add_model(draft, compilation, error);
}

static bool add_arguments(Draft *draft, GError **error)
{
    FOR_EACH_WORD (input, arg_words(draft->args, "input")) {
        const char *path = input_file(input);
        if (path && !add_path(draft, path, error))
            return false;
    }
    return true;
}

/* As a program would find it here: links are followed, and empty directories kept. */
static bool add_tree(Draft *draft, const char *path, const char *name, GError **error)
{
    Json *directories = json_object_get(draft->order, "directories");
    g_autoptr(GDir) listing = g_dir_open(path, 0, NULL);
    if (!listing)
        return (g_file_test(path, G_FILE_TEST_IS_REGULAR) ||
                fail(error, EINVAL, "cannot send %s: it leads to no file or readable directory",
                     path)) &&
               add_named_file(draft, path, name, error);
    if (!check_room(json_object_size(directories), path, name, error))
        return false;
    json_object_set_new(directories, name, json_true());
    g_autoptr(List) entries = list_new();
    for (const char *entry; (entry = g_dir_read_name(listing));)
        list_add(entries, entry);
    list_sort(entries);
    FOR_EACH (const char, entry, entries) {
        g_autofree char *below = path_join(path, entry), *there = path_join(name, entry);
        if (!is_secret(draft->ws, below) && !add_tree(draft, below, there, error))
            return false;
    }
    return true;
}

/* Apart from the scratch workspace's own files, among which are the node's. */
static bool add_program_files(Draft *draft, GError **error)
{
    const Workspace *ws = draft->ws;
    g_autoptr(List) paths = list_of(arg_words(draft->args, "file"));
    arg_set(draft->args, "file", NULL);
    FOR_EACH (const char, path, paths) {
        g_autofree char *name =
            path_below(path, ws->state) ? name_there(ws, path) : path_join(OUTSIDE_FILES, path);
        g_autofree char *there = g_strconcat(SCRATCH_MARK "/", name, NULL);
        if (file_exists(path) && !add_tree(draft, path, name, error))
            return false;
        if (file_exists(path) && !streq(path, ws->root))
            json_set_text(draft->places, path, there);
        arg_add(draft->args, "file", file_exists(path) ? there : path);
    }
    return true;
}

/* One in the workspace; any other is the node's or the board's own. */
static bool add_wrapper(Draft *draft, GError **error)
{
    const char *wrapper = arg_text(draft->args, "wrapper");
    g_auto(GStrv) words = NULL;
    return !wrapper || !g_shell_parse_argv(wrapper, NULL, &words, NULL) ||
           !path_below(words[0], draft->ws->root) || add_path(draft, words[0], error);
}

/* A checkout is named as it is on the node. */
static bool add_named_inputs(Draft *draft, GError **error)
{
    g_autoptr(GPtrArray) options = operation_options(draft->args->op);
    FOR_EACH (const Option, option, options) {
        bool is_sent = option->type == OPTION_INPUT && !streq(option->name, "chipyard-root");
        FOR_EACH_WORD (path, is_sent ? arg_words(draft->args, option->name) : NULL)
            if (path[0] == '/' && !add_path(draft, path, error))
                return false;
    }
    return true;
}

static bool add_inputs(Draft *draft, Step *step, const Work *work, GError **error)
{
    json_set_text(draft->places, draft->ws->root, work->checkout ? "." : SCRATCH_MARK);
    if (work->checkout)
        return add_named_inputs(draft, error) && add_arguments(draft, error);
    if (!work->compilation)
        json_object_set_new(draft->order, "tools", tools_describe_runtime(draft->args));
    else if (!add_compilation(draft, step, work->compilation, !work->backend, error))
        return false;
    arg_set(draft->args, "target", work->target);
    FOR_EACH_WORD (name, WORDS("output-dir", "reuse-imported-mlir"))
        arg_set(draft->args, name, NULL);
    return (!work->run || (add_program_files(draft, error) && add_wrapper(draft, error))) &&
           add_named_inputs(draft, error) && add_arguments(draft, error) &&
           add_yaml(draft, &target_catalog, work->target, error) &&
           add_yaml(draft, &recipe_catalog, work->backend ? work->backend->name : NULL, error);
}

static void place(Task *task, const Work *work)
{
    const Backend *backend = work->backend;
    g_autofree char *device = backend ? backend->kind->device(backend) : NULL;
    task->resources = list_new();
    if (backend && backend->recipe)
        list_add_all(task->resources, WORDS(backend->name, device));
    list_add_all(task->resources, WORDS(work->checkout));
    task->in_checkout = work->checkout != NULL;
    task->whole_node = backend && streq(backend->name, "host");
}

/* So that a run's node need not compile what has been compiled here. */
static bool add_cached(const Draft *draft, const Plan *plan, const Work *work, GError **error)
{
    g_autoptr(Json) entries =
        work->backend && work->compilation ? key_look_up(plan, work->compilation) : NULL;
    g_autofree char *objects = objects_open(plan->ws);
    const char *key = NULL, *name = NULL;
    Json *entry = NULL, *hash = NULL;
    json_object_foreach (entries, key, entry) {
        json_object_foreach (json_object_get(entry, "files"), name, hash) {
            g_autofree char *path = path_join(objects, json_string_value(hash));
            if (!members_add(draft->task->files, NULL, path, error))
                return false;
        }
    }
    json_object_set(draft->order, "cached", entries);
    return true;
}

static char *order_text(const Draft *draft)
{
    g_autoptr(GString) line = g_string_new(NULL);
    json_append(line, draft->order, JSON_COMPACT);
    return g_strdup(line->str);
}

static void add_words(const Draft *draft)
{
    FOR_EACH_WORD (name, WORDS("on", "after", "retries"))
        arg_set(draft->args, name, NULL);
    g_autoptr(List) words = args_to_words(draft->args, false);
    Json *moved = json_array();
    FOR_EACH (const char, word, words)
        json_array_append_new(moved, with_places_moved(draft, word));
    json_object_set_new(draft->order, "words", moved);
}

void task_remember_hashes_in(const char *directory)
{
    g_autofree char *path = path_join(directory, "hashes");
    hash_remember_in(path);
}

static void remove_directory(void *path)
{
    file_remove_tree(path, NULL);
    g_free(path);
}

/* A child uses its parent's, while that is there. */
static void remember_new_hashes(Plan *plan)
{
    JobId parent = json_get_int(plan->job->record, "parent");
    g_autofree char *of_parent = store_job_path(plan->ws, parent, HASHES);
    g_autofree char *own = job_path(plan->job, HASHES);
    if (parent && file_exists(of_parent)) {
        task_remember_hashes_in(of_parent);
    } else if (mkdir(own, 0700) == 0) {
        task_remember_hashes_in(own);
        plan_own(plan, g_steal_pointer(&own), remove_directory);
    }
}

Task *task_new(Step *step, Plan *plan, const Work *work, GError **error)
{
    g_autoptr(Task) task = g_memdup2(&(Task){.files = members_new()}, sizeof(Task));
    g_autoptr(Args) args = args_copy(plan->args);
    g_autoptr(Json) places = json_object();
    g_autoptr(Json) order = json_pack("{s{} s{} s{} sb ss so}", "files", "directories", "texts",
                                      "in_checkout", work->checkout != NULL, "root", plan->ws->root,
                                      "state", json_text(plan->ws->state));
    Draft draft = {plan->ws, task, order, places, args};
    bool no_cache = arg_flag(args, "no-cache");
    json_object_set_new(order, "no_cache", json_boolean(no_cache));
    if (no_cache)
        remember_new_hashes(step->plan);
    g_free(objects_open(plan->ws));
    place(task, work);
    if (!add_inputs(&draft, step, work, error))
        return NULL;
    add_words(&draft);
    task->order = order_text(&draft);
    task->digest = hash_text(task->order);
    if (!add_cached(&draft, plan, work, error))
        return NULL;
    if (json_object_get(order, "cached")) {
        g_free(task->order);
        task->order = order_text(&draft);
    }
    return g_steal_pointer(&task);
}

void task_free(Task *task)
{
    g_free(task->order);
    g_clear_pointer(&task->reading, reading_free);
    g_array_unref(task->files);
    g_ptr_array_unref(task->resources);
    g_free(task);
}
