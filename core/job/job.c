#include "core/job/job.h"

#include "core/job/counter.h"
#include "core/job/journal.h"
#include "core/job/pointers.h"

#define RECORD_LIMIT (64 << 20)

/* The locks are ranges of the record's file. The kernel does not say which process holds a lock of
 * this kind (F_OFD_SETLK), so a supervisor makes the length of its own its process id. That is
 * published and withdrawn in the same instant as the lock, and so is never stale. */
#define ALIVE_BYTE 0
#define OWNER_START 1
#define NO_SUPERVISOR_LENGTH 1

static const bool may_move[JOB_STATES][JOB_STATES] = {
    [JOB_QUEUED] = {[JOB_RUNNING] = true, [JOB_FAILED] = true, [JOB_CANCELLED] = true},
    [JOB_RUNNING] =
        {[JOB_DONE] = true, [JOB_FAILED] = true, [JOB_CANCELLED] = true, [JOB_LOST] = true},
    [JOB_DONE] = {[JOB_LOST] = true}, /* when a power cut took its outputs */
};

/* Fails unless the file is a whole record, and that of `job` if that has been loaded before. */
static bool read_record(const Job *job, const char *path, JobRecord *record, GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(GString) text = file_read(path, RECORD_LIMIT, error ? &cause : NULL);
    if (cause && cause->code != ENOENT)
        return fail_with(error, &cause);
    bool is_whole = record_parse(record, text);
    if (job->record.submitted && !streq(job->record.submitted, record->submitted))
        return fail(error, ENOENT, "job " JOB_ID " " JOB_IS_GONE, job->id);
    if (!is_whole)
        return fail(error, ENOENT, "there is no job " JOB_ID "; `merlinfs jobs list` shows them",
                    job->id);
    return true;
}

static bool load_record(Job *job, const char *path, GError **error)
{
    g_auto(JobRecord) record = {0};
    if (!read_record(job, path, &record, error))
        return false;
    record_clear(&job->record);
    job->record = record;
    job->state = record.state;
    record = (JobRecord){0};
    return true;
}

bool job_reload(Job *job, GError **error)
{
    g_autofree char *path = job_path(job, "record");
    if (!load_record(job, path, error))
        return false;
    if (job->state != JOB_RUNNING)
        return true;
    g_auto(Fd) probe = file_open_to_read(path);
    if (probe < 0 || fd_is_locked(probe, ALIVE_BYTE, 1))
        return true;
    /* It may have ended properly since the first look. */
    if (!load_record(job, path, error))
        return false;
    if (job->state == JOB_RUNNING)
        job->state = JOB_LOST;
    return true;
}

Job *job_load(Workspace *ws, JobId id, GError **error)
{
    g_autoptr(Job) job = g_new(Job, 1);
    *job = (Job){.ws = ws, .id = id, .fd = -1};
    return job_reload(job, error) ? g_steal_pointer(&job) : NULL;
}

Job *job_adopt(Workspace *ws, int fd)
{
    g_autoptr(Job) job = g_new(Job, 1);
    *job = (Job){.ws = ws, .fd = fd};
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
    return load_record(job, path, NULL) ? g_steal_pointer(&job) : NULL;
}

Job *job_find(Workspace *ws, const char *name, GError **error)
{
    JobId id = job_id_parse(name);
    if (!id && streq(name, "last"))
        id = pointer_follow(ws, "last", "");
    else if (!id)
        id = pointer_follow(ws, "labels", name);
    if (id)
        return job_load(ws, id, error);
    fail(error, ENOENT,
         "there is no job '%.100s'; give an id, a label or `last`, as `merlinfs jobs list` shows "
         "them",
         name);
    return NULL;
}

void job_free(Job *job)
{
    fd_close(&job->fd);
    record_clear(&job->record);
    g_free(job);
}

bool job_has_ended(const Job *job)
{
    return job->state >= JOB_DONE;
}

bool job_is_unfinished(const Workspace *ws, JobId id)
{
    if (!store_is_active(ws, id))
        return false;
    g_autoptr(Job) job = job_load((Workspace *)ws, id, NULL);
    return job && !job_has_ended(job);
}

bool job_was_cancelled(Job *job)
{
    return job_reload(job, NULL) && job->record.cancel;
}

int job_exit_status(const Job *job)
{
    return job->state == JOB_LOST ? EXIT_LOST : job->record.exit;
}

char *job_path(const Job *job, const char *name)
{
    return store_job_path(job->ws, job->id, name);
}

/* The path tells a job from its copy in a copied workspace, and the nonce from one that had its id
 * in an earlier state directory. Jobs of release 0.1.0 have no nonce. */
char *job_tag(const Job *job)
{
    g_autofree char *path = job_path(job, NULL);
    return g_strjoin("#", path, job->record.nonce, NULL);
}

static bool open_for_writing(Job *job, GError **error)
{
    if (job->fd >= 0)
        return true;
    g_autofree char *path = job_path(job, "record");
    g_auto(Fd) fd = open(path, O_RDWR | O_APPEND | O_CLOEXEC);
    if (fd < 0)
        return fail_errno(error, "cannot open job " JOB_ID, job->id);
    /* The path may have become another job's since this one was loaded. */
    g_auto(JobRecord) present = {0};
    if (!read_record(job, path, &present, error))
        return false;
    job->fd = g_steal_fd(&fd);
    return true;
}

bool job_update(Job *job, const JobChange *change, GError **error)
{
    if (!open_for_writing(job, error))
        return false;
    if (!record_append(&job->record, job->fd, change))
        return fail_errno(error, "cannot write the record of job " JOB_ID, job->id);
    return true;
}

bool job_own(Job *job, bool as_supervisor, GError **error)
{
    if (!open_for_writing(job, error))
        return false;
    off_t length = as_supervisor ? getpid() : NO_SUPERVISOR_LENGTH;
    while (!fd_lock(job->fd, F_WRLCK, OWNER_START, length, as_supervisor))
        if (errno != EINTR)
            return fail(error, EBUSY, "job " JOB_ID " is in use; try again", job->id);
    return job_reload(job, error);
}

pid_t job_supervisor(const Job *job)
{
    g_autofree char *path = job_path(job, "record");
    g_auto(Fd) probe = file_open_to_read(path);
    /* The kernel joins the two locks into one range, so go by its end. */
    struct flock range = {.l_type = F_RDLCK, .l_start = OWNER_START, .l_len = 1};
    if (probe < 0 || fcntl(probe, F_OFD_GETLK, &range) != 0 || range.l_type == F_UNLCK)
        return 0;
    off_t length = range.l_start + range.l_len - OWNER_START;
    return length > NO_SUPERVISOR_LENGTH ? (pid_t)length : 0;
}

static bool move(Job *job, const JobChange *change, GError **error)
{
    g_assert(may_move[job->record.state][change->state]);
    if (!job_update(job, change, error))
        return false;
    job->state = change->state;
    return true;
}

bool job_begin(Job *job, GError **error)
{
    if (!fd_lock(job->fd, F_WRLCK, ALIVE_BYTE, 1, false))
        return fail_errno(error, "cannot lock job " JOB_ID, job->id);
    return move(job, &(JobChange){.state = JOB_RUNNING}, error) &&
           journal_add(job, "running", error);
}

/* If the end cannot be written, the reason for that takes its place, since it may be shorter. */
static bool record_end(Job *job, JobState state, int exit_status, const char *why, GError **error)
{
    g_autoptr(GError) cause = NULL;
    JobChange end = {.state = state, .exit = exit_status, .error = why};
    if (move(job, &end, &cause))
        return true;
    JobChange failure = {.state = state == JOB_DONE ? JOB_FAILED : state,
                         .exit = MAX(exit_status, 1),
                         .error = cause->message};
    return move(job, &failure, error);
}

bool job_end(Job *job, JobState state, int exit_status, const char *why, GError **error)
{
    /* These files go first, since on a full disk that frees the block that the last line needs. */
    FOR_EACH_WORD (name, WORDS("env", "progress")) {
        g_autofree char *path = job_path(job, name);
        unlink(path);
    }
    counter_release(job->ws, job->id);
    if (may_move[job->record.state][state] && !record_end(job, state, exit_status, why, error))
        return false;
    if (!journal_add(job, job_state_names[job->state], error))
        return false;
    g_autofree char *active = store_active_path(job->ws, job->id);
    unlink(active);
    return true;
}
