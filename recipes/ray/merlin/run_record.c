#include "recipes/ray/merlin/run_record.h"

#include "recipes/ray/merlin/cluster.h"

#define FIELDS                                                                                \
    WORDS("Run ID", "run_id", "Status", "status", "Workflow", "workflow", "Target", "target", \
          "Target dir", "target_dir", "Submission ID", "submission_id", "Cluster address",    \
          "cluster_address", "Message", "message")

static const char *const merlin_statuses[RAY_JOB_STATUSES] = {
    [RAY_JOB_PENDING] = "submitted",   [RAY_JOB_RUNNING] = "running",
    [RAY_JOB_SUCCEEDED] = "completed", [RAY_JOB_FAILED] = "failed",
    [RAY_JOB_STOPPED] = "cancelled",
};

bool ray_run_load(RayRun *run, const Args *args, const char *id, GError **error)
{
    *run = (RayRun){.args = args, .path = ray_state_path(args, RUN_RECORD_PATH, id)};
    if (strchr(id, '/') || id[0] == '.' || !file_exists(run->path))
        return fail(error, ENOENT, "there is no run '%.200s'; `merlinfs ray jobs list` shows them",
                    id);
    /* The lock is looked at first, or the submitter's last change to the record could be missed. */
    g_autofree char *path = ray_state_path(args, RUN_REQUEST_PATH, id);
    g_auto(Fd) request = open(path, O_RDONLY | O_CLOEXEC);
    run->has_submitter = fd_is_locked(request, 0, 1);
    run->record = ray_state_read(run->path, error);
    return run->record != NULL;
}

void ray_run_clear(RayRun *run)
{
    g_free(run->path);
    json_decref(run->record);
    g_clear_pointer(&run->ray, ray_free);
}

const char *ray_run_field(const RayRun *run, const char *key)
{
    const char *value = json_get_text(run->record, key);
    return value ? value : "";
}

bool ray_run_is(const RayRun *run, const char *status)
{
    return streq(ray_run_field(run, "status"), status);
}

static bool is_final(const char *status)
{
    return status && g_strv_contains(WORDS("completed", "failed", "cancelled"), status);
}

bool ray_run_has_ended(const RayRun *run)
{
    return is_final(ray_run_field(run, "status"));
}

bool ray_run_was_submitted(const RayRun *run)
{
    return *ray_run_field(run, "submission_id") != '\0';
}

bool ray_run_set_status(RayRun *run, const char *status, const char *message, GError **error)
{
    if (arg_flag(run->args, "dry-run")) {
        json_set_text(run->record, "status", status);
        return true;
    }
    g_auto(Fd) lock = ray_state_lock(run->args, error);
    if (lock < 0)
        return false;
    /* Another command may have recorded the end meanwhile, which an older status must not undo. */
    g_autoptr(Json) stored = ray_state_read(run->path, NULL);
    if (is_final(json_get_text(stored, "status")) && !is_final(status)) {
        json_object_update(run->record, stored);
        return true;
    }
    return ray_state_update(run->path, run->record, status, message, error);
}

static bool take_status_from(RayRun *run, const RayJob *job, GError **error)
{
    const char *known = merlin_statuses[job->status];
    g_autofree char *status = g_strdup(known ? known : ray_run_field(run, "status"));
    return ray_run_set_status(run, status, job->message, error);
}

static bool note_unknown_to_ray(RayRun *run, GError **error)
{
    if (ray_run_is(run, "error"))
        return true;
    if (!ray_run_is(run, "submitting"))
        return ray_run_set_status(
            run, "lost", "the cluster no longer knows it, as after a restart of its head", error);
    if (run->has_submitter)
        return true;
    return ray_run_set_status(
        run, "error", "its submission was cut short before Ray had it; submit it again", error);
}

bool ray_run_refresh(RayRun *run, GError **error)
{
    if (!ray_run_was_submitted(run))
        return true;
    g_autoptr(GError) cause = NULL;
    run->ray = cluster_open_at(run->args, ray_run_field(run, "cluster_address"), &cause);
    if (run->ray) {
        g_autoptr(RayJob) job = ray_job(run->ray, ray_run_field(run, "submission_id"), &cause);
        if (job)
            return take_status_from(run, job, error);
    }
    /* An end that is on record holds without the cluster. */
    if (ray_run_has_ended(run) || ray_run_is(run, "lost"))
        return true;
    if (cause->code == ENOENT)
        return note_unknown_to_ray(run, error);
    return fail(error, cause->code, "%s; the status is the last that was recorded", cause->message);
}

void ray_run_show(const RayRun *run, GString *out)
{
    ray_state_show(out, run->record, FIELDS);
}
