#include "recipes/chipyard/firesim/stamps.h"

#include "core/hash/hash.h"

#include <fts.h>

typedef void (*Visit)(const FTSENT *entry, void *data);

static int by_name(const FTSENT **one, const FTSENT **other)
{
    return strcmp((*one)->fts_name, (*other)->fts_name);
}

/* Visits a directory before what is in it. */
static void walk(const char *source, Visit visit, void *data)
{
    FTS *tree = fts_open((char *const *)WORDS(source), FTS_LOGICAL, by_name);
    if (!tree)
        return;
    for (const FTSENT *entry = fts_read(tree); entry; entry = fts_read(tree))
        if (entry->fts_info == FTS_D || entry->fts_info == FTS_F)
            visit(entry, data);
    fts_close(tree);
}

static void add_file(const FTSENT *entry, void *files)
{
    if (entry->fts_info == FTS_F)
        list_add(files, entry->fts_path);
}

List *stamps_list_files(const char *source)
{
    List *files = list_new();
    walk(source, add_file, files);
    return files;
}

/* With ctime, since `mv` and `cp -p` keep a file's other times. Not with a directory's times, which
 * an editor's passing files change. */
static void add_stamp(const FTSENT *entry, void *text)
{
    const struct stat *info = entry->fts_statp;
    g_string_append_printf(text, "%s\n", entry->fts_path);
    if (entry->fts_info == FTS_F)
        g_string_append_printf(text, "%jd %jd %jd\n", (intmax_t)info->st_size,
                               (intmax_t)file_nanoseconds(info->st_mtim),
                               (intmax_t)file_nanoseconds(info->st_ctim));
}

const char *stamps_digest(Chipyard *cy, const char *source)
{
    g_autoptr(GString) text = g_string_new(NULL);
    walk(source, add_stamp, text);
    return chipyard_text(cy, "%s", hash_text(text->str).hex);
}

static void clean_pages(const FTSENT *entry, void *unused)
{
    g_auto(Fd) fd = open(entry->fts_path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE);
}

void stamps_prepare(const char *source)
{
    walk(source, clean_pages, NULL);
}

typedef struct {
    int64_t time;
    char *found;
} Search;

static void find_change(const FTSENT *entry, void *data)
{
    Search *search = data;
    if (!search->found && file_nanoseconds(entry->fts_statp->st_ctim) / 1000 > search->time)
        search->found = g_strdup(entry->fts_path);
}

const char *stamps_first_change(Chipyard *cy, const char *source, int64_t time)
{
    Search search = {.time = time};
    walk(source, find_change, &search);
    return search.found ? chipyard_own(cy, search.found, g_free) : source;
}
