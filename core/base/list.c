#include "core/base/list.h"

List *list_new(void)
{
    return g_ptr_array_new_null_terminated(4, g_free, TRUE);
}

List *list_of(Words words)
{
    List *list = list_new();
    list_add_all(list, words);
    return list;
}

void list_add(List *list, const char *text)
{
    g_ptr_array_add(list, g_strdup(text));
}

void list_addf(List *list, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_ptr_array_add(list, g_strdup_vprintf(format, arguments));
    va_end(arguments);
}

void list_add_all(List *list, Words words)
{
    FOR_EACH_WORD (word, words)
        list_add(list, word);
}

bool list_has(const List *list, const char *text)
{
    return g_strv_contains(list_words(list), text);
}

static int compare_versions(const void *a, const void *b)
{
    return strverscmp(*(Words)a, *(Words)b);
}

void list_sort(List *list)
{
    g_ptr_array_sort(list, compare_versions);
    for (guint i = list->len; i > 1; i--)
        if (streq(list->pdata[i - 1], list->pdata[i - 2]))
            g_ptr_array_remove_index(list, i - 1);
}

Words list_words(const List *list)
{
    static const char *const none[] = {NULL};
    return list && list->len ? (Words)list->pdata : none;
}

char *list_join(const List *list, const char *separator)
{
    return g_strjoinv(separator, (char **)list_words(list));
}

GHashTable *text_set_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}
