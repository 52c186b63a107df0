#include "core/store/outdir.h"

#include <stdio.h>

#define PREVIOUS ".merlinfs-previous"
#define DISCARDED ".merlinfs-discarded"

bool outdir_begin(const char *directory, GError **error)
{
    return (file_exists(directory) || directory_make(directory, error)) &&
           outdir_roll_back(directory, error);
}

bool outdir_set_aside(const char *directory, const char *name, GError **error)
{
    g_autofree char *path = path_join(directory, name);
    g_autofree char *aside = path_join(directory, PREVIOUS, name);
    struct stat info;
    if (lstat(path, &info) != 0)
        return true;
    if (lstat(aside, &info) == 0) /* then what is in place is this job's own */
        return file_remove_tree(path, error);
    return directory_make_parent(aside, error) &&
           (rename(path, aside) == 0 || fail_errno(error, "cannot move %s aside", path));
}

bool outdir_has(const char *directory, const char *name, const Hash *hash)
{
    g_autofree char *path = path_join(directory, name);
    Hash found;
    return hash_file(path, &found, NULL) && streq(found.hex, hash->hex);
}

bool outdir_put(const char *directory, const char *name, const char *source, const Hash *hash,
                GError **error)
{
    g_autofree char *path = path_join(directory, name);
    if ((strchr(name, '/') && !directory_make_parent(path, error)) ||
        !file_copy(source, path, 0666, error))
        return false;
    hash_seal(path, hash);
    return true;
}

bool outdir_commit(const char *directory, GError **error)
{
    g_autofree char *previous = path_join(directory, PREVIOUS);
    g_autofree char *discarded = path_join(directory, DISCARDED);
    if (!file_exists(previous))
        return true;
    return file_remove_tree(discarded, error) &&
           (rename(previous, discarded) == 0 || fail_errno(error, "cannot remove %s", previous)) &&
           file_remove_tree(discarded, error);
}

bool outdir_roll_back(const char *directory, GError **error)
{
    g_autofree char *previous = path_join(directory, PREVIOUS);
    g_autoptr(GDir) listing = g_dir_open(previous, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        g_autofree char *aside = path_join(previous, name);
        g_autofree char *path = path_join(directory, name);
        if (!file_remove_tree(path, error))
            return false;
        if (rename(aside, path) != 0)
            return fail_errno(error, "cannot put %s back", path);
    }
    return !listing || file_remove_tree(previous, error);
}

bool outdir_commit_durably(const char *directory, GError **error)
{
    g_auto(Fd) fd = open(directory, O_RDONLY | O_CLOEXEC);
    return (syncfs(fd) == 0 || fail_errno(error, "cannot write %s", directory)) &&
           outdir_commit(directory, error);
}

bool outdir_is_open(const char *directory)
{
    g_autofree char *previous = path_join(directory, PREVIOUS);
    return file_exists(previous);
}

bool outdir_take(Job *job, const char *directory, GError **error)
{
    return outdir_begin(directory, error) &&
           job_note(job, json_pack("{so}", "replacing", json_text(directory)), error);
}

bool outdir_settle(Job *job, bool commit, GError **error)
{
    const char *directory = job_text(job, "replacing");
    return !directory || ((commit ? outdir_commit : outdir_roll_back)(directory, error) &&
                          job_note(job, json_pack("{sn}", "replacing"), error));
}
