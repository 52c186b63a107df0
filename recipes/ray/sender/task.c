#include "recipes/ray/sender/task.h"

#include "core/hash/remembered.h"
#include "core/store/objects.h"
#include "recipes/ray/protocol/node.h"
#include "recipes/ray/sender/cpu.h"
#include "recipes/ray/sender/inputs.h"
#include "recipes/run/build_dir.h"
#include "recipes/run/option_files.h"
#include "recipes/run/reference.h"
#include "targets/compile/flags.h"
#include "targets/compile/key.h"
#include "targets/compile/winner.h"
#include "targets/model/side_files.h"
#include "targets/target.h"

#define HASHES "ray-hashes" /* in a job's directory */

/* A task that is being made. */
typedef struct {
    Step *step;
    Plan *plan; /* of the task's own command */
    const Workspace *ws;
    const Work *work;
    RayTask *task;
    Order *order;
    Args *args; /* a copy of the command, which becomes the order's */
    TaskInputs inputs;
} Draft;

static bool add_yaml(Draft *draft, const Catalog *catalog, const char *name, GError **error)
{
    if (!name || !catalog_has(catalog, draft->ws, name))
        return true;
    g_autoptr(GString) text = catalog_read(catalog, draft->ws, name, error);
    if (!text)
        return false;
    g_autofree char *file = g_strdup_printf("%s/%s.yaml", catalog->directory, name);
    g_autofree char *translated = task_inputs_translate(&draft->inputs, text->str);
    json_set_text(draft->order->texts, file, translated);
    return true;
}

/* An ONNX file names its weights from its own directory, and MLIR its objects from the root. */
static bool add_side_files(Draft *draft, const char *model, bool is_onnx, GError **error)
{
    g_autoptr(List) names = model_side_files(draft->ws, model, is_onnx, error);
    g_autofree char *directory = g_path_get_dirname(model);
    FOR_EACH (const char, name, names) {
        g_autofree char *path =
            g_canonicalize_filename(name, is_onnx ? directory : draft->ws->root);
        if (!task_inputs_add_path(&draft->inputs, path, error))
            return false;
    }
    return names != NULL;
}

/* MLIR that is being reused is sent instead of the model, as if it lay beside that. */
static bool add_model(Draft *draft, GError **error)
{
    const Compilation *compilation = draft->work->compilation;
    const char *source = compilation->model.source;
    g_autofree char *directory = g_path_get_dirname(source);
    g_autofree char *staged = path_join(compilation->directory, compilation->staged);
    g_autofree char *beside_source = path_join(directory, compilation->staged);
    bool reuses = compilation->may_reuse_staged && file_exists(staged);
    const char *sent = reuses ? staged : source;
    g_autofree char *name = scratch_name_of(draft->ws, reuses ? beside_source : source);

    if (!task_inputs_add_file(&draft->inputs, sent, name, error) ||
        !add_side_files(draft, sent, compilation->importer != NULL, error))
        return false;

    g_autofree char *on_node = marked_path(name);
    if (g_file_test(arg_text(draft->args, "model"), G_FILE_TEST_IS_DIR))
        *strrchr(on_node, '/') = '\0';
    arg_set(draft->args, "model", on_node);
    return true;
}

static void ask_for_iree(Order *order, const Tool *tool)
{
    order->iree_origin = g_strdup(tool->origin);
    order->iree_release = g_strdup(tool->release);
}

/* A compiled module is run with the release that would run it here, if there is one. */
static void ask_for_runtime(const Draft *draft)
{
    if (!g_str_has_suffix(arg_text(draft->args, "model"), ".vmfb"))
        return;
    const Machine here = {.runtime_source = RUNTIME_OF_COMPILER};
    BuildDir choice;
    if (!build_dir_choose(draft->plan, draft->work->backend, &here, draft->args, &choice, NULL) &&
        !choice.build_dir)
        return;
    g_autoptr(Tool) tool = tool_find(draft->ws, IREE_BENCHMARK, choice.build_dir, false, NULL);
    if (tool && tool->release)
        ask_for_iree(draft->order, tool);
}

static void ask_for_this_cpu(const Draft *draft)
{
    Hash identity = this_cpu_identity();
    draft->order->cpu_identity = g_strdup(identity.hex);
    g_ptr_array_extend_and_steal(draft->order->cpu_flags,
                                 cpu_flags_find(draft->step, draft->work->compilation));
}

static bool add_compilation(Draft *draft, GError **error)
{
    const Compilation *compilation = draft->work->compilation;
    g_autoptr(Inputs) named = inputs_new();
    FlagEffects effects =
        flags_describe(named, draft->ws, list_words(compilation->flags),
                       list_words(compilation->own_flags), compilation->directory);
    FOR_EACH (const char, path, named->paths)
        if (!task_inputs_add_path(&draft->inputs, path, error))
            return false;

    const Winner *winner = compilation->winner;
    if (winner && !task_inputs_add_path(&draft->inputs, winner->path, error))
        return false;
    Order *order = draft->order;
    ask_for_iree(order, compilation->compiler);
    order->output = g_strdup(compilation->directory);
    order->runs_there = draft->work->backend != NULL;
    Fingerprint *fingerprint = fingerprint_new(draft->ws, compilation, order);
    draft->task->fingerprint = fingerprint;
    order->fingerprint = json_incref(fingerprint->parts);
    order->in_doubt = fingerprint->inputs->doubt != NULL;
    if (effects.for_this_cpu && !order->runs_there)
        ask_for_this_cpu(draft);
    return add_model(draft, error);
}

/* Each --file goes outside the scratch workspace's own files, since the node's are among those. */
static bool add_program_file(Draft *draft, const char *path, GError **error)
{
    if (!file_exists(path)) {
        arg_add(draft->args, "file", path);
        return true;
    }
    const Workspace *ws = draft->ws;
    g_autofree char *name =
        path_below(path, ws->state) ? scratch_name_of(ws, path) : path_join(OUTSIDE_FILES, path);
    if (!task_inputs_add_tree(&draft->inputs, path, name, error))
        return false;
    g_autofree char *on_node = marked_path(name);
    if (!streq(path, ws->root))
        json_set_text(draft->inputs.moves, path, on_node);
    arg_add(draft->args, "file", on_node);
    return true;
}

static bool add_program_files(Draft *draft, GError **error)
{
    g_autoptr(List) paths = list_of(arg_words(draft->args, "file"));
    arg_set(draft->args, "file", NULL);
    FOR_EACH (const char, path, paths)
        if (!add_program_file(draft, path, error))
            return false;
    return true;
}

/* Only a wrapper in the workspace is sent. Any other is the node's or the board's own. */
static bool add_wrapper(Draft *draft, GError **error)
{
    const char *wrapper = arg_text(draft->args, "wrapper");
    g_auto(GStrv) words = NULL;
    if (!wrapper || !g_shell_parse_argv(wrapper, NULL, &words, NULL))
        return true;
    if (!path_below(words[0], draft->ws->root))
        return true;
    return task_inputs_add_path(&draft->inputs, words[0], error);
}

static bool add_absolute_paths(Draft *draft, Words paths, GError **error)
{
    FOR_EACH_WORD (path, paths)
        if (path[0] == '/' && !task_inputs_add_path(&draft->inputs, path, error))
            return false;
    return true;
}

static bool add_files_of_values(Draft *draft, const char *option, GError **error)
{
    FOR_EACH_WORD (value, arg_words(draft->args, option)) {
        const char *path = option_file(option, value);
        if (path && !task_inputs_add_path(&draft->inputs, path, error))
            return false;
    }
    return true;
}

/* --chipyard-root is not sent, since it names a checkout of the node. */
static bool add_files_of_options(Draft *draft, GError **error)
{
    g_autoptr(GPtrArray) options = operation_options(draft->args->op);
    FOR_EACH (const Option, option, options) {
        bool is_path = option->type == OPTION_INPUT && !streq(option->name, "chipyard-root");
        if (is_path && !add_absolute_paths(draft, arg_words(draft->args, option->name), error))
            return false;
        if (!add_files_of_values(draft, option->name, error))
            return false;
    }
    return true;
}

static bool add_whole_model(Draft *draft, const char *path, GError **error)
{
    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return true;
    return task_inputs_add_path(&draft->inputs, path, error) &&
           add_side_files(draft, path, model_name(draft->plan, path, false).is_onnx, error);
}

/* The check needs the .onnx as well, so the node reuses the MLIR just as this machine would. */
static bool add_onnx_of_reused_mlir(Draft *draft, const char *onnx, GError **error)
{
    const Compilation *compilation = draft->work->compilation;
    g_autofree char *staged = compilation_first_input(compilation);
    g_autofree char *name = scratch_name_of(draft->ws, staged);
    g_autofree char *on_node = marked_path(name);
    g_autofree char *directory = g_path_get_dirname(on_node);
    arg_set(draft->args, "model", onnx);
    arg_set(draft->args, "output-dir", directory);
    arg_set(draft->args, "reuse-imported-mlir", "true");
    return task_inputs_add_file(&draft->inputs, staged, name, error) &&
           add_whole_model(draft, onnx, error);
}

/* What a run reads besides the model that it compiles: --reference, or the MLIR beside a .vmfb. */
static bool add_reference(Draft *draft, GError **error)
{
    const Run *run = draft->work->run;
    const char *onnx = reference_onnx_model(draft->plan, run);
    draft->order->needs_onnxruntime = onnx != NULL;
    if (run->options.reference || !run->compilation)
        return add_whole_model(draft, call_source(draft->plan, run), error);
    if (onnx && !run->compilation->importer)
        return add_onnx_of_reused_mlir(draft, onnx, error);
    return true;
}

static bool add_inputs_of_run(Draft *draft, GError **error)
{
    const Run *run = draft->work->run;
    bool has_compiler = arg_given(draft->args, "build-dir") || arg_flag(draft->args, "tuned");
    draft->order->is_free_to_choose = run->backend->recipe && !has_compiler;
    if (!run->is_program && !add_reference(draft, error))
        return false;
    return add_program_files(draft, error) && add_wrapper(draft, error);
}

static bool add_inputs(Draft *draft, GError **error)
{
    const Work *work = draft->work;
    json_set_text(draft->inputs.moves, draft->ws->root, work->checkout ? "." : SCRATCH_MARK);
    if (work->checkout)
        return add_files_of_options(draft, error);
    if (!work->compilation)
        ask_for_runtime(draft);
    else if (!add_compilation(draft, error))
        return false;
    arg_set(draft->args, "target", work->target);
    FOR_EACH_WORD (name, WORDS("output-dir", "reuse-imported-mlir"))
        arg_set(draft->args, name, NULL);
    if (work->run && !add_inputs_of_run(draft, error))
        return false;
    const char *recipe = work->backend ? work->backend->name : NULL;
    return add_files_of_options(draft, error) &&
           add_yaml(draft, &target_catalog, work->target, error) &&
           add_yaml(draft, &recipe_catalog, recipe, error);
}

static void add_words(const Draft *draft)
{
    FOR_EACH_WORD (name, WORDS("on", "after", "retries"))
        arg_set(draft->args, name, NULL);
    g_autoptr(List) words = args_to_words(draft->args, false);
    FOR_EACH (const char, word, words)
        g_ptr_array_add(draft->order->words, task_inputs_translate(&draft->inputs, word));
}

/* A run takes the cache's entries along, so that its node need not compile what is compiled here.
 */
static bool add_cached(const Draft *draft, const Plan *plan, GError **error)
{
    if (!draft->order->runs_there)
        return true;
    draft->order->cached = key_look_up(plan, draft->work->compilation);
    g_autofree char *objects = objects_directory(plan->ws);
    const char *key = NULL, *name = NULL;
    Json *entry = NULL, *hash = NULL;
    json_object_foreach (draft->order->cached, key, entry) {
        json_object_foreach (json_object_get(entry, "files"), name, hash) {
            g_autofree char *path = path_join(objects, json_string_value(hash));
            if (!members_add(draft->task->files, NULL, path, error))
                return false;
        }
    }
    return true;
}

static void choose_kind_of_node(RayTask *task, const Work *work)
{
    const Backend *backend = work->backend;
    if (backend && backend->recipe) {
        g_autofree char *device = backend_device(backend);
        list_add(task->resources, backend->name);
        if (device)
            list_add(task->resources, device);
    }
    if (work->checkout)
        list_add(task->resources, work->checkout);
    task->in_checkout = work->checkout != NULL;
    task->whole_node = backend && streq(backend->name, "host");
}

static void remember_hashes_in(const char *directory)
{
    g_autofree char *path = path_join(directory, "hashes");
    hash_remember_in(path);
}

static void remove_directory(void *path)
{
    file_remove_tree(path, NULL);
    g_free(path);
}

/* Under --no-cache no earlier hash is trusted. New ones are remembered until the job ends, and a
 * child shares its parent's, so that a compiler is not read again for each variant. */
static void remember_new_hashes(Plan *plan)
{
    JobId parent = plan->job->record.parent;
    g_autofree char *of_parent = store_job_path(plan->ws, parent, HASHES);
    g_autofree char *own = job_path(plan->job, HASHES);
    if (parent && file_exists(of_parent)) {
        remember_hashes_in(of_parent);
    } else if (mkdir(own, 0700) == 0) {
        remember_hashes_in(own);
        plan_own(plan, g_steal_pointer(&own), remove_directory);
    }
}

RayTask *ray_task_new(Step *step, Plan *plan, const Work *work, GError **error)
{
    g_autoptr(RayTask) task = g_new(RayTask, 1);
    *task = (RayTask){.files = members_new(), .resources = list_new()};
    choose_kind_of_node(task, work);

    g_autoptr(Order) order = order_new();
    order->in_checkout = task->in_checkout;
    order->no_cache = arg_flag(plan->args, "no-cache");
    order->root = g_strdup(plan->ws->root);
    order->state = g_strdup(plan->ws->state);
    if (order->no_cache)
        remember_new_hashes(step->plan);

    g_autoptr(Args) args = args_copy(plan->args);
    g_autoptr(Json) moves = json_object();
    Draft draft = {
        .step = step,
        .plan = plan,
        .ws = plan->ws,
        .work = work,
        .task = task,
        .order = order,
        .args = args,
        .inputs = {.ws = plan->ws, .order = order, .files = task->files, .moves = moves}};
    if (!add_inputs(&draft, error))
        return NULL;
    add_words(&draft);

    /* The digest leaves out the cache's entries, since they only save time. */
    g_autofree char *uncached = order_to_text(order);
    task->digest = hash_text(uncached);
    if (!add_cached(&draft, plan, error))
        return NULL;
    task->order = order->cached ? order_to_text(order) : g_steal_pointer(&uncached);
    return g_steal_pointer(&task);
}

void ray_task_free(RayTask *task)
{
    g_free(task->order);
    g_clear_pointer(&task->fingerprint, fingerprint_free);
    g_array_unref(task->files);
    g_ptr_array_unref(task->resources);
    g_free(task);
}
