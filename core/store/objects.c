#include "core/store/objects.h"

#include "core/store/hash_memory.h"

#include <stdio.h>

static bool memory_is_decided;

void objects_heed_no_cache(const Plan *plan)
{
    if (plan->mode == PLAN_JOB && arg_flag(plan->args, "no-cache"))
        memory_is_decided = true;
}

char *objects_directory(const Workspace *ws)
{
    return path_join(ws->state, "objects");
}

char *objects_open(const Workspace *ws)
{
    if (!memory_is_decided)
        hash_memory_open(ws);
    memory_is_decided = true;
    return objects_directory(ws);
}

bool objects_have(const char *directory, const Hash *hash)
{
    g_autofree char *path = path_join(directory, hash->hex);
    Hash found;
    if (!hash_file(path, &found, NULL))
        return false;
    if (!streq(found.hex, hash->hex))
        unlink(path);
    return streq(found.hex, hash->hex);
}

/* With `fresh`, replaces an object of the same content. */
static bool copy_in(const char *directory, const char *path, bool ours, bool fresh, Hash *hash,
                    GError **error)
{
    g_autofree char *temporary = g_strdup_printf("%s/.new-%d", directory, getpid());
    unlink(temporary);
    if (!hash_copy(path, ours, temporary, hash, error))
        return false;
    g_autofree char *object = path_join(directory, hash->hex);
    bool needed = fresh || !objects_have(directory, hash);
    bool ok =
        !needed || rename(temporary, object) == 0 || fail_errno(error, "cannot create %s", object);
    if (needed && ok)
        hash_seal(object, hash);
    else
        unlink(temporary);
    return ok;
}

bool objects_add(const char *directory, const char *path, Hash *hash, GError **error)
{
    if (!hash_file(path, hash, error))
        return false;
    return objects_have(directory, hash) || copy_in(directory, path, false, false, hash, error);
}

bool objects_share(const char *from, const char *to, const Hash *hash, GError **error)
{
    g_autofree char *source = path_join(from, hash->hex);
    g_autofree char *object = path_join(to, hash->hex);
    Hash copied;
    if (objects_have(to, hash))
        return true;
    if (!objects_have(from, hash))
        return fail(error, ENOENT, "%s is missing or damaged", source);
    return hash_link(source, object, hash) ||
           (copy_in(to, source, false, false, &copied, error) &&
            (streq(copied.hex, hash->hex) || fail(error, EIO, "%s is damaged", source)));
}

char *artifact_path(const Job *job, const char *name)
{
    g_autofree char *artifacts = job_path(job, "artifacts");
    return path_join(artifacts, name);
}

static bool link_artifact(const char *objects, const char *path, const Hash *hash, GError **error)
{
    g_autofree char *object = path_join(objects, hash->hex);
    if (hash_link(object, path, hash))
        return true;
    Hash again;
    if (errno == EEXIST)
        unlink(path);
    else if (errno == EMLINK ? !copy_in(objects, object, false, true, &again, error)
                             : !directory_make_parent(path, error))
        return false;
    return hash_link(object, path, hash) || fail_errno(error, "cannot create %s", path);
}

bool artifact_add_object(Step *step, const char *name, const Hash *hash, GError **error)
{
    Job *job = step->plan->job;
    g_autofree char *objects = objects_open(job->ws);
    g_autofree char *path = artifact_path(job, name);
    if (!g_utf8_validate(name, -1, NULL))
        return fail(error, EINVAL, "an output's name is not UTF-8");
    return link_artifact(objects, path, hash, error) &&
           job_note(job, json_pack("{s{ss}}", "+outputs", name, hash->hex), error);
}

bool artifact_add_file(Step *step, const char *name, const char *path, bool ours, Hash *hash,
                       GError **error)
{
    objects_heed_no_cache(step->plan);
    g_autofree char *objects = objects_open(step->plan->ws);
    Hash found;
    hash = hash ? hash : &found;
    /* Removing another job can take the object away at any moment; then it is copied again. */
    if (!ours && hash_recall(path, hash) && objects_have(objects, hash) &&
        artifact_add_object(step, name, hash, NULL))
        return true;
    for (int tries = 3; tries--;) {
        if (!copy_in(objects, path, ours, false, hash, error))
            return false;
        if (artifact_add_object(step, name, hash, tries ? NULL : error))
            return true;
    }
    return false;
}

bool artifact_add_text(Step *step, const char *name, const char *text, GError **error)
{
    g_autofree char *temporary = g_strdup_printf(
        "%s/jobs/" JOB_ID "/.text-%d", step->plan->ws->state, step->plan->job->id, getpid());
    bool ok = file_create(temporary, text, strlen(text), 0644, error) &&
              artifact_add_file(step, name, temporary, false, NULL, error);
    unlink(temporary);
    return ok;
}
