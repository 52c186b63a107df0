#include "core/commands/jobs.h"

#include "core/base/text.h"
#include "core/commands/capacity.h"
#include "core/commands/follow.h"
#include "core/job/index.h"
#include "core/job/journal.h"
#include "core/job/pointers.h"
#include "core/job/status.h"
#include "core/runner/control.h"
#include "core/runner/removal.h"

#define UNFINISHED_SHOWN 20

static Job *the_job(const Args *args, GError **error)
{
    return job_find(args->ws, arg_text(args, "job"), error);
}

/* Shows one aspect of the job that `args` names. */
static bool show(const Args *args, void (*aspect)(const Job *, GString *), GString *out,
                 GError **error)
{
    g_autoptr(Job) job = the_job(args, error);
    if (!job)
        return false;
    aspect(job, out);
    return true;
}

static void append_state(const Job *job, GString *out)
{
    g_string_append_printf(out, "%s\n", job_state_names[job->state]);
}

static void append_command(const Job *job, GString *out)
{
    g_string_append_printf(out, "%s\n", job->record.command);
}

static void append_exit(const Job *job, GString *out)
{
    if (job_has_ended(job))
        g_string_append_printf(out, "%d\n", job_exit_status(job));
}

static bool show_state(const Args *args, GString *out, GError **error)
{
    return show(args, append_state, out, error);
}

static bool show_command(const Args *args, GString *out, GError **error)
{
    return show(args, append_command, out, error);
}

static bool show_exit(const Args *args, GString *out, GError **error)
{
    return show(args, append_exit, out, error);
}

static bool show_json(const Args *args, GString *out, GError **error)
{
    return show(args, job_show_json, out, error);
}

static bool show_status(const Args *args, GString *out, GError **error)
{
    return show(args, arg_flag(args, "json") ? job_show_json : job_show_status, out, error);
}

bool jobs_show_last(Workspace *ws, const char *place, GString *out)
{
    g_autoptr(Job) job = job_load(ws, pointer_follow(ws, "last", place), NULL);
    if (job)
        job_show_status(job, out);
    return job != NULL;
}

static bool show_workspace(const Args *args, GString *out, GError **error)
{
    g_autoptr(List) active = store_list_active(args->ws);
    text_pair(out, "workspace", args->ws->root);
    text_pair(out, "state_directory", args->ws->state);
    text_pairf(out, "slots", "%" G_GINT64_FORMAT, needs_slots(args->ws));
    text_pairf(out, "unfinished", "%u", active->len);
    for (guint i = 0; i < MIN(active->len, UNFINISHED_SHOWN); i++) {
        g_autoptr(Job) job = job_load(args->ws, job_id_parse(active->pdata[i]), NULL);
        if (!job || job_has_ended(job))
            continue;
        g_autofree char *activity = job_activity(job);
        g_autofree char *command = text_one_line(job->record.command, 200);
        text_pairf(out, job_state_names[job->state], JOB_ID " %s (%s)", job->id, command, activity);
    }
    return true;
}

typedef struct {
    GString *out;
    List *states;
} Listing;

static void list_entry(const JobIndexEntry *entry, void *data)
{
    Listing *listing = data;
    const char *state = job_state_names[entry->state];
    char columns[80];
    if (listing->states->len && !list_has(listing->states, state))
        return;
    g_snprintf(columns, sizeof columns, "%-6" G_GINT64_FORMAT " %-9s %.19sZ ", entry->id, state,
               entry->time);
    g_string_append(listing->out, columns);
    g_string_append(listing->out, entry->command);
    g_string_append_c(listing->out, '\n');
}

static bool show_index(const Args *args, GString *out, GError **error)
{
    g_autoptr(List) states = arg_split(args, "state");
    FOR_EACH (const char, state, states)
        if (job_state_parse(state) == JOB_STATES)
            return fail_unknown(error, "state", state, job_state_names);
    g_string_append(out, "ID     STATE     SINCE                COMMAND\n");
    job_index_each(args->ws, list_entry, &(Listing){.out = out, .states = states});
    return true;
}

static bool print_log(const Args *args, GString *out, GError **error)
{
    g_autoptr(Job) job = the_job(args, error);
    if (!job)
        return false;
    if (arg_flag(args, "follow"))
        return job_follow(job, FOLLOW_LOG, 0, error);
    return job_print_log(job, error);
}

typedef bool (*JobAction)(Job *job, const Args *args, GString *out, GError **error);

/* Goes on after a failure, and reports the first. */
static bool for_each_job(const Args *args, JobAction act, GString *out, GError **error)
{
    g_autoptr(List) names = arg_split(args, "job");
    bool ok = true;
    FOR_EACH (const char, name, names) {
        g_autoptr(Job) job = job_find(args->ws, name, ok ? error : NULL);
        if (!job || !act(job, args, out, ok ? error : NULL))
            ok = false;
    }
    return ok;
}

/* What remains of --timeout, for job_follow(), to which 0 means no limit. */
static double seconds_left(const Args *args, int64_t began)
{
    if (!arg_given(args, "timeout"))
        return 0;
    double waited = (double)(g_get_monotonic_time() - began) / G_USEC_PER_SEC;
    double left = arg_seconds(args, "timeout") - waited;
    return MAX(left, 1e-6);
}

/* Goes on after a failure, and reports the first. */
static bool load_jobs(const Args *args, GPtrArray *jobs, GError **error)
{
    g_autoptr(List) names = arg_split(args, "job");
    bool ok = true;
    FOR_EACH (const char, name, names) {
        Job *job = job_find(args->ws, name, ok ? error : NULL);
        if (job)
            g_ptr_array_add(jobs, job);
        else
            ok = false;
    }
    return ok;
}

/* All the jobs are loaded first, since an id or a label may come to mean another job meanwhile. */
static bool wait_jobs(const Args *args, GString *out, GError **error)
{
    g_autoptr(GPtrArray) jobs = g_ptr_array_new_with_free_func((GDestroyNotify)job_free);
    bool ok = load_jobs(args, jobs, error);
    int64_t began = g_get_monotonic_time();
    FOR_EACH (Job, job, jobs) {
        if (job_follow(job, 0, seconds_left(args, began), ok ? error : NULL))
            g_string_append(out, "done\n");
        else
            ok = false;
    }
    return ok;
}

static bool cancel_one(Job *job, const Args *args, GString *out, GError **error)
{
    return job_cancel(job, error);
}

static bool retry_one(Job *job, const Args *args, GString *out, GError **error)
{
    JobId id = job_retry(job, error);
    if (id)
        g_string_append_printf(out, JOB_ID "\n", id);
    return id != 0;
}

static bool remove_one(Job *job, const Args *args, GString *out, GError **error)
{
    return job_remove(job, arg_flag(args, "results"), error);
}

static bool cancel_jobs(const Args *args, GString *out, GError **error)
{
    return for_each_job(args, cancel_one, out, error);
}

static bool retry_jobs(const Args *args, GString *out, GError **error)
{
    return for_each_job(args, retry_one, out, error);
}

static bool remove_jobs(const Args *args, GString *out, GError **error)
{
    return for_each_job(args, remove_one, out, error);
}

static bool control(const Args *args, const char *line, GString *reply, GError **error)
{
    static const char *const words[] = {"cancel", "retry", "remove", NULL};
    static const JobAction actions[] = {cancel_one, retry_one, remove_one};
    for (size_t i = 0; words[i]; i++)
        if (g_ascii_strcasecmp(line, words[i]) == 0)
            return for_each_job(args, actions[i], reply, error);
    return fail_unknown(error, "request", line, words);
}

static char *in_job(const Args *args, const char *name)
{
    return store_job_path(args->ws, job_id_parse(arg_text(args, "job")), name);
}

static char *log_file(const Args *args)
{
    return in_job(args, "log");
}

static char *artifacts_link(const Args *args)
{
    g_autofree char *path = in_job(args, "artifacts");
    g_autofree char *record = in_job(args, "record");
    if (file_exists(path))
        return g_steal_pointer(&path);
    /* The directory is made only now, since few jobs are looked at while they have no artifacts. */
    if (file_exists(record) && mkdir(path, 0777) == 0)
        return g_steal_pointer(&path);
    return NULL;
}

static char *events_file(const Args *args)
{
    return journal_path(args->ws);
}

static char *last_link(const Args *args)
{
    JobId id = pointer_follow(args->ws, "last", "");
    return id ? g_strdup_printf(JOB_ID, id) : NULL;
}

static char *label_link(const Args *args)
{
    JobId id = pointer_follow(args->ws, "labels", arg_text(args, "label"));
    return id ? g_strdup_printf("../" JOB_ID, id) : NULL;
}

static List *list_labels(const Args *args)
{
    return pointers_list(args->ws, "labels");
}

static List *list_jobs(const Args *args)
{
    g_autofree char *path = path_join(args->ws->state, "jobs");
    return directory_list(path, "");
}

static bool has_job(const Args *args, const char *name)
{
    g_autofree char *path = store_job_path(args->ws, job_id_parse(name), "record");
    return file_exists(path);
}

static int64_t job_time(const Args *args)
{
    g_autofree char *path = in_job(args, "record");
    return file_time(path);
}

static const Option one_job[] = {
    {"job", OPTION_TEXT, POSITIONAL, "JOB", "an id, a label or `last`", .fallback = "last"}, {0}};
static const Option some_jobs[] = {
    {"job", OPTION_TEXT, POSITIONAL | REQUIRED | REPEATED, "JOB", "an id, a label or `last`"}, {0}};
static const Option by_state[] = {
    {"state", OPTION_TEXT, REPEATED, "STATE[,STATE]", "only jobs in these states"}, {0}};
static const Option with_results[] = {{"results", OPTION_FLAG, .help = "remove their results too"},
                                      {0}};
static const Option json_option[] = {{"json", OPTION_FLAG, .help = "print job.json instead"}, {0}};
static const Option log_options[] = {
    {"follow", OPTION_FLAG, .help = "go on until it ends, and exit as it does", .letter = 'f'},
    {0}};
static const Option wait_options[] = {{"timeout", OPTION_DURATION, .value = "90s|10m|6h",
                                       .help = "then exit 124, and leave the jobs alone"},
                                      {0}};
static const Option prune_options[] = {{"older-than", OPTION_DURATION, .value = "12h|30d",
                                        .help = "only jobs that ended this long ago"},
                                       {0}};
static const Option new_value[] = {
    {"value", OPTION_TEXT, POSITIONAL, "VALUE", "the new setting, or `default`"}, {0}};
static const Option suite_options[] = {
    {"file", OPTION_INPUT, POSITIONAL | REQUIRED, "FILE",
     "a command on each line; paths start beside it, then at the root"},
    {0}};

static const Operation operations[] = {
    {"suite",
     "Run each command line of a file as a child job",
     NULL,
     0,
     {suite_options},
     plan_suite},
    {"status", "Show the workspace and its unfinished jobs", "status", .answer = show_workspace},
    {"jobs list",
     "List the jobs, oldest first",
     "jobs/index",
     OP_DEFAULT | OP_SLOW | OP_LIVE,
     {by_state},
     .answer = show_index},
    {"jobs status",
     "Show a job's stage, what it waits for, or why it failed",
     "jobs/{job}/status",
     0,
     {one_job, json_option},
     .answer = show_status},
    {"jobs log",
     "Print a job's log",
     NULL,
     OP_TERMINAL,
     {one_job, log_options},
     .answer = print_log},
    {"jobs wait",
     "Wait for jobs, and exit as the first that is not done",
     NULL,
     OP_TERMINAL,
     {some_jobs, wait_options},
     .answer = wait_jobs},
    {"jobs cancel",
     "End jobs, with all their processes and children",
     NULL,
     OP_ACTS,
     {some_jobs},
     .answer = cancel_jobs},
    {"jobs retry",
     "Submit jobs again, and print the new ids",
     NULL,
     OP_ACTS | OP_GIVES_IDS,
     {some_jobs},
     .answer = retry_jobs},
    {"jobs remove",
     "Remove jobs that have ended, with their artifacts",
     NULL,
     OP_ACTS,
     {some_jobs, with_results},
     .answer = remove_jobs},
    {"jobs prune",
     "Remove ended jobs by age and state",
     NULL,
     OP_MAKES_ROOM,
     {prune_options, by_state, with_results},
     plan_prune},
    {"jobs slots",
     "Show or set how many compiles run at once",
     NULL,
     OP_ACTS,
     {new_value},
     .answer = capacity_answer_slots},
    {"jobs memory",
     "Show or set the memory that they may take together",
     NULL,
     OP_ACTS,
     {new_value},
     .answer = capacity_answer_memory},
    {0},
};

static const View views[] = {
    {"events", "A line for each change of a job: TIME JOB STATE COMMAND", .file = events_file},
    {"jobs", "Every job, from the tree or the command line"},
    {"jobs/slots", "How many compiles run at once; `default` is one for each core",
     capacity_show_slots, .store = capacity_store_slots},
    {"jobs/memory", "The memory that they may take together, such as 16G, or `default`",
     capacity_show_memory, .store = capacity_store_memory},
    {"jobs/last", "The newest top-level job", .link = last_link},
    {"jobs/by-label", "Jobs by their --label"},
    {"jobs/by-label/{label}", "The newest job with that label", .link = label_link},
    {"jobs/{job}", "A job"},
    {"jobs/{job}/state", "queued, running, done, failed, cancelled or lost", show_state,
     .flags = VIEW_LIVE},
    {"jobs/{job}/cmd", "Its command line", show_command},
    {"jobs/{job}/log", "What it has printed", .file = log_file},
    {"jobs/{job}/exit", "Its exit status; empty until it has ended", show_exit, .flags = VIEW_LIVE},
    {"jobs/{job}/job.json", "Its commands, tools, and the hashes of its inputs and outputs",
     show_json, .flags = VIEW_LIVE},
    {"jobs/{job}/ctl", "Takes cancel, retry or remove", .control = control},
    {"jobs/{job}/artifacts", "Its outputs, as it left them", .link = artifacts_link},
    {"jobs/{job}/wait", "Not listed. Blocks until the job ends, then gives `done` or fails",
     .flags = VIEW_WAITS},
    {0},
};

static const Collection collections[] = {
    {"job", list_jobs, has_job, job_time},
    {"label", list_labels},
    {0},
};

const Subject jobs_subject = {.operations = operations, .views = views, .collections = collections};
