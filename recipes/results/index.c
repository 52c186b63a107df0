#include "recipes/results/index.h"

#include "core/base/system.h"
#include "core/hash/stamp.h"
#include "recipes/results/model_names.h"

#define INDEX_LIMIT (1 << 30)
#define TOLERATED_OLD_LINES 100 /* so that a small index is not rewritten at every change */
#define MOST_THREADS 8
#define MIXER UINT64_C(0x9e3779b97f4a7c15)

typedef struct {
    const char *name;
    char key[17];    /* of its line in the index file: a hash of its stamp, in hexadecimal */
    GString *digest; /* made here, if the index file has none */
} ResultFile;

typedef struct {
    ResultIndex *index;
    const char *directory;
    int directory_fd;
    GArray *files;      /* of ResultFile */
    GHashTable *lines;  /* the digests in the index file, by key */
    bool rewrites;      /* most of the index file is out of date, so it is begun again */
    GString *additions; /* lines to append to it */
} Loader;

char *results_path(const Workspace *ws, const char *name)
{
    return path_join(ws->state, "results", name);
}

static char *index_path(const Workspace *ws)
{
    return path_join(ws->state, "results.index");
}

/* The key is taken before the file is read, so that a later edit is noticed. It leaves out the
 * device, whose number can change at a restart. */
static bool take_key(int directory, ResultFile *file)
{
    struct stat info;
    if (fstatat(directory, file->name, &info, 0) != 0)
        return false;
    FileStamp stamp = stamp_of_stat(&info);
    uint64_t parts[] = {stamp.inode, (uint64_t)stamp.size, (uint64_t)stamp.modified,
                        (uint64_t)stamp.changed};
    uint64_t hash = DIGEST_VERSION * MIXER;
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        hash = (hash ^ (hash >> 32) ^ parts[i]) * MIXER;
    g_snprintf(file->key, sizeof file->key, "%" G_GINT64_MODIFIER "x", hash);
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
    ResultFile file = {.name = path};
    if (!take_key(AT_FDCWD, &file))
        return;
    g_autoptr(GString) line = g_string_new(NULL);
    g_string_printf(line, "\n%s\t", file.key);
    digest_append(line, path);
    g_string_append_c(line, '\n');
    append_to_index(ws, line);
}

static bool list_file(const char *name, void *data)
{
    const Loader *loader = data;
    if (name[0] == '.' || !g_str_has_suffix(name, RESULT_SUFFIX))
        return true;
    ResultFile file = {.name = g_string_chunk_insert(loader->index->texts, name)};
    if (take_key(loader->directory_fd, &file))
        g_array_append_val(loader->files, file);
    return true;
}

/* Fills `loader->lines`, and gives the number of lines in the index file. */
static size_t read_index(const Loader *loader, const char *path)
{
    GString *text = file_read(path, INDEX_LIMIT, NULL);
    if (!text)
        text = g_string_new(NULL);
    loader->index->file_text = text;
    size_t count = 0;
    char *line = text->str;
    char *end;
    while ((end = memchr(line, '\n', (size_t)(text->str + text->len - line)))) {
        *end = '\0';
        char *tab = strchr(line, '\t');
        if (tab) {
            *tab = '\0';
            g_hash_table_insert(loader->lines, line, tab + 1);
            count++;
        }
        line = end + 1;
    }
    return count;
}

/* Takes the digest. That of a file which is no result becomes a line of `problems`. */
static void add_digest(const Loader *loader, const ResultFile *file, Digest *digest)
{
    ResultIndex *index = loader->index;
    g_autofree char *escaped = g_uri_escape_string(file->name, NULL, FALSE);
    digest->file = g_string_chunk_insert(index->texts, escaped);
    if (!*digest->cell[CELL_PROBLEM]) {
        g_ptr_array_add(index->results, digest);
        return;
    }
    g_autofree char *path = path_join(loader->directory, file->name);
    if (file_exists(path))
        list_addf(index->problems, "results/%s is left out: %s", digest->file,
                  digest->cell[CELL_PROBLEM]);
    g_free(digest);
}

/* False if the index file has no whole line for that file. */
static bool add_from_index(const Loader *loader, const ResultFile *file)
{
    char *line = NULL;
    if (!g_hash_table_steal_extended(loader->lines, file->key, NULL, (void **)&line))
        return false;
    if (loader->rewrites)
        g_string_append_printf(loader->additions, "%s\t%s\n", file->key, line);
    Digest *digest = digest_parse(line);
    if (!digest)
        return false;
    add_digest(loader, file, digest);
    return true;
}

static void digest_file(void *item, void *data)
{
    ResultFile *file = item;
    const Loader *loader = data;
    g_autofree char *path = path_join(loader->directory, file->name);
    file->digest = g_string_new(NULL);
    digest_append(file->digest, path);
}

/* Parsing JSON takes ten times as long as all the rest, so the cores share it. */
static void add_by_parsing(Loader *loader, const GPtrArray *files)
{
    GThreadPool *pool =
        g_thread_pool_new(digest_file, loader, MIN(system_cores(), MOST_THREADS), FALSE, NULL);
    FOR_EACH (ResultFile, file, files)
        g_thread_pool_push(pool, file, NULL);
    g_thread_pool_free(pool, FALSE, TRUE);
    FOR_EACH (const ResultFile, file, files) {
        g_autofree char *line = g_string_free(file->digest, FALSE);
        g_string_append_printf(loader->additions, "%s\t%s\n", file->key, line);
        char *kept = g_string_chunk_insert(loader->index->texts, line);
        add_digest(loader, file, digest_parse(kept));
    }
}

static void add_files(Loader *loader)
{
    g_autoptr(GPtrArray) unknown = g_ptr_array_new();
    for (guint i = 0; i < loader->files->len; i++) {
        ResultFile *file = &g_array_index(loader->files, ResultFile, i);
        if (!add_from_index(loader, file))
            g_ptr_array_add(unknown, file);
    }
    if (unknown->len)
        add_by_parsing(loader, unknown);
}

static void load_digests(ResultIndex *index, const Workspace *ws)
{
    g_autofree char *directory = results_path(ws, NULL);
    g_autofree char *path = index_path(ws);
    g_auto(Fd) directory_fd = file_open_to_read(directory);
    g_autoptr(GArray) files = g_array_new(FALSE, FALSE, sizeof(ResultFile));
    g_autoptr(GHashTable) lines = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GString) additions = g_string_new("\n");
    Loader loader = {
        .index = index,
        .directory = directory,
        .directory_fd = directory_fd,
        .files = files,
        .lines = lines,
        .additions = additions,
    };
    directory_each(directory, list_file, &loader);
    size_t line_count = read_index(&loader, path);
    loader.rewrites = line_count > 2 * (size_t)files->len + TOLERATED_OLD_LINES;
    add_files(&loader);
    if (loader.rewrites)
        unlink(path);
    if (additions->len > 1)
        append_to_index(ws, additions);
}

static int oldest_first(const void *left, const void *right)
{
    const Digest *a = *(const Digest *const *)left;
    const Digest *b = *(const Digest *const *)right;
    int order = strcmp(a->cell[CELL_TIME], b->cell[CELL_TIME]);
    if (order)
        return order;
    if (a->job != b->job)
        return a->job > b->job ? 1 : -1;
    return strverscmp(a->file, b->file);
}

ResultIndex *result_index_load(const Workspace *ws)
{
    ResultIndex *index = g_new(ResultIndex, 1);
    *index = (ResultIndex){
        .results = g_ptr_array_new_with_free_func(g_free),
        .problems = list_new(),
        .texts = g_string_chunk_new(1 << 16),
    };
    load_digests(index, ws);
    g_ptr_array_sort(index->results, oldest_first);
    list_sort(index->problems);
    model_names_qualify(index->results, index->texts);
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
