/* A replacement has three steps. Each is written to the journal first (outdir_journal.h).
 *
 * 1. What is in the way moves into PREVIOUS, and the new files move to their names.
 * 2. The commit is one rename, of PREVIOUS to DISCARDED.
 * 3. Of what is in DISCARDED, our files are removed, and all others go to `merlinfs-kept`.
 *
 * So whoever finds PREVIOUS undoes step 1, and whoever finds DISCARDED finishes step 3. */
#include "core/store/outdir.h"

#include "core/base/walk.h"
#include "core/hash/hash.h"
#include "core/plan/step.h"
#include "core/store/dirlock.h"
#include "core/store/kept_files.h"
#include "core/store/outdir_journal.h"

#include <stdio.h>

#define PREVIOUS ".merlinfs-previous"
#define DISCARDED ".merlinfs-discarded"
#define DRAFTS ".merlinfs-drafts" /* in those two */

static DirLock *taken; /* by this process */

bool outdir_same_file(const struct stat *one, const struct stat *other)
{
    g_autofree char *first = outdir_journal_stamp(one);
    g_autofree char *second = outdir_journal_stamp(other);
    return streq(first, second);
}

/* Removes the directories above `base/name` that are empty, but not `base`. */
static void remove_empty_parents(const char *base, const char *name)
{
    g_autofree char *parent = g_strdup(name);
    for (char *slash = strrchr(parent, '/'); slash; slash = strrchr(parent, '/')) {
        *slash = '\0';
        g_autofree char *path = path_join(base, parent);
        if (rmdir(path) != 0)
            return;
    }
}

static void remove_emptied_directory(const WalkEntry *directory, void *journal)
{
    g_autofree char *signature = path_join(directory->path, OUTDIR_JOURNAL);
    unlink(signature);
    rmdir(directory->path);
}

static WalkAction remove_if_ours(const WalkEntry *entry, void *journal)
{
    bool is_file = entry->kind == WALK_FILE || entry->kind == WALK_OTHER;
    if (is_file && outdir_journal_has_file(journal, &entry->info))
        unlink(entry->path);
    else if (entry->kind == WALK_UNLISTABLE)
        remove_emptied_directory(entry, journal);
    return WALK_CONTINUE;
}

/* Removes what is ours at or below `base/name`, and the directories that this leaves empty. The
 * journal of a signed tree goes last, in case this is cut short. */
static void remove_ours(const char *base, const char *name, OutdirJournal *journal)
{
    Walk walk = {.visit = remove_if_ours, .leave = remove_emptied_directory, .data = journal};
    walk_tree(base, name, &walk);
}

/* Makes the directories above `to/name` with the group and mode of those above `from/name`, so that
 * a file from a private directory stays private. */
static bool make_parents_alike(const char *from, const char *to, const char *name, GError **error)
{
    for (const char *slash = strchr(name, '/'); slash; slash = strchr(slash + 1, '/')) {
        g_autofree char *parent = g_strndup(name, (size_t)(slash - name));
        g_autofree char *original = path_join(from, parent);
        g_autofree char *path = path_join(to, parent);
        struct stat info;
        if (file_or_link_exists(path))
            continue;
        if (stat(original, &info) != 0 || mkdir(path, 0700) != 0)
            return fail_errno(error, "cannot create %s", path);
        if (chown(path, (uid_t)-1, info.st_gid) == 0)
            chmod(path, info.st_mode | S_IRWXU);
    }
    return true;
}

/* NFS cannot refuse to replace a file, so there it is looked for first. Sets errno. */
static bool rename_if_free(const char *from, const char *to)
{
    if (renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE) == 0)
        return true;
    if (errno != EINVAL)
        return false;
    if (!file_or_link_exists(to))
        return rename(from, to) == 0;
    errno = EEXIST;
    return false;
}

static bool move_between(const char *from, const char *to, const char *name, GError **error)
{
    g_autofree char *source = path_join(from, name);
    g_autofree char *path = path_join(to, name);
    if (!make_parents_alike(from, to, name, error))
        return false;
    return rename_if_free(source, path) || fail_errno(error, "cannot move %s to %s", source, path);
}

static bool on_one_filesystem(const char *one, const char *other)
{
    struct stat first, second;
    return stat(one, &first) == 0 && stat(other, &second) == 0 && first.st_dev == second.st_dev;
}

static char *make_directory_to_keep_in(const Outdir *outdir, GError **error)
{
    bool elsewhere = outdir->keep_in && directory_make(outdir->keep_in, NULL) &&
                     on_one_filesystem(outdir->keep_in, outdir->path);
    if (elsewhere) /* where others may be able to enter who cannot enter the files' own directory */
        return kept_files_make_directory(outdir->keep_in, 0700, error);
    return kept_files_make_directory(outdir->path, 0777, error);
}

/* The job may be a dead one, whose log this process does not have open. */
static void tell_job_of_kept(Job *job, const char *what)
{
    g_autofree char *path = job_path(job, "log");
    g_auto(Fd) log = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    dprintf(log, KEPT_FILES_NOTE "%s\n", what);
    const char *earlier = record_fact(&job->record, "kept");
    g_autofree char *fact = earlier ? g_strjoin("\n", earlier, what, NULL) : g_strdup(what);
    job_update(job, &(JobChange){.fact = {.name = "kept", .text = fact}}, NULL);
}

void outdir_tell_kept(const Outdir *outdir, const char *directory, const List *names)
{
    if (!names->len)
        return;
    g_autofree char *first = path_join(directory, names->pdata[0]);
    g_autoptr(GString) what = g_string_new(first);
    if (names->len > 1)
        g_string_append_printf(what, " and %u more", names->len - 1);
    if (outdir->job)
        tell_job_of_kept(outdir->job, what->str);
    else
        step_log(NULL, KEPT_FILES_NOTE "%s", what->str);
}

/* Leaves none of `names` in `base`: removes what is ours, and keeps the rest elsewhere. */
static bool dispose_of(const Outdir *outdir, const char *base, const List *names,
                       OutdirJournal *journal, GError **error)
{
    FOR_EACH (const char, name, names)
        outdir_journal_read_signed(journal, base, name);
    g_autofree char *kept_in = NULL;
    bool ok = true;
    FOR_EACH (const char, name, names) {
        remove_ours(base, name, journal);
        g_autofree char *path = path_join(base, name);
        if (!ok || !file_or_link_exists(path))
            continue;
        if (!kept_in)
            kept_in = make_directory_to_keep_in(outdir, error);
        ok = kept_in && move_between(base, kept_in, name, error);
    }
    if (kept_in) {
        g_autoptr(List) kept = directory_walk(kept_in, "");
        outdir_tell_kept(outdir, kept_in, kept);
    }
    return ok;
}

/* What was moved into PREVIOUS or DISCARDED, by its top names. */
static List *list_moved_away(const char *hidden)
{
    g_autoptr(List) all = directory_names(hidden);
    List *names = list_new();
    FOR_EACH (const char, name, all)
        if (!streq(name, OUTDIR_JOURNAL) && !streq(name, DRAFTS))
            list_add(names, name);
    return names;
}

/* In a directory such as /tmp, anyone could plant a journal that names our files. */
static bool check_trusted(const Outdir *outdir, const char *hidden, GError **error)
{
    struct stat own, above;
    if (lstat(hidden, &own) != 0 || stat(outdir->path, &above) != 0)
        return fail_errno(error, "cannot read %s", hidden);
    if (S_ISDIR(own.st_mode) && (own.st_uid == geteuid() || !(above.st_mode & S_ISVTX)))
        return true;
    return fail(error, EPERM, "%s is not from a job of yours; remove it, or use another directory",
                hidden);
}

static bool empty_discarded(const Outdir *outdir, GError **error)
{
    g_autofree char *discarded = path_join(outdir->path, DISCARDED);
    if (!file_or_link_exists(discarded))
        return true;
    if (!check_trusted(outdir, discarded, error))
        return false;
    g_autoptr(OutdirJournal) journal = outdir_journal_read(discarded);
    g_autoptr(List) names = list_moved_away(discarded);
    if (!dispose_of(outdir, discarded, names, journal, error))
        return false;
    FOR_EACH (const char, name, journal->moved)
        remove_empty_parents(outdir->path, name);
    return file_remove_tree(discarded, error);
}

bool outdir_move_away(const Outdir *outdir, const char *name, GError **error)
{
    g_autofree char *path = path_join(outdir->path, name);
    g_autofree char *previous = path_join(outdir->path, PREVIOUS);
    if (!file_or_link_exists(path))
        return outdir_journal_add(previous, RECORD_WAS_ABSENT, name, error);
    return outdir_journal_add(previous, RECORD_MOVED, name, error) &&
           move_between(outdir->path, previous, name, error);
}

bool outdir_vouch(const Outdir *outdir, const struct stat *file, GError **error)
{
    g_autofree char *previous = path_join(outdir->path, PREVIOUS);
    g_autofree char *stamp = outdir_journal_stamp(file);
    return outdir_journal_add(previous, RECORD_OURS, stamp, error);
}

bool outdir_vouch_for_all(const Outdir *outdir, Words paths, GError **error)
{
    g_autofree char *previous = path_join(outdir->path, PREVIOUS);
    return outdir_journal_add_files(previous, paths, error);
}

bool outdir_sign(const char *tree, GError **error)
{
    return outdir_journal_add_files(tree, WORDS(tree), error);
}

char *outdir_draft(const Outdir *outdir, const char *name, GError **error)
{
    Hash flat = hash_text(name);
    g_autofree char *path = path_join(outdir->path, PREVIOUS, DRAFTS, flat.hex);
    return directory_make_parent(path, error) ? g_steal_pointer(&path) : NULL;
}

bool outdir_put(const Outdir *outdir, const char *from, const char *name, GError **error)
{
    g_autofree char *path = path_join(outdir->path, name);
    if (!directory_make_parent(path, error))
        return false;
    return rename_if_free(from, path) || fail_errno(error, "cannot create %s", path);
}

bool outdir_commit(const Outdir *outdir, GError **error)
{
    g_autofree char *previous = path_join(outdir->path, PREVIOUS);
    g_autofree char *discarded = path_join(outdir->path, DISCARDED);
    if (!file_or_link_exists(previous))
        return true;
    if (!empty_discarded(outdir, error))
        return false;
    if (rename(previous, discarded) != 0)
        return fail_errno(error, "cannot remove %s", previous);
    return empty_discarded(outdir, error);
}

bool outdir_commit_durably(const Outdir *outdir, GError **error)
{
    g_auto(Fd) fd = open(outdir->path, O_RDONLY | O_CLOEXEC);
    if (syncfs(fd) != 0)
        return fail_errno(error, "cannot write %s", outdir->path);
    return outdir_commit(outdir, error);
}

/* Not every name in the journal is there: it is noted before it moves, and a roll-back may have
 * been cut short. 0.1.0 kept no journal, and moved only top names. */
static List *list_to_put_back(const char *previous, const OutdirJournal *journal)
{
    if (!journal->moved->len)
        return list_moved_away(previous);
    List *names = list_new();
    FOR_EACH (const char, name, journal->moved) {
        g_autofree char *path = path_join(previous, name);
        if (file_or_link_exists(path))
            list_add(names, name);
    }
    return names;
}

bool outdir_roll_back(const Outdir *outdir, GError **error)
{
    g_autofree char *previous = path_join(outdir->path, PREVIOUS);
    if (!file_or_link_exists(previous))
        return empty_discarded(outdir, error);
    if (!check_trusted(outdir, previous, error))
        return false;
    g_autoptr(OutdirJournal) journal = outdir_journal_read(previous);
    g_autoptr(List) returning = list_to_put_back(previous, journal);
    g_autoptr(List) leaving = list_of(list_words(returning));
    list_add_all(leaving, list_words(journal->absent));
    if (!dispose_of(outdir, outdir->path, leaving, journal, error))
        return false;
    FOR_EACH (const char, name, journal->absent)
        remove_empty_parents(outdir->path, name);
    FOR_EACH (const char, name, returning)
        if (!move_between(previous, outdir->path, name, error))
            return false;
    return outdir_commit(outdir, error);
}

bool outdir_is_open(const char *directory)
{
    g_autofree char *previous = path_join(directory, PREVIOUS);
    return file_exists(previous);
}

bool outdir_is_taken(const char *directory)
{
    return dirlock_covers(taken, directory);
}

bool outdir_take(Job *job, const char *directory, GError **error)
{
    if (outdir_is_taken(directory))
        return true;
    g_clear_pointer(&taken, dirlock_release);
    if (!job_update(job, &(JobChange){.replacing = directory}, error))
        return false;
    taken = dirlock_take(directory, error);
    if (taken && !outdir_roll_back(&(Outdir){.path = directory, .job = job}, error))
        g_clear_pointer(&taken, dirlock_release);
    return taken != NULL;
}

bool outdir_settle(Job *job, bool commit, GError **error)
{
    g_autofree char *directory = g_strdup(job->record.replacing);
    g_autoptr(DirLock) lock = g_steal_pointer(&taken);
    if (!directory)
        return true;
    Outdir outdir = {.path = directory, .job = job};
    if (!dirlock_covers(lock, directory)) {
        if (commit)
            return fail(error, ESTALE, "%s was moved or deleted while it was written; retry it",
                        directory);
        g_clear_pointer(&lock, dirlock_release);
        lock = dirlock_try(directory); /* if another job has it, that has put it back */
    }
    if (lock) {
        bool ok = commit ? outdir_commit(&outdir, error) : outdir_roll_back(&outdir, error);
        if (!ok)
            return false;
    }
    return job_update(job, &(JobChange){.replaced = true}, error);
}
