#include "core/op/args.h"

#include "core/base/text.h"

Args *args_new(Workspace *ws, const Operation *op, const char *cwd)
{
    Args *args = g_new(Args, 1);
    *args = (Args){
        op, ws, g_strdup(cwd ? cwd : ws->root),
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref)};
    return args;
}

static void copy_values(void *name, void *values, void *copy)
{
    g_hash_table_insert(((Args *)copy)->values, g_strdup(name), list_of(list_words(values)));
}

Args *args_copy(const Args *args)
{
    Args *copy = args_new(args->ws, args->op, args->cwd);
    g_hash_table_foreach(args->values, copy_values, copy);
    return copy;
}

void args_free(Args *args)
{
    g_hash_table_unref(args->values);
    g_free(args->cwd);
    g_free(args);
}

bool arg_given(const Args *args, const char *name)
{
    return g_hash_table_contains(args->values, name);
}

Words arg_words(const Args *args, const char *name)
{
    return list_words(g_hash_table_lookup(args->values, name));
}

const char *arg_text(const Args *args, const char *name)
{
    const List *values = g_hash_table_lookup(args->values, name);
    if (values)
        return values->pdata[values->len - 1];
    for (int i = 0; args->op && i < MOST_OPTION_TABLES; i++)
        FOR_EACH_ROW (Option, option, args->op->options[i], name)
            if (streq(option->name, name))
                return option->fallback;
    return NULL;
}

bool arg_flag(const Args *args, const char *name)
{
    return streq(arg_text(args, name), "true");
}

int64_t arg_int(const Args *args, const char *name)
{
    const char *text = arg_text(args, name);
    return text ? g_ascii_strtoll(text, NULL, 10) : 0;
}

double arg_real(const Args *args, const char *name)
{
    const char *text = arg_text(args, name);
    return text ? g_ascii_strtod(text, NULL) : 0;
}

double arg_seconds(const Args *args, const char *name)
{
    const char *text = arg_text(args, name);
    double seconds = 0;
    return text && text_parse_duration(text, &seconds, NULL) ? seconds : 0;
}

List *split_commas(const char *text)
{
    List *pieces = list_new();
    g_autoptr(GString) piece = g_string_new(NULL);
    for (;; text++) {
        if (*text && *text != ',') {
            text += g_str_has_prefix(text, "\\,");
            g_string_append_c(piece, *text);
            continue;
        }
        list_add(pieces, g_strstrip(piece->str));
        g_string_truncate(piece, 0);
        if (!*text)
            return pieces;
    }
}

List *arg_split(const Args *args, const char *name)
{
    List *all = list_new();
    FOR_EACH_WORD (value, arg_words(args, name))
        g_ptr_array_extend_and_steal(all, split_commas(value));
    return all;
}

void arg_set(Args *args, const char *name, const char *value)
{
    if (value)
        g_hash_table_insert(args->values, g_strdup(name), list_of(WORDS(value)));
    else
        g_hash_table_remove(args->values, name);
}

void arg_add(Args *args, const char *name, const char *value)
{
    List *values = g_hash_table_lookup(args->values, name);
    if (values)
        list_add(values, value);
    else
        arg_set(args, name, value);
}

static void add_option(List *words, const Option *option, const char *value)
{
    if (option->type == OPTION_FLAG || option->type == OPTION_SWITCH)
        list_addf(words, "--%s%s", streq(value, "true") ? "" : "no-", option->name);
    else if (value[0] == '-')
        list_addf(words, "--%s=%s", option->name, value);
    else {
        list_addf(words, "--%s", option->name);
        list_add(words, value);
    }
}

List *args_to_words(const Args *args, bool brief)
{
    g_autoptr(List) positionals = list_new();
    g_autoptr(List) named = list_new();
    g_autoptr(List) after_dashes = list_new();
    g_autoptr(GPtrArray) options = operation_options(args->op);
    bool has_remainder = false;
    FOR_EACH (const Option, option, options) {
        has_remainder |= (option->flags & REMAINDER) != 0;
        bool shorten = brief && (option->type == OPTION_INPUT || option->type == OPTION_OUTPUT);
        FOR_EACH_WORD (value, arg_words(args, option->name)) {
            const char *shown = shorten ? workspace_short_path(args->ws, value) : value;
            if (!(option->flags & POSITIONAL))
                add_option(named, option, shown);
            else if (option->flags & REMAINDER || shown[0] == '-' || after_dashes->len)
                list_add(after_dashes, shown);
            else
                list_add(positionals, shown);
        }
    }
    List *words = list_new();
    g_auto(GStrv) name = g_strsplit(args->op->name, " ", -1);
    FOR_EACH_WORD (word, name) {
        g_ptr_array_add(words, g_ascii_isupper(*word) && positionals->len
                                   ? g_ptr_array_steal_index(positionals, 0)
                                   : g_strdup(word));
        if (has_remainder) { /* which would take options after the name for its own */
            list_add_all(words, list_words(named));
            g_ptr_array_set_size(named, 0);
        }
    }
    list_add_all(words, list_words(positionals));
    list_add_all(words, list_words(named));
    if (after_dashes->len)
        list_add(words, "--");
    list_add_all(words, list_words(after_dashes));
    return words;
}

char *args_fill_path(const Args *args, const char *pattern)
{
    g_autoptr(GString) path = g_string_new(NULL);
    for (const char *open; (open = strchr(pattern, '{')); pattern = strchr(open, '}') + 1) {
        g_autofree char *name = g_strndup(open + 1, strcspn(open + 1, "}"));
        const char *value = arg_text(args, name);
        if (!value)
            return NULL;
        g_string_append(g_string_append_len(path, pattern, open - pattern), value);
    }
    return g_strconcat(path->str, pattern, NULL);
}

char *args_place(const Args *args)
{
    const char *path = args->op->path;
    char *place =
        path && strchr(path, '/') && args->op->flags & OP_WRITE ? args_fill_path(args, path) : NULL;
    if (!place)
        return g_strdup("");
    *strrchr(place, '/') = '\0';
    return place;
}
