#include "core/store/outdir_journal.h"

#include "core/base/walk.h"

#define JOURNAL_LIMIT (1 << 30)

char *outdir_journal_stamp(const struct stat *file)
{
    return g_strdup_printf("%ju %jd %jd", (uintmax_t)file->st_ino, (intmax_t)file->st_size,
                           (intmax_t)file_nanoseconds(file->st_mtim));
}

static void add_record(GString *records, RecordKind kind, const char *text)
{
    g_string_append_c(records, (char)kind);
    g_string_append_len(records, text, (gssize)strlen(text) + 1);
}

static bool append_records(const char *directory, const GString *records, GError **error)
{
    if (!directory_make(directory, error))
        return false;
    g_autofree char *path = path_join(directory, OUTDIR_JOURNAL);
    g_auto(Fd) fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOFOLLOW, 0666);
    if (fd < 0 || !fd_write(fd, records->str, records->len))
        return fail_errno(error, "cannot write %s", path);
    return true;
}

bool outdir_journal_add(const char *directory, RecordKind kind, const char *text, GError **error)
{
    g_autoptr(GString) record = g_string_new(NULL);
    add_record(record, kind, text);
    return append_records(directory, record, error);
}

static WalkAction record_as_ours(const WalkEntry *entry, void *records)
{
    if (entry->kind == WALK_FILE || entry->kind == WALK_OTHER) {
        g_autofree char *stamp = outdir_journal_stamp(&entry->info);
        add_record(records, RECORD_OURS, stamp);
    }
    return WALK_CONTINUE;
}

bool outdir_journal_add_files(const char *directory, Words paths, GError **error)
{
    g_autoptr(GString) records = g_string_new(NULL);
    FOR_EACH_WORD (path, paths)
        walk_tree(path, "", &(Walk){.visit = record_as_ours, .data = records});
    return append_records(directory, records, error);
}

/* Whether a name from a journal is relative and has no `.` or `..` in it. */
static bool stays_inside(const char *name)
{
    g_autofree char *plain = g_canonicalize_filename(name, "/");
    return *name && streq(plain + 1, name);
}

static void take_record(OutdirJournal *journal, char kind, const char *text)
{
    if (kind == RECORD_OURS)
        g_hash_table_add(journal->ours, g_strdup(text));
    else if (kind == RECORD_MOVED && stays_inside(text))
        list_add(journal->moved, text);
    else if (kind == RECORD_WAS_ABSENT && stays_inside(text))
        list_add(journal->absent, text);
}

/* A last record that lacks its zero byte was torn, and is left out. */
static void read_records(OutdirJournal *journal, const char *path)
{
    g_autoptr(GString) text = file_read(path, JOURNAL_LIMIT, NULL);
    if (!text)
        return;
    const char *end = text->str + text->len;
    for (const char *record = text->str; record + strlen(record) < end;
         record += strlen(record) + 1)
        take_record(journal, record[0], record + 1);
}

OutdirJournal *outdir_journal_read(const char *directory)
{
    OutdirJournal *journal = g_new(OutdirJournal, 1);
    *journal = (OutdirJournal){.moved = list_new(), .absent = list_new(), .ours = text_set_new()};
    g_autofree char *path = path_join(directory, OUTDIR_JOURNAL);
    read_records(journal, path);
    return journal;
}

static WalkAction read_if_journal(const WalkEntry *entry, void *journal)
{
    if (streq(entry->base_name, OUTDIR_JOURNAL))
        read_records(journal, entry->path);
    return WALK_CONTINUE;
}

void outdir_journal_read_signed(OutdirJournal *journal, const char *base, const char *name)
{
    walk_tree(base, name, &(Walk){.visit = read_if_journal, .data = journal});
}

bool outdir_journal_has_file(const OutdirJournal *journal, const struct stat *file)
{
    g_autofree char *stamp = outdir_journal_stamp(file);
    return g_hash_table_contains(journal->ours, stamp);
}

void outdir_journal_free(OutdirJournal *journal)
{
    g_ptr_array_unref(journal->moved);
    g_ptr_array_unref(journal->absent);
    g_hash_table_unref(journal->ours);
    g_free(journal);
}
