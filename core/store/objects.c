#include "core/store/objects.h"

#define MOST_TRIES 3

char *objects_directory(const Workspace *ws)
{
    return path_join(ws->state, "objects");
}

bool objects_have(const char *directory, const Hash *hash)
{
    g_autofree char *path = path_join(directory, hash->hex);
    Hash found;
    if (!hash_file(path, &found, NULL))
        return false;
    if (streq(found.hex, hash->hex))
        return true;
    unlink(path);
    return false;
}

enum {
    SOURCE_IS_OURS = 1 << 0, /* as for hash_copy() */
    REPLACE_OBJECT = 1 << 1  /* even if an intact one is there */
};

static bool copy_in(const char *directory, const char *path, unsigned flags, Hash *hash,
                    GError **error)
{
    g_autofree char *temporary = g_strdup_printf("%s/.new-%d", directory, getpid());
    mode_t mode = file_is_program(path) ? 0555 : 0444;
    g_autoptr(AtomicFile) copy = atomic_file_open_via(temporary, temporary, mode, error);
    if (!copy || !hash_copy(path, flags & SOURCE_IS_OURS, copy, hash, error))
        return false;
    if (!(flags & REPLACE_OBJECT) && objects_have(directory, hash))
        return true;
    g_autofree char *object = path_join(directory, hash->hex);
    if (!atomic_file_commit_as(copy, object, ATOMIC_UNSYNCED, error))
        return false;
    hash_seal(object, hash);
    return true;
}

bool objects_add(const char *directory, const char *path, Hash *hash, GError **error)
{
    if (!hash_file(path, hash, error))
        return false;
    return objects_have(directory, hash) || copy_in(directory, path, 0, hash, error);
}

bool objects_share(const char *from, const char *to, const Hash *hash, GError **error)
{
    if (objects_have(to, hash))
        return true;
    g_autofree char *source = path_join(from, hash->hex);
    if (!objects_have(from, hash))
        return fail(error, ENOENT, "%s is missing or damaged", source);
    g_autofree char *object = path_join(to, hash->hex);
    if (hash_link(source, object, hash))
        return true;
    Hash copied;
    if (!copy_in(to, source, 0, &copied, error))
        return false;
    return streq(copied.hex, hash->hex) || fail(error, EIO, "%s is damaged", source);
}

char *artifact_path(const Job *job, const char *name)
{
    g_autofree char *artifacts = job_path(job, "artifacts");
    return path_join(artifacts, name);
}

/* Removes the reason, given as an errno, why `object` could not be linked at `path`. */
static bool clear_way_for_link(int cause, const char *object, const char *path, GError **error)
{
    if (cause == EEXIST) {
        unlink(path);
        return true;
    }
    if (cause != EMLINK)
        return directory_make_parent(path, error);
    /* The object has all the names that its filesystem allows, so a copy takes over. */
    g_autofree char *objects = g_path_get_dirname(object);
    Hash hash;
    return copy_in(objects, object, REPLACE_OBJECT, &hash, error);
}

static bool link_artifact(const char *objects, const char *path, const Hash *hash, GError **error)
{
    g_autofree char *object = path_join(objects, hash->hex);
    if (hash_link(object, path, hash))
        return true;
    if (!clear_way_for_link(errno, object, path, error))
        return false;
    return hash_link(object, path, hash) || fail_errno(error, "cannot create %s", path);
}

bool artifact_add_object(Step *step, const char *name, const Hash *hash, GError **error)
{
    Job *job = step->plan->job;
    g_autofree char *objects = objects_directory(job->ws);
    g_autofree char *path = artifact_path(job, name);
    if (!g_utf8_validate(name, -1, NULL))
        return fail(error, EINVAL, "an output's name is not UTF-8");
    JobChange change = {.output = {.name = name, .text = hash->hex}};
    return link_artifact(objects, path, hash, error) && job_update(job, &change, error);
}

bool artifact_add_file(Step *step, const char *name, const char *path, bool ours, Hash *hash,
                       GError **error)
{
    g_autofree char *objects = objects_directory(step->plan->ws);
    Hash unwanted;
    if (!hash)
        hash = &unwanted;
    /* Removing another job can take the object away at any moment; then it is copied again. */
    bool is_stored = !ours && hash_recall(path, hash) && objects_have(objects, hash);
    if (is_stored && artifact_add_object(step, name, hash, NULL))
        return true;
    for (int try = 1; try <= MOST_TRIES; try++) {
        if (!copy_in(objects, path, ours ? SOURCE_IS_OURS : 0, hash, error))
            return false;
        if (artifact_add_object(step, name, hash, try == MOST_TRIES ? error : NULL))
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
