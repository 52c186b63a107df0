#include "core/job/journal.h"

#include "core/base/text.h"

#define COMMAND_SHOWN 1000

char *journal_path(const Workspace *ws)
{
    return path_join(ws->state, "journal");
}

static void format_line(GString *out, const JournalLine *line)
{
    g_string_append_printf(out, "%s " JOB_ID " %s %s\n", line->time, line->id, line->state,
                           line->command);
}

static bool ends_in_torn_line(int fd, off_t size)
{
    char last = '\n';
    return size > 0 && pread(fd, &last, 1, size - 1) == 1 && last != '\n';
}

bool journal_add_locked(const Workspace *ws, const JournalLine *line, GError **error)
{
    g_autofree char *path = journal_path(ws);
    g_autofree char *now = text_time(g_get_real_time());
    g_autofree char *command = text_one_line(line->command, COMMAND_SHOWN);
    JournalLine written = *line;
    written.time = line->time ? line->time : now;
    written.command = command;

    g_auto(Fd) fd = open(path, O_RDWR | O_APPEND | O_CLOEXEC);
    off_t size = fd < 0 ? -1 : lseek(fd, 0, SEEK_END);
    if (size < 0)
        return fail_errno(error, "cannot write %s", path);
    g_autoptr(GString) text = g_string_new(ends_in_torn_line(fd, size) ? "\n" : "");
    format_line(text, &written);
    if (fd_write(fd, text->str, text->len))
        return true;
    fail_errno(error, "cannot write %s", path);
    G_GNUC_UNUSED int undone = ftruncate(fd, size);
    return false;
}

bool journal_add_removal_locked(const Workspace *ws, JobId id, GError **error)
{
    JournalLine line = {.id = id, .state = JOURNAL_REMOVED, .command = "-"};
    return journal_add_locked(ws, &line, error);
}

bool journal_add(const Job *job, const char *state, GError **error)
{
    g_auto(Fd) lock = store_lock(job->ws, error);
    JournalLine line = {.id = job->id, .state = state, .command = job->record.command};
    return lock >= 0 && journal_add_locked(job->ws, &line, error);
}

static bool parse_line(char *text, JournalLine *line)
{
    line->time = strsep(&text, " ");
    line->id = job_id_parse(strsep(&text, " "));
    line->state = strsep(&text, " ");
    line->command = text;
    return line->id && line->command;
}

void journal_cursor_clear(JournalCursor *cursor)
{
    if (cursor->file)
        (void)fclose(cursor->file);
    *cursor = (JournalCursor){0};
}

static void visit_rest(JournalCursor *cursor, void (*visit)(const JournalLine *, void *),
                       void *data)
{
    g_autofree char *text = NULL;
    size_t room = 0;
    (void)fflush(cursor->file); /* its buffer may hold part of a line that was taken back */
    (void)fseeko(cursor->file, cursor->offset, SEEK_SET);
    for (;;) {
        ssize_t length = getline(&text, &room, cursor->file);
        if (length <= 0 || text[length - 1] != '\n')
            return;
        cursor->offset += length;
        text[length - 1] = '\0';
        JournalLine line;
        if (parse_line(text, &line))
            visit(&line, data);
    }
}

bool journal_read(const Workspace *ws, JournalCursor *cursor,
                  void (*visit)(const JournalLine *, void *), void *data)
{
    g_autofree char *path = journal_path(ws);
    if (!cursor->file)
        cursor->file = fopen(path, "re");
    if (!cursor->file) {
        fd_exit_if_exhausted();
        return true;
    }
    /* The path is looked at first, since once it has been replaced the open file is complete. */
    struct stat named = {0}, opened = {0};
    stat(path, &named);
    fstat(fileno(cursor->file), &opened);
    bool is_same = named.st_ino == opened.st_ino && cursor->offset <= opened.st_size;
    if (!visit)
        cursor->offset = opened.st_size;
    else if (cursor->offset < opened.st_size)
        visit_rest(cursor, visit, data);
    if (!is_same)
        journal_cursor_clear(cursor);
    return is_same;
}

typedef struct {
    const Workspace *ws;
    GString *kept;
} Compaction;

static void keep_if_present(const JournalLine *line, void *data)
{
    Compaction *compaction = data;
    g_autofree char *directory = store_job_path(compaction->ws, line->id, NULL);
    if (file_exists(directory))
        format_line(compaction->kept, line);
}

bool journal_compact(const Workspace *ws, GError **error)
{
    g_autofree char *path = journal_path(ws);
    g_autoptr(GString) kept = g_string_new(NULL);
    Compaction compaction = {.ws = ws, .kept = kept};
    g_auto(JournalCursor) cursor = {0};
    /* Most of the work is done before the lock, which submitters wait for. */
    if (!journal_read(ws, &cursor, keep_if_present, &compaction))
        return true; /* someone else has just compacted it */
    g_auto(Fd) lock = store_lock(ws, error);
    if (lock < 0)
        return false;
    if (!journal_read(ws, &cursor, keep_if_present, &compaction))
        return true;
    return file_replace(path, kept->str, 0600, error);
}
