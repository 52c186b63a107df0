#include "recipes/results/index.h"

#include "core/base/machine.h"
#include "recipes/results/namesakes.h"

#include <dirent.h>

#define INDEX_LIMIT (1 << 30)
#define SPARE_LINES 100 /* out-of-date ones that never call for a new index */
#define MOST_THREADS 8
#define MIXER UINT64_C(0x9e3779b97f4a7c15)

typedef struct {
    const char *name;
    char stamp[17];
    GString *digest; /* if the index has none */
} Entry;

typedef struct {
    ResultIndex *index;
    const char *directory;
    GHashTable *known;  /* the index: digests by stamp */
    bool replaces;      /* the index, most of which is out of date */
    GString *additions; /* to it */
} Loader;

char *results_path(const Workspace *ws, const char *name)
{
    return path_join(ws->state, "results", name);
}

static char *index_path(const Workspace *ws)
{
    return path_join(ws->state, "results.index");
}

/* Taken before the file is read, so that a later edit is noticed. */
static bool take_stamp(int directory, Entry *entry)
{
    struct stat info;
    if (fstatat(directory, entry->name, &info, 0) != 0)
        return false;
    uint64_t parts[] = {info.st_ino, (uint64_t)info.st_size, (uint64_t)info.st_mtim.tv_sec,
                        (uint64_t)info.st_ctim.tv_sec, (uint64_t)info.st_ctim.tv_nsec},
             stamp = DIGEST_VERSION;
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        stamp = (stamp ^ stamp >> 32 ^ parts[i]) * MIXER;
    g_snprintf(entry->stamp, sizeof entry->stamp, "%" G_GINT64_MODIFIER "x", stamp);
    return true;
}

/* The lines begin with a newline, which ends any torn line before them. */
static void append_to_index(const Workspace *ws, const GString *lines)
{
    g_autofree char *path = index_path(ws);
    g_auto(Fd) fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOFOLLOW, 0666);
    if (fd >= 0)
        fd_write(fd, lines->str, lines->len);
}

void result_index_add(const Workspace *ws, const char *path)
{
    Entry entry = {path};
    if (!take_stamp(AT_FDCWD, &entry))
        return;
    g_autoptr(GString) line = g_string_new(NULL);
    g_string_printf(line, "\n%s\t", entry.stamp);
    digest_append(line, path);
    append_to_index(ws, g_string_append_c(line, '\n'));
}

static GArray *list_entries(const Loader *loader)
{
    GArray *entries = g_array_new(FALSE, FALSE, sizeof(Entry));
    DIR *directory = opendir(loader->directory);
    for (const struct dirent *file; directory && (file = readdir(directory));) {
        Entry entry = {g_string_chunk_insert(loader->index->texts, file->d_name)};
        if (entry.name[0] != '.' && g_str_has_suffix(entry.name, RESULT_SUFFIX) &&
            take_stamp(dirfd(directory), &entry))
            g_array_append_val(entries, entry);
    }
    if (directory)
        closedir(directory);
    return entries;
}

/* Gives the number of lines. */
static size_t read_index(Loader *loader, const Workspace *ws)
{
    g_autofree char *path = index_path(ws);
    GString *text = file_read(path, INDEX_LIMIT, NULL);
    text = loader->index->file_text = text ? text : g_string_new(NULL);
    size_t lines = 0;
    for (char *line = text->str, *end;
         (end = memchr(line, '\n', (size_t)(text->str + text->len - line))); line = end + 1) {
        *end = '\0';
        char *key = strsep(&line, "\t");
        if (line)
            g_hash_table_insert(loader->known, key, line);
        lines += line != NULL;
    }
    return lines;
}

/* Takes the result. */
static void add_result(const Loader *loader, const Entry *entry, Digest *result)
{
    ResultIndex *index = loader->index;
    g_autofree char *escaped = g_uri_escape_string(entry->name, NULL, FALSE);
    result->file = g_string_chunk_insert(index->texts, escaped);
    if (!*result->cell[R_PROBLEM]) {
        g_ptr_array_add(index->results, result);
        return;
    }
    g_autofree char *path = path_join(loader->directory, entry->name);
    if (file_exists(path))
        list_addf(index->problems, "results/%s is left out: %s", result->file,
                  result->cell[R_PROBLEM]);
    g_free(result);
}

static bool add_known(const Loader *loader, const Entry *entry)
{
    char *line = NULL;
    if (!g_hash_table_steal_extended(loader->known, entry->stamp, NULL, (void **)&line))
        return false;
    if (loader->replaces)
        g_string_append_printf(loader->additions, "%s\t%s\n", entry->stamp, line);
    Digest *result = digest_parse(line);
    if (result)
        add_result(loader, entry, result);
    return result != NULL;
}

static void digest_entry(void *data, void *loader)
{
    Entry *entry = data;
    g_autofree char *path = path_join(((const Loader *)loader)->directory, entry->name);
    entry->digest = g_string_new(NULL);
    digest_append(entry->digest, path);
}

/* Parsing JSON takes ten times as long as all the rest, so the cores share it. */
static void add_unknown(Loader *loader, const GPtrArray *entries)
{
    GThreadPool *pool =
        g_thread_pool_new(digest_entry, loader, MIN(machine_cores(), MOST_THREADS), FALSE, NULL);
    FOR_EACH (Entry, entry, entries)
        g_thread_pool_push(pool, entry, NULL);
    g_thread_pool_free(pool, FALSE, TRUE);
    FOR_EACH (const Entry, entry, entries) {
        g_autofree char *line = g_string_free(entry->digest, FALSE);
        g_string_append_printf(loader->additions, "%s\t%s\n", entry->stamp, line);
        add_result(loader, entry, digest_parse(g_string_chunk_insert(loader->index->texts, line)));
    }
}

static int compare_ages(const void *left, const void *right)
{
    const Digest *a = *(const Digest *const *)left, *b = *(const Digest *const *)right;
    int order = strcmp(a->cell[R_TIME], b->cell[R_TIME]);
    return order              ? order
           : a->job != b->job ? a->job > b->job ? 1 : -1
                              : strverscmp(a->file, b->file);
}

static void load_results(ResultIndex *index, const Workspace *ws)
{
    g_autofree char *directory = results_path(ws, NULL);
    g_autofree char *path = index_path(ws);
    g_autoptr(GHashTable) known = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GString) additions = g_string_new("\n");
    Loader loader = {index, directory, known, .additions = additions};
    g_autoptr(GArray) entries = list_entries(&loader);
    g_autoptr(GPtrArray) unknown = g_ptr_array_new();
    loader.replaces = read_index(&loader, ws) > 2 * (size_t)entries->len + SPARE_LINES;
    for (guint i = 0; i < entries->len; i++)
        if (!add_known(&loader, &g_array_index(entries, Entry, i)))
            g_ptr_array_add(unknown, &g_array_index(entries, Entry, i));
    if (unknown->len)
        add_unknown(&loader, unknown);
    if (loader.replaces)
        unlink(path);
    if (additions->len > 1)
        append_to_index(ws, additions);
}

ResultIndex *result_index_load(const Workspace *ws)
{
    ResultIndex *index = g_new(ResultIndex, 1);
    *index = (ResultIndex){g_ptr_array_new_with_free_func(g_free), list_new(),
                           .texts = g_string_chunk_new(1 << 16)};
    load_results(index, ws);
    g_ptr_array_sort(index->results, compare_ages);
    list_sort(index->problems);
    namesakes_separate(index->results, index->texts);
    return index;
}

void result_index_free(ResultIndex *index)
{
    g_ptr_array_unref(index->results);
    g_ptr_array_unref(index->problems);
    g_string_free(index->file_text, TRUE);
    g_string_chunk_free(index->texts);
    g_free(index);
}
