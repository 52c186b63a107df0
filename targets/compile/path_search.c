#include "targets/compile/path_search.h"

#include "core/base/files.h"
#include "targets/compile/flag_parser.h"

struct PathSearch {
    GHashTable *directories; /* those that were read, as they were spelt */
    GHashTable *prefixes;    /* of the paths in those, up to each separator in a name */
};

PathSearch *path_search_new(void)
{
    PathSearch *search = g_new(PathSearch, 1);
    search->directories = text_set_new();
    search->prefixes = text_set_new();
    return search;
}

void path_search_free(PathSearch *search)
{
    g_hash_table_unref(search->directories);
    g_hash_table_unref(search->prefixes);
    g_free(search);
}

/* `directory` is empty, or ends with a slash. */
static void read_prefixes(PathSearch *search, const char *directory)
{
    g_autoptr(List) names = directory_read(*directory ? directory : ".", SIZE_MAX);
    FOR_EACH (const char, name, names) {
        for (const char *at = name; *at; at++) {
            if (!strchr(FLAG_SEPARATORS, *at))
                continue;
            char *prefix = g_strdup_printf("%s%.*s", directory, (int)(at - name), name);
            g_hash_table_add(search->prefixes, prefix);
        }
    }
}

/* Whether some file's path begins with `text` and then a separator. */
static bool is_prefix_of_a_path(PathSearch *search, const char *text)
{
    const char *slash = strrchr(text, '/');
    g_autofree char *directory = g_strndup(text, slash ? (size_t)(slash + 1 - text) : 0);
    if (g_hash_table_add(search->directories, g_strdup(directory)))
        read_prefixes(search, directory);
    return g_hash_table_contains(search->prefixes, text);
}

/* Adds the text from `start` up to each later separator, for as long as a path could go on. */
static void add_spans_from(PathSearch *search, const char *start, GHashTable *candidates)
{
    for (const char *end = start;; end++) {
        end += strcspn(end, FLAG_SEPARATORS);
        g_autofree char *span = g_strndup(start, (size_t)(end - start));
        g_hash_table_add(candidates, g_strdup(span));
        if (!*end || !is_prefix_of_a_path(search, span))
            return;
    }
}

static void add_spans(PathSearch *search, const char *value, GHashTable *candidates)
{
    for (const char *at = value; *at; at++)
        if (at == value || strchr(FLAG_SEPARATORS, at[-1]))
            add_spans_from(search, at, candidates);
}

static void add_pieces(const char *value, const char *separators, GHashTable *candidates)
{
    g_auto(GStrv) pieces = g_strsplit_set(value, separators, -1);
    FOR_EACH_WORD (piece, pieces)
        g_hash_table_add(candidates, g_strdup(piece));
}

List *path_search_find(PathSearch *search, const char *value, bool across_separators)
{
    g_autoptr(GHashTable) candidates = text_set_new();
    g_hash_table_add(candidates, g_strdup(value));
    add_pieces(value, FLAG_SEPARATORS, candidates);
    add_pieces(value, FLAG_WORD_SEPARATORS, candidates);
    if (across_separators)
        add_spans(search, value, candidates);

    g_autofree void **paths = g_hash_table_get_keys_as_array(candidates, NULL);
    List *found = list_new();
    FOR_EACH_WORD (path, paths)
        if (*path && file_exists(path))
            list_add(found, path);
    list_sort(found);
    return found;
}
