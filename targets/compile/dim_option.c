#include "targets/compile/dim_option.h"

#include "core/plan/plan.h"

static size_t name_length(const char *setting)
{
    return (size_t)(strrchr(setting, '=') - setting);
}

List *dim_settings_like(const List *settings, const char *setting)
{
    size_t length = name_length(setting);
    List *alike = list_new();
    FOR_EACH (const char, other, settings)
        if (name_length(other) == length && strncmp(other, setting, length) == 0)
            list_add(alike, other);
    return alike;
}

/* A comma before the first `=` is part of a name. */
static List *split_pieces(const char *text)
{
    int start = (int)strcspn(text, "=");
    g_auto(GStrv) rest = g_strsplit(text + start, ",", -1);
    List *pieces = list_new();
    list_addf(pieces, "%.*s%s", start, text, rest[0] ? rest[0] : "");
    if (rest[0])
        list_add_all(pieces, (Words)rest + 1);
    return pieces;
}

/* `text` is the value of one --dim. A size without a name has the name before it. */
static bool read_value(const char *text, List *settings, GError **error)
{
    g_autoptr(List) pieces = split_pieces(text);
    const char *name = "";
    FOR_EACH (char, piece, pieces) {
        char *size = piece;
        char *equals = strrchr(piece, '=');
        if (equals) {
            *equals = '\0';
            name = g_strstrip(piece);
            size = equals + 1;
        }
        guint64 number = 0;
        bool is_size =
            g_ascii_string_to_unsigned(g_strstrip(size), 10, 0, INT64_MAX, &number, NULL);
        if (!*name || !is_size)
            return fail_syntax(error,
                               "--dim takes a name and a whole number, as in batch=1, or batch=1,8 "
                               "for a sweep; not '%s'",
                               text);
        list_addf(settings, "%s=%" G_GUINT64_FORMAT, name, number);
    }
    return true;
}

/* A later --dim may only repeat what an earlier one has said of a name. */
static bool check_agrees(const List *earlier, const char *setting, GError **error)
{
    g_autoptr(List) alike = dim_settings_like(earlier, setting);
    if (!alike->len || list_has(alike, setting))
        return true;
    const char *first = alike->pdata[0];
    return fail_syntax(error, "--dim %s contradicts --dim %s; to try both, write --dim %s,%s",
                       setting, first, first, setting + name_length(setting) + 1);
}

/* Adds what one --dim says to `all`. */
static bool add_value(List *all, const char *text, GError **error)
{
    g_autoptr(List) settings = list_new();
    if (!read_value(text, settings, error))
        return false;
    if (all->len + settings->len > MOST_CHILDREN)
        return fail(error, E2BIG, "--dim has more than the limit of %d sizes; split it up",
                    MOST_CHILDREN);
    FOR_EACH (const char, setting, settings)
        if (!check_agrees(all, setting, error))
            return false;
    FOR_EACH (const char, setting, settings)
        if (!list_has(all, setting))
            list_add(all, setting);
    return true;
}

List *dim_settings_read(Words values, GError **error)
{
    g_autoptr(List) all = list_new();
    FOR_EACH_WORD (text, values)
        if (!add_value(all, text, error))
            return NULL;
    return g_steal_pointer(&all);
}

bool dim_option_is_sweep(const Args *args)
{
    g_autoptr(List) settings = dim_settings_read(arg_words(args, "dim"), NULL);
    FOR_EACH (const char, setting, settings) {
        g_autoptr(List) alike = dim_settings_like(settings, setting);
        if (alike->len > 1)
            return true;
    }
    return false;
}
