#include "recipes/results/shapes.h"

#include "core/hash/hash.h"

#define LONGEST_TEXT 28
#define SHOWN_DIGITS 8

static char *without_element(const char *shape)
{
    size_t length = strspn(shape, G_CSET_DIGITS "?x");
    if (length && shape[length - 1] == 'x')
        length--;
    return length ? g_strndup(shape, length) : g_strdup("()");
}

static char *join_with_counts(const List *items)
{
    g_autoptr(List) counted = list_new();
    guint count = 0;
    FOR_EACH (const char, item, items) {
        count++;
        if (streq(item, array_item(items, item_index + 1)))
            continue;
        if (count > 1)
            list_addf(counted, "%s*%u", item, count);
        else
            list_add(counted, item);
        count = 0;
    }
    return list_join(counted, ",");
}

/* A text that is too long to show ends in a hash of it all, so that it still tells shapes apart. */
char *shapes_dimensions(const List *shapes)
{
    if (!shapes)
        return g_strdup("");
    if (!shapes->len)
        return g_strdup(NO_INPUTS);
    g_autoptr(List) dimensions = list_new();
    FOR_EACH (const char, shape, shapes)
        g_ptr_array_add(dimensions, without_element(shape));
    g_autofree char *text = join_with_counts(dimensions);
    if (strlen(text) <= LONGEST_TEXT)
        return g_steal_pointer(&text);
    int kept = LONGEST_TEXT - SHOWN_DIGITS - (int)strlen("..");
    return g_strdup_printf("%.*s..%.*s", kept, text, SHOWN_DIGITS, hash_text(text).hex);
}
