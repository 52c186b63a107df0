/* A line of the log or the record that does not fit on a full disk is dropped: the job's outputs
 * and its end will not fit either, and those fail it. */
#include "core/plan/step.h"

#include "core/job/status.h"
#include "core/plan/self.h"

#include <signal.h>

bool step_begin(Step *step, GError **error)
{
    return self_hold(step->needs, error) && self_begin(error);
}

void step_despite_stop(Step *step, StepFunc last)
{
    StopReason reason = self_stop_reason();
    self_clear_stop();
    last(step, NULL);
    if (reason)
        (void)raise(reason == STOP_TIMEOUT ? SIGALRM : SIGTERM);
}

void step_set_timeout(double seconds)
{
    self_set_timeout(seconds);
}

bool step_timed_out(void)
{
    return self_stop_reason() == STOP_TIMEOUT;
}

void step_set_waiting(const char *what)
{
    if (what)
        self_wait_begins(what);
    else
        self_wait_ends();
}

static bool wait_for_lock(int fd, short type, off_t byte, const char *what, GError **error)
{
    while (step_check_stop(error)) {
        if (fd_lock(fd, type, byte, 1, true))
            return true;
        if (errno != EINTR)
            return fail_errno(error, "cannot wait %s", what);
    }
    return false;
}

bool step_lock(int fd, short type, off_t byte, const char *what, GError **error)
{
    if (fd_lock(fd, type, byte, 1, false))
        return true;
    self_wait_begins(what);
    bool is_locked = wait_for_lock(fd, type, byte, what, error);
    self_wait_ends();
    return is_locked;
}

bool step_log_text(const Step *step, const char *text, size_t size, GError **error)
{
    return self_log(text, size, error);
}

void step_log(const Step *step, const char *format, ...)
{
    g_autoptr(GString) line = g_string_new(NULL);
    va_list arguments;
    va_start(arguments, format);
    g_string_vprintf(line, format, arguments);
    va_end(arguments);
    g_string_append_c(line, '\n');
    self_log(line->str, line->len, NULL);
}

void step_set_stage(Step *step, const char *stage)
{
    if (!streq(step->plan->job->record.stage, stage))
        job_update(step->plan->job, &(JobChange){.stage = stage}, NULL);
    self_announce();
}

void step_progress(const Step *step, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    job_set_progress(step->plan->job, "progress", text);
    self_announce();
}

static void update(const Step *step, const JobChange *change)
{
    job_update(step->plan->job, change, NULL);
}

void step_fact(const Step *step, const char *key, const char *value)
{
    update(step, &(JobChange){.fact = {.name = key, .text = value}});
}

void step_record_input(const Step *step, const char *path, const char *sha256)
{
    update(step, &(JobChange){.input = {.name = path, .text = sha256}});
}

void step_record_tool(const Step *step, const char *name, Json *description)
{
    update(step, &(JobChange){.tool = {.name = name, .value = description}});
    json_decref(description);
}

void step_record_command(const Step *step, Words argv)
{
    update(step, &(JobChange){.command = argv});
}

void step_record_result(const Step *step, const char *file_name)
{
    update(step, &(JobChange){.result = file_name});
}

void step_record_cache(const Step *step, bool hit, const char *why_missed)
{
    CacheStep look = {.step = step->stage, .hit = hit, .why = why_missed};
    update(step, &(JobChange){.cache_step = &look});
}

void step_record_extension(const Step *step, const char *key, Json *more)
{
    update(step, &(JobChange){.extension = {.name = key, .value = more}});
    json_decref(more);
}

/* A relocated command has the same words as the planned one, in the same order. */
const char *step_current_path(const Step *step, const char *planned)
{
    if (!step->relocation)
        return planned;
    for (guint i = 0; step->relocation->planned[i]; i++)
        if (streq(step->relocation->planned[i], planned))
            return step->argv->pdata[i];
    return planned;
}
