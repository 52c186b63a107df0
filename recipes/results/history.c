#include "recipes/results/history.h"

#include "core/store/hash.h"

#define INDEX_LIMIT (1 << 30)
#define SPARE_LINES 100 /* out-of-date ones that never call for a new index */

typedef struct {
    History *history;
    GHashTable *known; /* the index: digests by key */
    GString *key;
    GString *additions;
} Loader;

char *history_path(const Workspace *ws, const char *name)
{
    return path_join(ws->state, "results", name);
}

static char *index_path(const Workspace *ws)
{
    return path_join(ws->state, "results.index");
}

/* NAME VERSION STAMP. Taken before the file is read, so that a later edit is noticed. */
static void set_key(GString *key, const char *path)
{
    g_string_append_uri_escaped(g_string_truncate(key, 0), strrchr(path, '/') + 1, NULL, FALSE);
    hash_append_stamp(g_string_append(key, " " DIGEST_VERSION " "), path);
}

/* The lines begin with a newline, which ends any torn line before them. */
static void append_to_index(const Workspace *ws, const GString *lines)
{
    g_autofree char *path = index_path(ws);
    g_auto(Fd) fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOFOLLOW, 0666);
    if (fd >= 0)
        fd_write(fd, lines->str, lines->len);
}

void history_note(const Workspace *ws, const char *path)
{
    g_autoptr(GString) line = g_string_new(NULL);
    set_key(line, path);
    digest_append(g_string_append_c(g_string_prepend_c(line, '\n'), '\t'), path);
    append_to_index(ws, line);
}

/* Gives the number of lines. */
static size_t read_index(Loader *loader, const Workspace *ws)
{
    g_autofree char *path = index_path(ws);
    GString *text = file_read(path, INDEX_LIMIT, NULL);
    text = loader->history->index = text ? text : g_string_new(NULL);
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

static Result *digest_anew(Loader *loader, const char *path)
{
    GString *additions = loader->additions;
    g_string_append_printf(additions, "%s\t", loader->key->str);
    size_t start = additions->len;
    digest_append(additions, path);
    return digest_parse(g_string_chunk_insert_len(loader->history->texts, additions->str + start,
                                                  (gssize)(additions->len - start - 1)));
}

static void load_result(Loader *loader, const char *path)
{
    History *history = loader->history;
    set_key(loader->key, path);
    char *line = g_hash_table_lookup(loader->known, loader->key->str);
    g_autofree Result *result = line ? digest_parse(line) : NULL;
    if (!result)
        result = digest_anew(loader, path);
    result->file = g_string_chunk_insert_len(history->texts, loader->key->str,
                                             (gssize)strcspn(loader->key->str, " "));
    if (!*result->cell[R_PROBLEM])
        g_ptr_array_add(history->results, g_steal_pointer(&result));
    else if (file_exists(path))
        list_addf(history->problems, "results/%s is left out: %s", result->file,
                  result->cell[R_PROBLEM]);
}

static int compare_ages(const void *left, const void *right)
{
    const Result *a = *(const Result *const *)left, *b = *(const Result *const *)right;
    int order = strcmp(a->cell[R_TIME], b->cell[R_TIME]);
    return order              ? order
           : a->job != b->job ? a->job > b->job ? 1 : -1
                              : strverscmp(a->file, b->file);
}

History *history_load(const Workspace *ws)
{
    History *history = g_new(History, 1);
    *history = (History){g_ptr_array_new_with_free_func(g_free), list_new(),
                         .texts = g_string_chunk_new(1 << 16)};
    g_autoptr(GHashTable) known = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GString) key = g_string_new(NULL);
    g_autoptr(GString) additions = g_string_new("\n");
    Loader loader = {history, known, key, additions};
    size_t lines = read_index(&loader, ws), files = 0;

    g_autofree char *results = history_path(ws, NULL);
    g_autoptr(GDir) directory = g_dir_open(results, 0, NULL);
    for (const char *name; directory && (name = g_dir_read_name(directory)); files++) {
        g_autofree char *path = g_strconcat(results, "/", name, NULL);
        if (name[0] != '.' && g_str_has_suffix(name, RESULT_SUFFIX))
            load_result(&loader, path);
    }
    g_autofree char *index = index_path(ws);
    if (lines > 2 * files + SPARE_LINES)
        unlink(index);
    if (additions->len > 1)
        append_to_index(ws, additions);
    g_ptr_array_sort(history->results, compare_ages);
    list_sort(history->problems);
    return history;
}

void history_free(History *history)
{
    g_ptr_array_unref(history->results);
    g_ptr_array_unref(history->problems);
    g_string_free(history->index, TRUE);
    g_string_chunk_free(history->texts);
    g_free(history);
}
