#include "recipes/ray/errand.h"

#include "core/base/text.h"
#include "core/store/objects.h"
#include "core/store/product.h"
#include "recipes/ray/dispatch.h"
#include "recipes/ray/inbox.h"
#include "recipes/ray/tools.h"
#include "recipes/results/index.h"
#include "recipes/results/publish.h"
#include "recipes/run/publish.h"

#include <stdio.h>

#define MAILBOX_NAP_MS 50
#define NAPS_PER_LOOK_AT_PARENT 20

typedef struct {
    Supplier supplier;
    const Work *work;
    Task *task;
    Json *outcome;
    GString *transcript; /* what the tools printed, without merlinfs's own lines */
    char *node;
    char *received;  /* the directory, once there may be one */
    GError *trouble; /* ours, while hearing */
} Errand;

static void errand_free(void *data)
{
    Errand *errand = data;
    g_clear_pointer(&errand->task, task_free);
    json_decref(errand->outcome);
    g_string_free(errand->transcript, TRUE);
    if (errand->received)
        file_remove_tree(errand->received, NULL);
    g_free(errand->received);
    g_free(errand->node);
    g_clear_error(&errand->trouble);
    g_free(errand);
}

static Errand *errand_of(const Step *step)
{
    return (Errand *)step->plan->supplier;
}

static void take_log(Step *step, Errand *errand, const char *text)
{
    if (!errand->trouble)
        step_log_text(step, text, strlen(text), &errand->trouble);
    for (const char *line = text, *next; *line; line = next) {
        next = strchrnul(line, '\n');
        next += *next != '\0';
        if (!g_str_has_prefix(line, "+ ") && !g_str_has_prefix(line, "# ") &&
            errand->transcript->len < TRANSCRIPT_LIMIT)
            g_string_append_len(errand->transcript, line, next - line);
    }
}

static void begin(Step *step, Errand *errand, const char *node)
{
    g_free(errand->node);
    errand->node = text_one_line(node, 100);
    step_set_waiting(NULL);
    if (!errand->trouble && step_begin_work(step, NULL, &errand->trouble))
        step_log(step, "# on the Ray node %s", errand->node);
    step_fact(step, "node", errand->node);
}

static void hear(Step *step, Task *task, Json *event)
{
    Errand *errand = errand_of(step);
    const char *activity = json_get_text(event, "activity");
    if (json_get_text(event, "begin"))
        begin(step, errand, json_get_text(event, "begin"));
    else if (json_get_text(event, "log"))
        take_log(step, errand, json_get_text(event, "log"));
    else if (activity && g_str_has_prefix(activity, "waiting "))
        step_set_waiting(activity + strlen("waiting "));
    else if (activity)
        step_progress(step, "%s", activity);
    else if (!errand->outcome)
        errand->outcome = json_incref(json_object_get(event, "end"));
}

static bool fail_orphaned(GError **error)
{
    return fail(error, STEP_LOST, "the parent that was following it on Ray has died; retry that");
}

/* NULL at the end of what has been written whole. */
static Json *read_event(FILE *mailbox)
{
    g_autofree char *line = NULL;
    size_t size = 0;
    off_t start = ftello(mailbox);
    ssize_t length = getline(&line, &size, mailbox);
    if (length > 0 && line[length - 1] == '\n')
        return json_loadb(line, (size_t)length, 0, NULL);
    (void)fseeko(mailbox, start, SEEK_SET);
    return NULL;
}

static bool check_sender(const Job *job, GError **error)
{
    g_autoptr(Job) parent = job_load(job->ws, json_get_int(job->record, "parent"), NULL);
    g_autofree char *path = job_path(job, MAILBOX);
    if (!parent || job_has_ended(parent))
        return fail_orphaned(error);
    return file_exists(path) ||
           fail(error, STEP_LOST,
                "its news from Ray could not be stored, as on a full disk; retry it");
}

static bool read_mailbox(Step *step, FILE *mailbox, GError **error)
{
    const Errand *errand = errand_of(step);
    for (int naps = 0; !errand->outcome;) {
        g_autoptr(Json) event = read_event(mailbox);
        if (event)
            hear(step, errand->task, event);
        else if (!((++naps % NAPS_PER_LOOK_AT_PARENT || check_sender(step->plan->job, error)) &&
                   step_poll(NULL, 0, MAILBOX_NAP_MS, error)))
            return false;
    }
    return true;
}

/* If its parent has sent this very task. A mailbox serves one try. */
static FILE *open_mailbox(const Job *job, const Task *task)
{
    g_autofree char *path = job_path(job, MAILBOX);
    FILE *mailbox = json_get_int(job->record, "attempt") ? NULL : fopen(path, "re");
    g_autoptr(Json) first = mailbox ? read_event(mailbox) : NULL;
    if (mailbox && !streq(json_get_text(first, "task"), task->digest.hex))
        (void)fclose(g_steal_pointer(&mailbox));
    return mailbox;
}

static bool get_outcome(Step *step, GError **error)
{
    Errand *errand = errand_of(step);
    const Job *job = step->plan->job;
    if (json_is_true(json_object_get(job->record, "held")) && !json_get_int(job->record, "attempt"))
        return fail_orphaned(error);
    step_set_timeout(0); /* the node keeps the time, since it knows when the job is waiting */
    if (!(errand->task = task_new(step, step->plan, errand->work, error)))
        return false;
    errand->task->job = job->id;
    errand->received = job_path(job, RECEIVED);
    FILE *mailbox = open_mailbox(job, errand->task);
    g_autofree char *path = job_path(job, MAILBOX);
    g_autoptr(GPtrArray) alone = g_ptr_array_new();
    g_ptr_array_add(alone, errand->task);
    bool ok =
        mailbox ? read_mailbox(step, mailbox, error) : dispatch_tasks(step, alone, hear, error);
    if (mailbox)
        (void)fclose(mailbox);
    unlink(path);
    step_set_waiting(NULL);
    return ok && (!errand->trouble || fail_with(error, &errand->trouble)) &&
           (errand->outcome || fail(error, ECANCELED, "the job is no longer listed as active"));
}

static const char *input_with(const Task *task, const char *hash)
{
    for (guint i = 0; i < task->files->len; i++)
        if (streq(g_array_index(task->files, Member, i).hash.hex, hash))
            return g_array_index(task->files, Member, i).path;
    return NULL;
}

static bool is_artifact(const Job *job, const char *name, const Json *file)
{
    return json_equal(json_object_get(json_object_get(job->record, "outputs"), name),
                      json_object_get(file, "hash"));
}

static bool write_file(const Step *step, const char *name, const Json *file, const char *to,
                       GError **error)
{
    const char *hash = json_get_text(file, "hash"), *data = json_get_text(file, "data");
    g_autofree char *kept =
        is_artifact(step->plan->job, name, file) ? artifact_path(step->plan->job, name) : NULL;
    if (data) {
        gsize size = 0;
        g_autofree guchar *bytes = g_base64_decode(data, &size);
        return file_create(to, bytes, size, 0600, error);
    }
    g_autofree char *received = path_join(errand_of(step)->received, hash);
    const char *here = kept ? kept : input_with(errand_of(step)->task, hash);
    if (!here && !file_exists(received))
        return fail(error, ENOENT, "its node no longer has it; retry the job");
    return file_copy(here ? here : received, to, 0600, error);
}

/* To a path that is free. */
static bool receive(const Step *step, const char *name, const Json *file, const char *to,
                    GError **error)
{
    g_autofree char *plain = g_canonicalize_filename(name, "/");
    const char *wanted = json_get_text(file, "hash");
    Hash hash;
    if (!*name || !streq(plain + 1, name) || !wanted || !hash_is_valid(wanted))
        return fail(error, EPROTO, "the node sent a file with a bad name or hash");
    if (directory_make_parent(to, error) && write_file(step, name, file, to, error) &&
        hash_file(to, &hash, error) &&
        (streq(hash.hex, wanted) ||
         fail(error, EIO, "it does not have the hash that its node gave")))
        return true;
    unlink(to);
    g_prefix_error(error, "%s did not come back from Ray: ", name);
    return false;
}

static bool take_artifacts(Step *step, GError **error)
{
    g_autofree char *temporary = job_path(step->plan->job, ".received");
    const char *name = NULL;
    Json *file = NULL;
    json_object_foreach (json_object_get(errand_of(step)->outcome, "files"), name, file) {
        unlink(temporary);
        if (!is_artifact(step->plan->job, name, file) &&
            !(receive(step, name, file, temporary, error) &&
              artifact_add_file(step, name, temporary, true, NULL, error)))
            return false;
    }
    unlink(temporary);
    return true;
}

/* Its names are made here, since the node knows neither our paths nor our compiles. */
static bool publish_run(Step *step, const Run *run, Result *result, GError **error)
{
    result_set_text(&result->model, NULL);
    result_set_text(&result->variant, NULL);
    result_set_text(&result->source, NULL);
    result_set_text(&result->model_sha256, NULL);
    if (!run->compilation)
        result_set_text(&result->compiler, NULL);
    return run_publish(step, run, result, error);
}

/* A node whose workspace is this very one has published its results here itself. */
static bool is_published(Step *step, const char *name, const Json *result)
{
    g_autofree char *path = results_path(step->plan->ws, name);
    g_autoptr(Json) ours = text_is_name(name) ? json_read_file(path, NULL) : NULL;
    if (!json_equal(ours, result))
        return false;
    step_fact(step, "result", path);
    return true;
}

static bool take_results(Step *step, GError **error)
{
    const Errand *errand = errand_of(step);
    const char *name = NULL;
    Json *result = NULL;
    json_object_foreach (json_object_get(errand->outcome, "results"), name, result) {
        if (!json_is_object(result))
            return fail(error, EPROTO, "the node sent a result that is none");
        if (is_published(step, name, result))
            continue;
        FOR_EACH_WORD (key, WORDS("job", "time", "command", "inputs", "compiled_by",
                                  errand->work->checkout ? NULL : "workspace_commit"))
            json_object_del(result, key);
        json_set_text(result, "node", errand->node);
        const Run *run = errand->work->run;
        g_autoptr(Result) ours = result_from_json(result);
        if (!(run ? publish_run(step, run, ours, error) : result_publish(step, ours, error)))
            return false;
    }
    return true;
}

static void take_record(const Step *step)
{
    const Errand *errand = errand_of(step);
    g_autoptr(Json) inputs = json_object();
    for (guint i = 0; i < errand->task->files->len; i++) {
        const Member *file = &g_array_index(errand->task->files, Member, i);
        if (file->name)
            json_set_text(inputs, file->path, file->hash.hex);
    }
    job_note(step->plan->job,
             json_pack("{sO sO* sO* s{sO*}}", "+inputs", inputs, "+commands",
                       json_object_get(errand->outcome, "commands"), "+tools",
                       json_object_get(errand->outcome, "tools"), "+facts", "ray_job",
                       json_object_get(errand->outcome, "ray_job")),
             NULL);
}

/* A failure keeps its artifacts and results too. */
static bool run_errand(Step *step, bool takes_all, GError **error)
{
    const Errand *errand = errand_of(step);
    if (!get_outcome(step, error) || !step_begin_work(step, NULL, error))
        return false;
    int status = (int)json_get_int(errand->outcome, "exit");
    const char *why = json_get_text(errand->outcome, "error");
    take_record(step);
    bool taken = !(takes_all || status) || (take_artifacts(step, status ? NULL : error) &&
                                            take_results(step, status ? NULL : error));
    why = why ? why : "it failed on its node";
    if (status == EXIT_LOST)
        return fail(error, STEP_LOST, "%s", why);
    return status ? fail_status(error, status, "%s", why) : taken;
}

static bool resume_supply(Step *step, GError **error)
{
    step->plan->supplier = step->data;
    return true;
}

/* Two installs of one importer may differ in Python, numpy and the like. The import's key covers
 * those, so it is then done here too, and check_source() finds whether they matter. */
static void import_here_unless_alike(Step *step)
{
    Errand *errand = errand_of(step);
    const char *theirs = json_get_text(errand->outcome, "import_key");
    if (!streq(step->stage, "import") || streq(theirs, errand->task->reading->import_key.hex))
        return;
    step_log(step, "# the node has another install of the importer, so its MLIR is checked here");
    plan_call(step->plan, "import", resume_supply, errand)->flags = STEP_PREPARES;
    step->plan->supplier = NULL;
}

/* The dispatches of a model that was in the cache are too small to send. */
static bool await(Step *step, GError **error)
{
    bool has_outcome = errand_of(step)->outcome != NULL;
    if (!has_outcome && step->flags & STEP_PARALLEL) {
        step->plan->supplier = NULL;
        return true;
    }
    if (!has_outcome && !run_errand(step, false, error))
        return false;
    import_here_unless_alike(step);
    return true;
}

/* The key is made from the copy that this job has staged, so the node must have had the same. */
static bool check_source(const Step *step, GError **error)
{
    const Errand *errand = errand_of(step);
    const Compilation *compilation = errand->work->compilation;
    const char *name = compilation->staged;
    const Job *job = step->plan->job;
    const Json *theirs = json_object_get(json_object_get(errand->outcome, "files"), name);
    if (!json_object_get(json_object_get(job->record, "outputs"), name) ||
        is_artifact(job, name, theirs))
        return true;
    if (compilation->importer)
        return fail(error, ESTALE,
                    "the node imported %s differently; unless that has just changed, give the node "
                    "the Python packages that you have",
                    compilation->model.source);
    return fail(error, ESTALE, "%s changed while it was sent; retry it", compilation->model.source);
}

/* A product's key is made when its step comes, which may be long after the task was. */
static void cache_only_if_certain(Step *step)
{
    const Errand *errand = errand_of(step);
    const Args *args = step->plan->args;
    const Reading *sent = errand->task->reading;
    if (arg_flag(args, "no-cache"))
        return;
    const char *doubt = json_get_text(errand->outcome, "doubt");
    if (doubt && !sent->inputs->doubt)
        step_log(step, "# not cached: on its node, %s", doubt);
    else if (reading_still_holds(sent, step->plan->ws, errand->work->compilation))
        return;
    arg_set((Args *)args, "no-cache", "true");
}

static bool deliver(Step *step, const Product *product, GString *transcript, GError **error)
{
    const Errand *errand = errand_of(step);
    bool any = false;
    const char *name = NULL;
    Json *file = NULL;
    if (!check_source(step, error))
        return false;
    cache_only_if_certain(step);
    json_object_foreach (json_object_get(errand->outcome, "files"), name, file) {
        FOR_EACH_WORD (output, product->outputs) {
            g_autofree char *to =
                path_below(name, output) ? path_join(product->directory, name) : NULL;
            if (to && !(any = receive(step, name, file, to, error)))
                return false;
        }
    }
    if (g_strv_contains(product->outputs, errand->work->compilation->result))
        g_string_append(transcript, errand->transcript->str);
    return any || fail(error, EPROTO, "the node sent no %s", product->outputs[0]);
}

void errand_supply(Plan *plan, Work *work)
{
    Errand errand = {{await, deliver}, work, .transcript = g_string_new(NULL)};
    plan->supplier = plan_own(plan, g_memdup2(&errand, sizeof errand), errand_free);
}

const Work *errand_work(const Plan *plan)
{
    return plan->supplier ? ((const Errand *)plan->supplier)->work : NULL;
}

static List *without_paths(Words words)
{
    List *kept = list_new();
    FOR_EACH_WORD (word, words)
        if (g_str_has_prefix(word, "--") && !strchr(word, '/'))
            list_add(kept, word);
    return kept;
}

/* A backend may add flags, and a node compiles for its own CPU what it runs itself. */
static bool compiled_as_here(const Errand *errand)
{
    const Json *commands = json_object_get(errand->outcome, "commands");
    g_autoptr(List) ours = without_paths(list_words(errand->work->compilation->flags));
    Hash cpu = tools_cpu_identity();
    if (errand->task->reading->for_this_cpu &&
        !streq(json_get_text(errand->outcome, "cpu"), cpu.hex))
        return false;
    for (size_t i = 0; i < json_array_size(commands); i++) {
        g_autoptr(List) command = json_to_list(json_array_get(commands, i));
        g_autoptr(List) theirs = without_paths(list_words(command));
        if (g_strv_equal(list_words(ours), list_words(theirs)))
            return true;
    }
    return false;
}

static bool run_whole(Step *step, GError **error)
{
    Plan *plan = step->plan;
    if (!run_errand(step, true, error))
        return false;
    if (errand_of(step)->work->compilation && !compiled_as_here(errand_of(step)))
        g_ptr_array_set_size(plan->steps, (int)plan->next_place);
    return true;
}

void errand_add_step(Plan *plan, Work *work)
{
    errand_supply(plan, work);
    plan_call(plan, "ray", run_whole, NULL)->flags = STEP_PREPARES;
}
