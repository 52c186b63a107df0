#include "core/job/store.h"

#include "core/base/system.h"
#include "core/job/private.h"
#include "core/job/recover.h"
#include "core/job/watchdog.h"

#include <linux/magic.h>
#include <sys/vfs.h>

JobId job_id_parse(const char *text)
{
    JobId id = 0;
    if (!text || text[0] < '1') /* which refuses a sign and a leading zero */
        return 0;
    return g_ascii_string_to_signed(text, 10, 1, G_MAXINT64 - 1, &id, NULL) ? id : 0;
}

/* On a network filesystem, other machines' locks and changes reach neither runner nor mount. */
static bool check_is_local(const Workspace *ws, GError **error)
{
    enum { LUSTRE = 0x0BD00BD0, GPFS = 0x47504653 };
    static const uint32_t remote[] = {NFS_SUPER_MAGIC,
                                      CIFS_SUPER_MAGIC,
                                      SMB2_SUPER_MAGIC,
                                      CEPH_SUPER_MAGIC,
                                      AFS_FS_MAGIC,
                                      LUSTRE,
                                      GPFS};
    g_autofree char *parent = g_path_get_dirname(ws->state);
    struct statfs system;
    if (statfs(ws->state, &system) != 0 && statfs(parent, &system) != 0)
        return true;
    for (size_t i = 0; i < G_N_ELEMENTS(remote); i++)
        if ((uint32_t)system.f_type == remote[i])
            return fail(error, ENOTSUP,
                        "%s is on a network filesystem, where jobs cannot be tracked safely; the "
                        "workspace can stay there, but set MERLINFS_STATE to a directory of its "
                        "own on a local disk",
                        ws->state);
    return true;
}

static bool write_checkpoint(const Workspace *ws, JobId settled, int64_t time, GError **error)
{
    g_autofree char *path = path_join(ws->state, "checkpoint");
    g_autofree char *line =
        g_strdup_printf("%s " JOB_ID " %" G_GINT64_FORMAT "\n", system_boot_id(), settled, time);
    return file_replace(path, line, 0600, error);
}

bool store_sync(const Workspace *ws, JobId settled, GError **error)
{
    int64_t began = g_get_real_time();
    g_auto(Fd) fd = open(ws->state, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || syncfs(fd) != 0)
        return fail_errno(error, "cannot flush %s", ws->state);
    return write_checkpoint(ws, settled, began, error);
}

static bool make_parts(const Workspace *ws, GError **error)
{
    FOR_EACH_WORD (name, WORDS("jobs", "active", "objects", "results")) {
        g_autofree char *path = path_join(ws->state, name);
        if (!directory_make(path, error))
            return false;
    }
    g_autofree char *journal = path_join(ws->state, "journal");
    g_auto(Fd) fd = open(journal, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    return fd >= 0 || fail_errno(error, "cannot create %s", journal);
}

/* Jobs run in the root of whoever starts the runner, so two workspaces must not share a store. */
static bool check_root(const Workspace *ws, GError **error)
{
    g_autofree char *path = path_join(ws->state, "root");
    g_autofree char *owner = file_read_value(path);
    if (!owner)
        owner = g_path_get_dirname(ws->state);
    return streq(owner, ws->root) ||
           fail(error, EEXIST,
                "%s holds the jobs of %s; give %s a MERLINFS_STATE of its own, or if it is that "
                "workspace moved, write its path into %s",
                ws->state, owner, ws->root, path);
}

static bool write_root(const Workspace *ws, GError **error)
{
    g_autofree char *path = path_join(ws->state, "root");
    g_autofree char *parent = g_path_get_dirname(ws->state);
    return streq(parent, ws->root) || file_replace(path, ws->root, 0666, error);
}

static bool write_gitignore(const Workspace *ws, GError **error)
{
    g_autofree char *path = path_join(ws->state, ".gitignore");
    return file_exists(path) || file_create(path, "*\n", 2, 0666, error);
}

/* The format file comes last, so a store that has one is whole. */
static bool create_store(const Workspace *ws, GError **error)
{
    if (!state_create_private(ws, error))
        return false;
    g_autofree char *parent = g_path_get_dirname(ws->state);
    file_flush(parent, NULL); /* this fails harmlessly if we may not read the parent */
    g_auto(Fd) lock = store_lock(ws, error);
    if (lock < 0)
        return false;
    g_autofree char *format = path_join(ws->state, "format");
    if (file_exists(format))
        return true;
    return make_parts(ws, error) && write_root(ws, error) && write_gitignore(ws, error) &&
           write_checkpoint(ws, 1, 0, error) &&
           file_replace(format, G_STRINGIFY(STORE_FORMAT) "\n", 0666, error);
}

static bool has_all_parts(const Workspace *ws)
{
    FOR_EACH_WORD (name, WORDS("journal", "active", "jobs")) {
        g_autofree char *path = path_join(ws->state, name);
        if (!file_exists(path))
            return false;
    }
    return true;
}

typedef struct {
    bool is_needed;
    JobId first;    /* the first job to look at; 0 if the checkpoint is of no use */
    int64_t synced; /* the outputs of jobs that ended since then are in doubt */
} Recovery;

/* The checkpoint is the line `BOOT SETTLED TIME` of the last store_sync(). */
static Recovery assess_recovery(const Workspace *ws)
{
    g_autofree char *path = path_join(ws->state, "checkpoint");
    g_autofree char *line = file_read_value(path);
    g_auto(GStrv) fields = g_strsplit(line ? line : "", " ", 3);
    if (g_strv_length(fields) != 3)
        return (Recovery){.is_needed = true};
    bool is_whole = has_all_parts(ws);
    bool is_same_boot = streq(fields[0], system_boot_id());
    return (Recovery){.is_needed = !is_same_boot || !is_whole,
                      .first = is_whole ? job_id_parse(fields[1]) : 0,
                      .synced = is_same_boot ? G_MAXINT64 : g_ascii_strtoll(fields[2], NULL, 10)};
}

static bool recover_if_needed(Workspace *ws, GError **error)
{
    if (!assess_recovery(ws).is_needed)
        return true;
    g_autofree char *path = path_join(ws->state, "recovery.lock");
    g_auto(Fd) lock = file_lock(path, error);
    if (lock < 0)
        return false;
    Recovery recovery = assess_recovery(ws); /* another process may have recovered meanwhile */
    if (!recovery.is_needed)
        return true;
    /* Without a checkpoint, a recovery that is cut short starts again from the first job. */
    g_autofree char *checkpoint = path_join(ws->state, "checkpoint");
    if (!recovery.first)
        unlink(checkpoint);
    return make_parts(ws, error) && recover_jobs(ws, recovery.first, recovery.synced, error) &&
           store_sync(ws, MAX(recovery.first, 1), error);
}

bool store_open(Workspace *ws, bool create, GError **error)
{
    struct stat info;
    bool is_another_users = stat(ws->state, &info) == 0 && info.st_uid != geteuid();
    if (is_another_users && (create || access(ws->state, R_OK | X_OK) != 0))
        return fail(error, EACCES,
                    "%s belongs to another user; set MERLINFS_STATE to a directory of your own, "
                    "or if it was made under sudo, take it back with `sudo chown -R`",
                    ws->state);
    g_autofree char *path = path_join(ws->state, "format");
    g_autofree char *format = file_read_value(path);
    if (format && !streq(format, G_STRINGIFY(STORE_FORMAT)))
        return fail(error, EPROTO,
                    "%s has format %.20s, and this merlinfs reads format %d; upgrade merlinfs, or "
                    "set MERLINFS_STATE to another directory",
                    ws->state, format, STORE_FORMAT);
    /* Creating the store would make the old path of a workspace that has gone again, empty. */
    if (create && !file_exists(ws->root))
        return fail(error, ENOENT, "the workspace %s has been moved or removed; mount it again",
                    ws->root);
    if (is_another_users)
        return true;
    if (format) {
        state_make_private(ws);
        return check_is_local(ws, error) && check_root(ws, error) && recover_if_needed(ws, error);
    }
    if (!create)
        return true;
    return check_is_local(ws, error) && create_store(ws, error) && check_root(ws, error);
}

int store_lock(const Workspace *ws, GError **error)
{
    g_autofree char *path = path_join(ws->state, "lock");
    /* If an `rm -r` is under way, a new file would make it fail; the watchdog ends us meanwhile. */
    if (watchdog_is_on() && !file_exists(path))
        g_usleep(G_USEC_PER_SEC);
    return file_lock(path, error);
}

int store_try_lock(const Workspace *ws)
{
    g_autofree char *path = path_join(ws->state, "lock");
    g_auto(Fd) fd = open(path, O_RDWR | O_CLOEXEC);
    return fd_lock(fd, F_WRLCK, 0, 1, false) ? g_steal_fd(&fd) : -1;
}

char *store_job_path(const Workspace *ws, JobId id, const char *name)
{
    if (!name)
        return g_strdup_printf("%s/jobs/" JOB_ID, ws->state, id);
    return g_strdup_printf("%s/jobs/" JOB_ID "/%s", ws->state, id, name);
}

char *store_active_path(const Workspace *ws, JobId id)
{
    return g_strdup_printf("%s/active/" JOB_ID, ws->state, id);
}

bool store_is_active(const Workspace *ws, JobId id)
{
    g_autofree char *path = store_active_path(ws, id);
    return file_exists(path);
}

List *store_list_active(const Workspace *ws)
{
    g_autofree char *path = path_join(ws->state, "active");
    return directory_list(path, "");
}

static bool count_job(const char *name, void *count)
{
    *(int64_t *)count += job_id_parse(name) != 0;
    return true;
}

static bool count_to_one(const char *name, void *count)
{
    count_job(name, count);
    return !*(int64_t *)count;
}

static int64_t count_active(const Workspace *ws, bool (*visit)(const char *, void *))
{
    g_autofree char *path = path_join(ws->state, "active");
    int64_t count = 0;
    directory_each(path, visit, &count);
    return count;
}

int64_t store_count_active(const Workspace *ws)
{
    return count_active(ws, count_job);
}

bool store_has_active(const Workspace *ws)
{
    return count_active(ws, count_to_one) > 0;
}

char *store_get_setting(const Workspace *ws, const char *name)
{
    g_autofree char *path = path_join(ws->state, "settings", name);
    return file_read_value(path);
}

bool store_set_setting(Workspace *ws, const char *name, const char *value, GError **error)
{
    g_autofree char *path = path_join(ws->state, "settings", name);
    if (!store_open(ws, true, error))
        return false;
    if (!value)
        return file_remove_tree(path, error);
    g_autofree char *line = g_strconcat(value, "\n", NULL);
    return file_replace(path, line, 0666, error);
}
