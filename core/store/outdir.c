#include "core/store/outdir.h"

#include "core/hash/hash.h"
#include "core/plan/step.h"
#include "core/store/dirlock.h"

#include <stdio.h>

#define PREVIOUS ".merlinfs-previous"
#define DISCARDED ".merlinfs-discarded" /* PREVIOUS, from the moment of a commit */
#define DRAFTS ".merlinfs-drafts"       /* in those */
#define JOURNAL ".written-by-merlinfs"  /* in those, and in a signed tree */
#define KEPT "merlinfs-kept"
#define JOURNAL_LIMIT (1 << 30)

/* A journal is a series of records: one of these, a text, and a zero byte. */
enum { MOVED = 'm', WAS_ABSENT = 'a', OURS = 'o' };

typedef struct {
    List *moved, *absent;
    GHashTable *ours; /* stamps */
} Journal;

static DirLock *taken;

static char *stamp_of(const struct stat *file)
{
    return g_strdup_printf("%ju %jd %jd", (uintmax_t)file->st_ino, (intmax_t)file->st_size,
                           (intmax_t)file_nanoseconds(file->st_mtim));
}

bool outdir_same_file(const struct stat *one, const struct stat *other)
{
    g_autofree char *first = stamp_of(one);
    g_autofree char *second = stamp_of(other);
    return streq(first, second);
}

static bool is_there(const char *path)
{
    struct stat info;
    return lstat(path, &info) == 0;
}

static void add_record(GString *records, char kind, const char *text)
{
    g_string_append_c(records, kind);
    g_string_append_len(records, text, (gssize)strlen(text) + 1);
}

static bool append_to_journal(const char *directory, const GString *records, GError **error)
{
    g_autofree char *path = path_join(directory, JOURNAL);
    g_auto(Fd) fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOFOLLOW, 0666);
    return (fd >= 0 && fd_write(fd, records->str, records->len)) ||
           fail_errno(error, "cannot write %s", path);
}

static bool note(const Outdir *outdir, char kind, const char *text, GError **error)
{
    g_autofree char *previous = path_join(outdir->path, PREVIOUS);
    g_autoptr(GString) record = g_string_new(NULL);
    add_record(record, kind, text);
    return directory_make(previous, error) && append_to_journal(previous, record, error);
}

static Journal journal_new(void)
{
    return (Journal){.moved = list_new(),
                     .absent = list_new(),
                     .ours = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
}

static void journal_clear(Journal *journal)
{
    g_ptr_array_unref(journal->moved);
    g_ptr_array_unref(journal->absent);
    g_hash_table_unref(journal->ours);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Journal, journal_clear)

static bool stays_inside(const char *name)
{
    g_autofree char *plain = g_canonicalize_filename(name, "/");
    return *name && streq(plain + 1, name);
}

static void journal_read(Journal *journal, const char *path)
{
    g_autoptr(GString) text = file_read(path, JOURNAL_LIMIT, NULL);
    if (!text)
        return;
    const char *end = text->str + text->len;
    for (const char *record = text->str; record + strlen(record) < end;
         record += strlen(record) + 1) {
        if (*record == OURS)
            g_hash_table_add(journal->ours, g_strdup(record + 1));
        else if ((*record == MOVED || *record == WAS_ABSENT) && stays_inside(record + 1))
            list_add(*record == MOVED ? journal->moved : journal->absent, record + 1);
    }
}

static bool is_journal(const char *name)
{
    return streq(name, JOURNAL) || g_str_has_suffix(name, "/" JOURNAL);
}

static void read_signatures(Journal *journal, const char *base, const char *name)
{
    g_autoptr(List) files = directory_walk(base, name);
    FOR_EACH (const char, file, files) {
        g_autofree char *path = path_join(base, file);
        if (is_journal(file))
            journal_read(journal, path);
    }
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

/* Removes what is ours at or below `path`, and the directories that this leaves empty. A journal
 * goes last, in case this is cut short. */
static void remove_ours(const char *path, const Journal *journal)
{
    struct stat info;
    if (lstat(path, &info) != 0)
        return;
    if (!S_ISDIR(info.st_mode)) {
        g_autofree char *stamp = stamp_of(&info);
        if (g_hash_table_contains(journal->ours, stamp))
            unlink(path);
        return;
    }
    g_autoptr(GDir) listing = g_dir_open(path, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        g_autofree char *below = path_join(path, name);
        remove_ours(below, journal);
    }
    g_autofree char *signature = path_join(path, JOURNAL);
    unlink(signature);
    rmdir(path);
}

/* So that a file from a private directory stays private. */
static bool make_parents_alike(const char *from, const char *to, const char *name, GError **error)
{
    for (const char *slash = strchr(name, '/'); slash; slash = strchr(slash + 1, '/')) {
        g_autofree char *parent = g_strndup(name, (size_t)(slash - name));
        g_autofree char *model = path_join(from, parent);
        g_autofree char *path = path_join(to, parent);
        struct stat info;
        if (is_there(path))
            continue;
        if (stat(model, &info) != 0 || mkdir(path, 0700) != 0)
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
    bool is_free = !is_there(to);
    errno = EEXIST;
    return is_free && rename(from, to) == 0;
}

static bool move_between(const char *from, const char *to, const char *name, GError **error)
{
    g_autofree char *source = path_join(from, name);
    g_autofree char *path = path_join(to, name);
    return make_parents_alike(from, to, name, error) &&
           (rename_if_free(source, path) ||
            fail_errno(error, "cannot move %s to %s", source, path));
}

static bool on_one_filesystem(const char *one, const char *other)
{
    struct stat first, second;
    return stat(one, &first) == 0 && stat(other, &second) == 0 && first.st_dev == second.st_dev;
}

static char *make_place_to_keep(const Outdir *outdir, GError **error)
{
    bool elsewhere = outdir->keep_in && directory_make(outdir->keep_in, NULL) &&
                     on_one_filesystem(outdir->keep_in, outdir->path);
    g_autofree char *kept = path_join(elsewhere ? outdir->keep_in : outdir->path, KEPT);
    if (!directory_make(kept, error))
        return NULL;
    for (int number = 1;; number++) {
        g_autofree char *place = g_strdup_printf("%s/%d", kept, number);
        if (mkdir(place, elsewhere ? 0700 : 0777) == 0)
            return g_steal_pointer(&place);
        if (errno != EEXIST) {
            error_set_errno(error, "cannot create %s", place);
            return NULL;
        }
    }
}

void outdir_tell_kept(const Outdir *outdir, const char *place, const List *names)
{
    if (!names->len)
        return;
    g_autofree char *first = path_join(place, names->pdata[0]);
    g_autofree char *what = names->len == 1
                                ? g_strdup(first)
                                : g_strdup_printf("%s and %u more", first, names->len - 1);
    g_autofree char *line =
        g_strdup_printf("# kept what merlinfs cannot prove that it wrote: %s", what);
    Job *job = outdir->job;
    if (!job) {
        step_log(NULL, "%s", line);
        return;
    }
    g_autofree char *path = job_path(job, "log"); /* a dead job's is not open */
    g_auto(Fd) log = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    dprintf(log, "%s\n", line);
    g_autoptr(List) all =
        list_of(WORDS(json_get_text(json_object_get(job->record, "facts"), "kept")));
    list_add(all, what);
    g_autofree char *fact = list_join(all, "\n");
    job_note(job, json_pack("{s{so}}", "+facts", "kept", json_text(fact)), NULL);
}

/* Leaves none of `names` in `base`. */
static bool dispose_of(const Outdir *outdir, const char *base, const List *names, Journal *journal,
                       GError **error)
{
    g_autofree char *place = NULL;
    bool ok = true;
    FOR_EACH (const char, name, names)
        read_signatures(journal, base, name);
    FOR_EACH (const char, name, names) {
        g_autofree char *path = path_join(base, name);
        remove_ours(path, journal);
        if (!ok || !is_there(path))
            continue;
        if (!place)
            place = make_place_to_keep(outdir, error);
        ok = place && move_between(base, place, name, error);
    }
    g_autoptr(List) kept = place ? directory_walk(place, "") : list_new();
    outdir_tell_kept(outdir, place, kept);
    return ok;
}

/* What is set aside in PREVIOUS or DISCARDED, by its top names. */
static List *list_aside(const char *directory)
{
    List *names = list_new();
    g_autoptr(GDir) listing = g_dir_open(directory, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));)
        if (!streq(name, JOURNAL) && !streq(name, DRAFTS))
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
    if (!is_there(discarded))
        return true;
    if (!check_trusted(outdir, discarded, error))
        return false;
    g_autofree char *path = path_join(discarded, JOURNAL);
    g_auto(Journal) journal = journal_new();
    journal_read(&journal, path);
    g_autoptr(List) names = list_aside(discarded);
    if (!dispose_of(outdir, discarded, names, &journal, error))
        return false;
    FOR_EACH (const char, name, journal.moved)
        remove_empty_parents(outdir->path, name);
    return file_remove_tree(discarded, error);
}

bool outdir_set_aside(const Outdir *outdir, const char *name, GError **error)
{
    g_autofree char *path = path_join(outdir->path, name);
    g_autofree char *previous = path_join(outdir->path, PREVIOUS);
    if (!is_there(path))
        return note(outdir, WAS_ABSENT, name, error);
    return note(outdir, MOVED, name, error) && move_between(outdir->path, previous, name, error);
}

bool outdir_vouch(const Outdir *outdir, const struct stat *file, GError **error)
{
    g_autofree char *stamp = stamp_of(file);
    return note(outdir, OURS, stamp, error);
}

static bool vouch_in(const char *directory, Words paths, GError **error)
{
    g_autoptr(GString) records = g_string_new(NULL);
    FOR_EACH_WORD (top, paths) {
        g_autoptr(List) files = directory_walk(top, "");
        FOR_EACH (const char, file, files) {
            g_autofree char *path = path_join(top, file);
            struct stat info;
            g_autofree char *stamp = lstat(path, &info) == 0 ? stamp_of(&info) : NULL;
            if (stamp)
                add_record(records, OURS, stamp);
        }
    }
    return directory_make(directory, error) && append_to_journal(directory, records, error);
}

bool outdir_vouch_for_all(const Outdir *outdir, Words paths, GError **error)
{
    g_autofree char *previous = path_join(outdir->path, PREVIOUS);
    return vouch_in(previous, paths, error);
}

bool outdir_sign(const char *tree, GError **error)
{
    return vouch_in(tree, WORDS(tree), error);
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
    return directory_make_parent(path, error) &&
           (rename_if_free(from, path) || fail_errno(error, "cannot create %s", path));
}

bool outdir_commit(const Outdir *outdir, GError **error)
{
    g_autofree char *previous = path_join(outdir->path, PREVIOUS);
    g_autofree char *discarded = path_join(outdir->path, DISCARDED);
    if (!is_there(previous))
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
    return (syncfs(fd) == 0 || fail_errno(error, "cannot write %s", outdir->path)) &&
           outdir_commit(outdir, error);
}

/* A name is noted before it moves, and a roll-back may have been cut short. 0.1.0 kept no journal,
 * and moved only top names. */
static List *list_to_put_back(const char *previous, const Journal *journal)
{
    if (!journal->moved->len)
        return list_aside(previous);
    List *names = list_new();
    FOR_EACH (const char, name, journal->moved) {
        g_autofree char *aside = path_join(previous, name);
        if (is_there(aside))
            list_add(names, name);
    }
    return names;
}

bool outdir_roll_back(const Outdir *outdir, GError **error)
{
    g_autofree char *previous = path_join(outdir->path, PREVIOUS);
    if (!is_there(previous))
        return empty_discarded(outdir, error);
    if (!check_trusted(outdir, previous, error))
        return false;
    g_autofree char *path = path_join(previous, JOURNAL);
    g_auto(Journal) journal = journal_new();
    journal_read(&journal, path);
    g_autoptr(List) returning = list_to_put_back(previous, &journal);
    g_autoptr(List) leaving = list_of(list_words(returning));
    list_add_all(leaving, list_words(journal.absent));
    if (!dispose_of(outdir, outdir->path, leaving, &journal, error))
        return false;
    FOR_EACH (const char, name, journal.absent)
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
    if (!job_note(job, json_pack("{so}", "replacing", json_text(directory)), error))
        return false;
    taken = dirlock_take(directory, error);
    if (taken && !outdir_roll_back(&(Outdir){.path = directory, .job = job}, error))
        g_clear_pointer(&taken, dirlock_release);
    return taken != NULL;
}

bool outdir_settle(Job *job, bool commit, GError **error)
{
    g_autofree char *directory = g_strdup(job_text(job, "replacing"));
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
    if (lock && !(commit ? outdir_commit : outdir_roll_back)(&outdir, error))
        return false;
    return job_note(job, json_pack("{sn}", "replacing"), error);
}
