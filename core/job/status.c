#include "core/job/status.h"

#include "core/base/text.h"

#define PROGRESS_BYTES 1024
#define PROGRESS_CHARACTERS (PROGRESS_BYTES / 4 - 16) /* of up to 4 bytes each, beside the key */
#define MOST_MISSES_SHOWN 3

/* The file is rewritten in place at a fixed size, so it costs one write however often it changes.
 */
void job_set_progress(const Job *job, const char *key, const char *text)
{
    g_autofree char *path = job_path(job, "progress");
    if (!text) {
        unlink(path);
        return;
    }
    char block[PROGRESS_BYTES] = {0};
    g_autofree char *line = text_one_line(text, PROGRESS_CHARACTERS);
    g_snprintf(block, sizeof block, "%s %s", key, line);
    g_auto(Fd) fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    fd_write(fd, block, sizeof block);
}

static char *describe_unfinished_dependency(const Job *job)
{
    for (size_t i = 0; i < job->record.after.count; i++) {
        g_autoptr(Job) other = job_load(job->ws, job->record.after.ids[i], NULL);
        if (other && !job_has_ended(other))
            return g_strdup_printf("waiting for job " JOB_ID ", which is %s", other->id,
                                   job_state_names[other->state]);
    }
    return NULL;
}

/* A line that begins with `waiting` or `progress`, or NULL. */
static char *read_progress(const Job *job)
{
    if (job_has_ended(job))
        return NULL;
    g_autofree char *path = job_path(job, "progress");
    g_autofree char *line = file_read_value(path);
    if (line && *line)
        return g_steal_pointer(&line);
    if (job->state != JOB_QUEUED)
        return NULL;
    char *dependency = describe_unfinished_dependency(job);
    if (dependency)
        return dependency;
    if (job_supervisor(job))
        return g_strdup("waiting for its inputs and tools to be read");
    return g_strdup("waiting for its turn, behind earlier jobs");
}

char *job_activity(const Job *job)
{
    g_autofree char *progress = read_progress(job);
    const char *stage = job->record.stage ? job->record.stage : "starting";
    if (!progress)
        return g_strdup(stage);
    if (g_str_has_prefix(progress, "progress "))
        return g_strdup_printf("%s: %s", stage, progress + strlen("progress "));
    return g_steal_pointer(&progress);
}

char *job_failure(const Job *job)
{
    if (job->record.error)
        return g_strdup(job->record.error);
    if (job->state == JOB_LOST)
        return g_strdup("its supervisor died, or the machine restarted; retry it");
    return g_strdup(job_state_names[job->state]);
}

const char *job_title(const Job *job)
{
    return job->record.title ? job->record.title : job->record.command;
}

/* Gives -1 if the job has not started, or has no recorded end. */
static double elapsed_seconds(const Job *job)
{
    int64_t started = text_parse_time(job->record.started);
    int64_t until =
        job->state == JOB_RUNNING ? g_get_real_time() : text_parse_time(job->record.ended);
    if (!started || !until)
        return -1;
    return (double)(until - started) / G_USEC_PER_SEC;
}

static char *child_detail(const Job *child)
{
    if (child->state == JOB_DONE)
        return g_strdup(record_fact(&child->record, "summary"));
    return job_has_ended(child) ? job_failure(child) : job_activity(child);
}

static void add_child_row(List *rows, const Job *child)
{
    g_autofree char *detail = child_detail(child);
    g_autofree char *short_detail = text_one_line(detail ? detail : "", 200);
    g_autofree char *title = text_one_line(job_title(child), 100);
    const char *cache = record_cache_outcome(&child->record);
    double elapsed = elapsed_seconds(child);
    list_addf(rows, JOB_ID "\t%s\t%.1f\t%s\t%s\t%s", child->id, job_state_names[child->state],
              MAX(0, elapsed), cache ? cache : "-", title, short_detail);
}

void job_show_children(const Job *job, GString *out)
{
    g_autoptr(List) rows = list_of(WORDS("JOB\tSTATE\tELAPSED_S\tCACHE\tVARIANT\tDETAIL"));
    for (size_t i = 0; i < job->record.children.count; i++) {
        g_autoptr(Job) child = job_load(job->ws, job->record.children.ids[i], NULL);
        if (child)
            add_child_row(rows, child);
    }
    if (rows->len > 1)
        text_table(out, rows);
}

static void show_unless_zero(GString *out, const char *key, int64_t number)
{
    if (number)
        text_pairf(out, key, "%" G_GINT64_FORMAT, number);
}

static void show_silence(const Job *job, GString *out)
{
    g_autofree char *log = job_path(job, "log");
    int64_t written = file_time(log);
    if (!written)
        return;
    int64_t silent_us = g_get_real_time() - written;
    text_pairf(out, "since_output_s", "%.0f", (double)MAX(0, silent_us) / G_USEC_PER_SEC);
}

static void show_times(const Job *job, GString *out)
{
    text_pair(out, "submitted", job->record.submitted);
    text_pair(out, "started", job->record.started);
    text_pair(out, "ended", job->record.ended);
    double elapsed = elapsed_seconds(job);
    if (elapsed >= 0)
        text_pairf(out, "elapsed_s", "%.1f", elapsed);
    if (job->state == JOB_RUNNING)
        show_silence(job, out);
}

static void show_facts(const Job *job, GString *out)
{
    g_autoptr(List) keys = record_fact_keys(&job->record);
    FOR_EACH (const char, key, keys)
        text_pair(out, key, record_fact(&job->record, key));
}

static void show_cache(const Job *job, GString *out)
{
    text_pair(out, "cache", record_cache_outcome(&job->record));
    g_autoptr(GArray) steps = record_cache_steps(&job->record);
    int shown = 0;
    for (guint i = 0; i < steps->len && shown < MOST_MISSES_SHOWN; i++) {
        const CacheStep *step = &g_array_index(steps, CacheStep, i);
        if (!step->why)
            continue;
        text_pairf(out, "cache_miss", "%s: %s", step->step, step->why);
        shown++;
    }
}

static void show_end(const Job *job, GString *out)
{
    text_pairf(out, "exit", "%d", job_exit_status(job));
    if (job->state != JOB_FAILED && job->state != JOB_LOST)
        return;
    g_autofree char *failure = job_failure(job);
    text_pair(out, "error", failure);
}

void job_show_status(const Job *job, GString *out)
{
    const JobRecord *record = &job->record;
    text_pairf(out, "job", JOB_ID, job->id);
    text_pair(out, "state", job_state_names[job->state]);
    text_pair(out, "command", record->command);
    show_unless_zero(out, "parent", record->parent);
    show_unless_zero(out, "retry_of", record->retry_of);
    show_unless_zero(out, "attempt", record->attempt > 1 ? record->attempt : 0);
    if (job->state != JOB_QUEUED && job->state != JOB_DONE)
        text_pair(out, "stage", record->stage);
    g_autofree char *progress = read_progress(job);
    if (progress)
        g_string_append_printf(out, "%s\n", progress);
    text_pair(out, "warning", record->warning);
    show_times(job, out);
    show_facts(job, out);
    show_cache(job, out);
    if (job_has_ended(job))
        show_end(job, out);
    if (record->children.count) {
        g_string_append_c(out, '\n');
        job_show_children(job, out);
    }
}

void job_show_json(const Job *job, GString *out)
{
    record_show(&job->record, job->id, job->state, job_exit_status(job), out);
}
