#include "recipes/ray/sender/outputs.h"

#include "core/base/text.h"
#include "core/plan/step.h"
#include "core/store/objects.h"
#include "recipes/ray/sender/download.h"
#include "recipes/results/index.h"
#include "recipes/results/publish.h"
#include "recipes/run/publish.h"

bool remote_output_is_artifact(const Job *job, const TaskOutput *output)
{
    return output->hash && streq(record_output_hash(&job->record, output->name), output->hash);
}

/* A file on this machine that should have the output's content; or NULL. */
static char *find_content(const Job *job, const RayTask *task, const TaskOutput *output)
{
    if (remote_output_is_artifact(job, output))
        return artifact_path(job, output->name);
    for (guint i = 0; i < task->files->len; i++) {
        const Member *sent = &g_array_index(task->files, Member, i);
        if (streq(sent->hash.hex, output->hash))
            return g_strdup(sent->path);
    }
    g_autofree char *directory = job_path(job, RECEIVED);
    g_autofree char *received = path_join(directory, output->hash);
    return file_exists(received) ? g_steal_pointer(&received) : NULL;
}

static bool write_content(const Job *job, const RayTask *task, const TaskOutput *output,
                          const char *to, GError **error)
{
    if (output->data) {
        gsize size = 0;
        g_autofree guchar *bytes = g_base64_decode(output->data, &size);
        return file_create(to, bytes, size, 0600, error);
    }
    g_autofree char *from = find_content(job, task, output);
    if (!from)
        return fail(error, ENOENT, "its node no longer has it; retry the job");
    return file_copy(from, to, 0600, error);
}

static bool check_content(const char *path, const TaskOutput *output, GError **error)
{
    Hash hash;
    if (!hash_file(path, &hash, error))
        return false;
    return streq(hash.hex, output->hash) ||
           fail(error, EIO, "it does not have the hash that its node gave");
}

/* The name must not lead out of the directory that it is put in. */
static bool is_well_formed(const TaskOutput *output)
{
    g_autofree char *plain = g_canonicalize_filename(output->name, "/");
    bool has_good_name = *output->name && streq(plain + 1, output->name);
    return has_good_name && output->hash && hash_is_valid(output->hash);
}

bool remote_output_write(const Job *job, const RemoteWork *remote, const TaskOutput *output,
                         const char *to, GError **error)
{
    if (!is_well_formed(output))
        return fail(error, EPROTO, "the node sent a file with a bad name or hash");
    if (directory_make_parent(to, error) && write_content(job, remote->task, output, to, error) &&
        check_content(to, output, error))
        return true;
    unlink(to);
    g_prefix_error(error, "%s did not come back from Ray: ", output->name);
    return false;
}

void remote_take_record(const Step *step, const RemoteWork *remote)
{
    const GArray *files = remote->task->files;
    for (guint i = 0; i < files->len; i++) {
        const Member *file = &g_array_index(files, Member, i);
        if (file->name)
            step_record_input(step, file->path, file->hash.hex);
    }
    FOR_EACH (const List, command, remote->end->commands)
        step_record_command(step, list_words(command));
    const char *name = NULL;
    Json *tool = NULL;
    json_object_foreach (remote->end->tools, name, tool)
        step_record_tool(step, name, json_incref(tool));
    FOR_EACH_WORD (key, RUN_FACTS) {
        const char *value = json_get_text(remote->end->facts, key);
        if (value)
            step_fact(step, key, value);
    }
    if (remote->end->ray_job)
        step_fact(step, "ray_job", remote->end->ray_job);
}

bool remote_take_artifacts(Step *step, const RemoteWork *remote, GError **error)
{
    const Job *job = step->plan->job;
    g_autofree char *temporary = job_path(job, ".received");
    FOR_EACH (const TaskOutput, output, remote->end->outputs) {
        if (remote_output_is_artifact(job, output))
            continue;
        unlink(temporary);
        if (!remote_output_write(job, remote, output, temporary, error) ||
            !artifact_add_file(step, output->name, temporary, true, NULL, error))
            return false;
    }
    unlink(temporary);
    return true;
}

/* Publishing fills in what a result lacks, so this drops what is true only of the node's job. */
static void forget_nodes_job(Result *result, const Work *work)
{
    result->job = NO_NUMBER;
    result->compiled_by = NO_NUMBER;
    result_set_text(&result->time, NULL);
    result_set_text(&result->command, NULL);
    g_clear_pointer(&result->inputs, json_decref);
    if (!work->checkout)
        result_set_text(&result->workspace_commit, NULL);
}

/* A run is named here, since the node knows neither our paths nor our earlier compiles. */
static void forget_nodes_names(Result *result, const Run *run)
{
    result_set_text(&result->model, NULL);
    result_set_text(&result->variant, NULL);
    result_set_text(&result->source, NULL);
    result_set_text(&result->model_sha256, NULL);
    if (!run->compilation)
        result_set_text(&result->compiler, NULL);
}

/* A node whose workspace is this very one has published its results here itself. */
static bool is_published(Step *step, const char *name, const Json *result)
{
    if (!text_is_name(name))
        return false;
    g_autofree char *path = results_path(step->plan->ws, name);
    g_autoptr(Json) ours = json_read_file(path, NULL);
    if (!json_equal(ours, result))
        return false;
    step_fact(step, "result", path);
    return true;
}

static bool take_result(Step *step, const RemoteWork *remote, const Json *sent, GError **error)
{
    g_autoptr(Result) result = result_from_json(sent);
    forget_nodes_job(result, remote->work);
    result_set_text(&result->node, remote->node);
    const Run *run = remote->work->run;
    if (!run)
        return result_publish(step, result, error);
    forget_nodes_names(result, run);
    return run_publish(step, run, result, error);
}

bool remote_take_results(Step *step, const RemoteWork *remote, GError **error)
{
    const char *name = NULL;
    Json *result = NULL;
    json_object_foreach (remote->end->results, name, result) {
        if (!json_is_object(result))
            return fail(error, EPROTO, "the node sent a result that is none");
        if (is_published(step, name, result))
            continue;
        if (!take_result(step, remote, result, error))
            return false;
    }
    return true;
}
