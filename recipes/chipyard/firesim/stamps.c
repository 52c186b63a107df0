#include "recipes/chipyard/firesim/stamps.h"

#include "core/base/walk.h"
#include "core/hash/hash.h"

/* Workloads' records store digests, so the order of the visits must never change. */
static void walk_source(const char *source, WalkAction (*visit)(const WalkEntry *, void *),
                        void *data)
{
    Walk walk = {.visit = visit, .data = data, .links = FOLLOW_ALL_LINKS, .in_byte_order = true};
    walk_tree(source, "", &walk);
}

static bool is_staged(const WalkEntry *entry)
{
    return entry->kind == WALK_FILE || entry->kind == WALK_DIRECTORY;
}

static WalkAction add_file(const WalkEntry *entry, void *files)
{
    if (entry->kind == WALK_FILE)
        list_add(files, entry->path);
    return WALK_CONTINUE;
}

List *stamps_list_files(const char *source)
{
    List *files = list_new();
    walk_source(source, add_file, files);
    return files;
}

/* A file's stamp includes its ctime, since `mv` and `cp -p` keep its other times. A directory has
 * only its path, since an editor's temporary files change its times. */
static WalkAction add_stamp(const WalkEntry *entry, void *text)
{
    if (is_staged(entry))
        g_string_append_printf(text, "%s\n", entry->path);
    if (entry->kind == WALK_FILE)
        g_string_append_printf(text, "%jd %jd %jd\n", (intmax_t)entry->info.st_size,
                               (intmax_t)file_nanoseconds(entry->info.st_mtim),
                               (intmax_t)file_nanoseconds(entry->info.st_ctim));
    return WALK_CONTINUE;
}

const char *stamps_digest(Chipyard *cy, const char *source)
{
    g_autoptr(GString) text = g_string_new(NULL);
    walk_source(source, add_stamp, text);
    return chipyard_text(cy, "%s", hash_text(text->str).hex);
}

static WalkAction write_dirty_pages(const WalkEntry *entry, void *unused)
{
    if (is_staged(entry)) {
        g_auto(Fd) fd = open(entry->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE);
    }
    return WALK_CONTINUE;
}

void stamps_prepare(const char *source)
{
    walk_source(source, write_dirty_pages, NULL);
}

typedef struct {
    int64_t since; /* in microseconds */
    char *found;
} Search;

static WalkAction stop_at_change(const WalkEntry *entry, void *data)
{
    Search *search = data;
    if (!is_staged(entry) || file_nanoseconds(entry->info.st_ctim) / 1000 <= search->since)
        return WALK_CONTINUE;
    search->found = g_strdup(entry->path);
    return WALK_STOP;
}

const char *stamps_first_change(Chipyard *cy, const char *source, int64_t time)
{
    Search search = {.since = time};
    walk_source(source, stop_at_change, &search);
    return search.found ? chipyard_own(cy, search.found, g_free) : source;
}
