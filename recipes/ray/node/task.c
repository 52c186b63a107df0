#include "recipes/ray/node/task.h"

#include "core/job/status.h"
#include "core/op/parse.h"
#include "core/store/objects.h"
#include "recipes/ray/node/tools.h"
#include "recipes/ray/protocol/fingerprint.h"
#include "recipes/ray/protocol/node.h"
#include "recipes/results/index.h"
#include "targets/compile/onnx_script.h"

static char *translate(const NodeTask *task, const char *text)
{
    return scratch_workspace_translate(task->scratch, task->order, text);
}

static bool install_iree(const NodeTask *task, GError **error)
{
    Words words = WORDS("setup", "iree", "--iree-version", task->order->iree_release);
    g_autoptr(Args) args = parse_command(task->scratch->ws, NULL, words, error);
    if (!args)
        return false;
    g_autoptr(Job) job = local_job_execute(task, args, JOB_SETS_UP_IREE, error);
    if (!job)
        return false;
    if (job->state == JOB_DONE)
        return true;
    g_autofree char *why = job_failure(job);
    return fail(error, EIO, "%s", why);
}

/* A release that an earlier merlinfs installed lacks it. If it cannot be added, the run says so. */
static void add_onnxruntime(const NodeTask *task, const Args *args, GError **setup_failure)
{
    if (!task->order->needs_onnxruntime || !task->order->iree_release || *setup_failure)
        return;
    g_autofree char *python = onnx_script_find_python(args, "onnxruntime");
    if (!python)
        install_iree(task, setup_failure);
}

static bool choose_tools(const NodeTask *task, Args *args, GError **setup_failure, GError **error)
{
    const Order *order = task->order;
    add_onnxruntime(task, args, setup_failure);
    if (!order->iree_origin || tools_choose(args, order, NULL))
        return true;
    if (tools_can_install(task->scratch->ws, order)) {
        if (*setup_failure || !install_iree(task, setup_failure))
            return fail(error, EIO, "this node cannot set up IREE %s: %s", order->iree_release,
                        (*setup_failure)->message);
    }
    return tools_choose(args, order, error);
}

static Args *parse_order(const NodeTask *task, GError **error)
{
    Workspace *ws = task->order->in_checkout ? task->scratch->own : task->scratch->ws;
    if (!ws) {
        fail(error, ENOENT, "this node has no workspace; set MERLIN_ROOT before `ray start`");
        return NULL;
    }
    g_autoptr(List) words = scratch_workspace_prepare(task->scratch, task->order, error);
    return words ? parse_command(ws, NULL, list_words(words), error) : NULL;
}

/* `files` has a hash for each name. */
static bool has_hash(Json *files, const char *hash)
{
    const char *name = NULL;
    Json *value = NULL;
    json_object_foreach (files, name, value)
        if (streq(json_string_value(value), hash))
            return true;
    return false;
}

static bool was_sent(const Order *order, const char *hash)
{
    const char *key = NULL;
    Json *entry = NULL;
    json_object_foreach (order->cached, key, entry)
        if (has_hash(json_object_get(entry, "files"), hash))
            return true;
    return has_hash(order->files, hash);
}

static bool add_outputs(const NodeTask *task, const Job *job, TaskEnd *end, GError **error)
{
    g_autoptr(List) names = record_output_names(&job->record);
    FOR_EACH (const char, name, names) {
        TaskOutput *output = task_end_add_output(end, name, record_output_hash(&job->record, name));
        if (was_sent(task->order, output->hash))
            continue;
        g_autofree char *path = artifact_path(job, name);
        if (!report_attach(task->report, output, path, error))
            return false;
    }
    return true;
}

/* Adds the results of the job's children too. */
static bool add_results(const Job *job, TaskEnd *end, GError **error)
{
    FOR_EACH_WORD (name, job->record.results) {
        g_autofree char *path = results_path(job->ws, name);
        g_autoptr(Json) result = json_read_file(path, error);
        if (!result)
            return false;
        json_set_value(end->results, name, result);
    }
    for (size_t i = 0; i < job->record.children.count; i++) {
        g_autoptr(Job) child = job_load(job->ws, job->record.children.ids[i], NULL);
        if (child && !add_results(child, end, error))
            return false;
    }
    return true;
}

static Json *facts_of_run(const NodeTask *task, const Job *job)
{
    Json *facts = json_object();
    FOR_EACH_WORD (key, RUN_FACTS) {
        const char *value = record_fact(&job->record, key);
        g_autofree char *translated = value ? translate(task, value) : NULL;
        if (translated)
            json_set_text(facts, key, translated);
    }
    return facts;
}

static TaskEnd *describe_end(const NodeTask *task, const Job *job, GError **error)
{
    g_autoptr(TaskEnd) end = task_end_new(job_exit_status(job), NULL);
    if (job->state != JOB_DONE) {
        g_autofree char *why = job_failure(job);
        end->error = translate(task, why);
    }
    Hash cpu = this_cpu_identity();
    end->cpu_identity = g_strdup(cpu.hex);
    g_ptr_array_extend_and_steal(end->commands, record_commands(&job->record));
    end->tools = json_incref(record_tools_json(&job->record));
    end->facts = facts_of_run(task, job);
    if (!add_outputs(task, job, end, error) || !add_results(job, end, error))
        return NULL;
    return g_steal_pointer(&end);
}

static TaskEnd *execute(const NodeTask *task, const Args *given, GError **error)
{
    g_autoptr(Args) args = args_copy(given);
    if (!tools_aim_at_cpu(args, task->order, error))
        return NULL;
    g_autoptr(Job) job = local_job_execute(task, args, JOB_DOES_THE_TASK, error);
    return job ? describe_end(task, job, error) : NULL;
}

/* A compile counts only if what the sender has was here from before the job until after it. With a
 * flag that is not understood, though, the job itself may write the files that it names. */
static bool read_the_same(const Order *order, const Fingerprint *before, const Fingerprint *after)
{
    g_autoptr(List) differences = fingerprint_compare(before, order);
    return !differences->len && (order->in_doubt || fingerprint_is_unchanged(before, after));
}

static bool took_other_compiler(const TaskEnd *end, const Compilation *compilation)
{
    const char *path = json_get_text(json_object_get(end->tools, IREE_COMPILE), "path");
    return !streq(path, compilation->compiler->path);
}

static TaskEnd *execute_compile(const NodeTask *task, const Args *args, GError **error)
{
    const Order *order = task->order;
    g_autoptr(Plan) plan = NULL;
    const Compilation *compilation = fingerprint_plan_compile(args, order, &plan, error);
    if (!compilation)
        return NULL;
    g_autoptr(Fingerprint) before = fingerprint_new(args->ws, compilation, order);
    g_autoptr(TaskEnd) end = execute(task, args, error);
    if (!end || end->exit)
        return g_steal_pointer(&end);
    g_autoptr(Fingerprint) after = fingerprint_new(args->ws, compilation, order);
    end->took_other_compiler = took_other_compiler(end, compilation);
    bool lost_compiler = end->took_other_compiler && !order->is_free_to_choose;
    if (lost_compiler || !read_the_same(order, before, after)) {
        fail(error, ESTALE, "a file or tool that the compile reads changed while it ran; retry it");
        return NULL;
    }
    end->import_key = g_strdup(before->import_key.hex);
    const char *doubt = before->inputs->doubt ? before->inputs->doubt : after->inputs->doubt;
    if (doubt)
        end->doubt = translate(task, doubt);
    return g_steal_pointer(&end);
}

static TaskEnd *prepare_and_execute(const NodeTask *task, GError **setup_failure, GError **error)
{
    scratch_workspace_fill_cache(task->scratch, task->order);
    g_autoptr(Args) args = parse_order(task, error);
    if (!args || !choose_tools(task, args, setup_failure, error))
        return NULL;
    if (task->order->fingerprint)
        return execute_compile(task, args, error);
    return execute(task, args, error);
}

void node_task_do(const NodeTask *task, GError **setup_failure)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(TaskEnd) end = prepare_and_execute(task, setup_failure, &error);
    if (!end && local_job_got_sigterm())
        return;
    if (!end) {
        g_autofree char *why = g_strdup_printf("on %s: %s", g_get_host_name(), error->message);
        g_autofree char *translated = translate(task, why);
        end = task_end_new(1, translated);
    }
    report_add(task->report,
               &(TaskEvent){.kind = TASK_EVENT_END, .task = task->position, .end = end});
}
