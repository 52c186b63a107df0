#include "core/op/args.h"

#include "core/base/text.h"
#include "core/op/program.h"

Args *args_new(Workspace *ws, const Operation *op, const char *cwd)
{
    Args *args = g_new(Args, 1);
    *args = (Args){.op = op,
                   .ws = ws,
                   .cwd = g_strdup(cwd ? cwd : ws->root),
                   .values = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
                                                   (GDestroyNotify)g_ptr_array_unref)};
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

Args *args_for(const Operation *op, const Args *args)
{
    Args *other = args_new(args->ws, op, args->cwd);
    g_autoptr(GPtrArray) options = operation_options(op);
    FOR_EACH (const Option, option, options) {
        List *values = g_hash_table_lookup(args->values, option->name);
        if (values)
            copy_values((char *)option->name, values, other);
    }
    return other;
}

void args_free(Args *args)
{
    g_hash_table_unref(args->values);
    g_free(args->cwd);
    g_free(args);
}

/* A misspelt name would otherwise read as "not given". Code that several commands share may ask one
 * for an option that only another takes, so any table of the program will do. */
static void require_declared(const Args *args, const char *name)
{
    if (!args->op || operation_declares(args->op, name) || program_declares(name))
        return;
    g_error("no table declares the option '%s'", name);
}

/* NULL if it was not given. */
static List *values_of(const Args *args, const char *name)
{
    List *values = g_hash_table_lookup(args->values, name);
    if (!values)
        require_declared(args, name);
    return values;
}

bool arg_given(const Args *args, const char *name)
{
    return values_of(args, name) != NULL;
}

Words arg_words(const Args *args, const char *name)
{
    return list_words(values_of(args, name));
}

const char *arg_text(const Args *args, const char *name)
{
    const List *values = values_of(args, name);
    if (values)
        return values->pdata[values->len - 1];
    const Option *option = args->op ? operation_own_option(args->op, name) : NULL;
    return option ? option->fallback : NULL;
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
    for (const char *at = text; *at; at++) {
        if (g_str_has_prefix(at, "\\,")) {
            g_string_append_c(piece, ',');
            at++;
        } else if (*at == ',') {
            list_add(pieces, g_strstrip(piece->str));
            g_string_truncate(piece, 0);
        } else {
            g_string_append_c(piece, *at);
        }
    }
    list_add(pieces, g_strstrip(piece->str));
    return pieces;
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
    if (!g_hash_table_contains(args->values, name))
        require_declared(args, name);
    if (value)
        g_hash_table_insert(args->values, g_strdup(name), list_of(WORDS(value)));
    else
        g_hash_table_remove(args->values, name);
}

void arg_add(Args *args, const char *name, const char *value)
{
    List *values = values_of(args, name);
    if (values)
        list_add(values, value);
    else
        arg_set(args, name, value);
}

/* The words of a command, but for its name. */
typedef struct {
    List *positionals;
    List *named;
    List *after_dashes;
} CommandParts;

static void add_named(List *words, const Option *option, const char *value)
{
    if (!option_takes_value(option)) {
        list_addf(words, "--%s%s", streq(value, "true") ? "" : "no-", option->name);
    } else if (value[0] == '-') {
        list_addf(words, "--%s=%s", option->name, value);
    } else {
        list_addf(words, "--%s", option->name);
        list_add(words, value);
    }
}

static void add_values(CommandParts *parts, const Args *args, const Option *option, bool brief)
{
    bool shorten = brief && (option->type == OPTION_INPUT || option->type == OPTION_OUTPUT);
    FOR_EACH_WORD (value, arg_words(args, option->name)) {
        const char *shown = shorten ? workspace_short_path(args->ws, value) : value;
        if (!(option->flags & POSITIONAL))
            add_named(parts->named, option, shown);
        else if (option->flags & REMAINDER || shown[0] == '-' || parts->after_dashes->len)
            list_add(parts->after_dashes, shown);
        else
            list_add(parts->positionals, shown);
    }
}

/* The operation's name, in which an upper-case word takes the first of `positionals`. */
static List *name_words(const Operation *op, List *positionals)
{
    List *words = list_new();
    g_auto(GStrv) name = g_strsplit(op->name, " ", -1);
    FOR_EACH_WORD (word, name) {
        if (g_ascii_isupper(*word) && positionals->len)
            g_ptr_array_add(words, g_ptr_array_steal_index(positionals, 0));
        else
            list_add(words, word);
    }
    return words;
}

List *args_to_words(const Args *args, bool brief)
{
    g_autoptr(List) positionals = list_new();
    g_autoptr(List) named = list_new();
    g_autoptr(List) after_dashes = list_new();
    CommandParts parts = {.positionals = positionals, .named = named, .after_dashes = after_dashes};
    g_autoptr(GPtrArray) options = operation_options(args->op);
    bool has_remainder = false;
    FOR_EACH (const Option, option, options) {
        has_remainder |= (option->flags & REMAINDER) != 0;
        add_values(&parts, args, option, brief);
    }
    g_autoptr(List) name = name_words(args->op, positionals);
    List *words = list_of(WORDS(name->pdata[0]));
    /* A remainder would take options that follow the whole name for its own. */
    if (has_remainder)
        list_add_all(words, list_words(named));
    list_add_all(words, list_words(name) + 1);
    list_add_all(words, list_words(positionals));
    if (!has_remainder)
        list_add_all(words, list_words(named));
    if (after_dashes->len)
        list_add(words, "--");
    list_add_all(words, list_words(after_dashes));
    return words;
}

char *args_fill_path(const Args *args, const char *pattern)
{
    g_autoptr(GString) path = g_string_new(NULL);
    const char *rest = pattern;
    for (const char *open = strchr(rest, '{'); open; open = strchr(rest, '{')) {
        const char *close = strchr(open, '}');
        g_autofree char *name = g_strndup(open + 1, (size_t)(close - open - 1));
        const char *value = arg_text(args, name);
        if (!value)
            return NULL;
        g_string_append_len(path, rest, open - rest);
        g_string_append(path, value);
        rest = close + 1;
    }
    return g_strconcat(path->str, rest, NULL);
}

char *args_place(const Args *args)
{
    const char *trigger = args->op->flags & OP_WRITE ? args->op->path : NULL;
    if (!trigger || !strchr(trigger, '/'))
        return g_strdup("");
    char *place = args_fill_path(args, trigger);
    if (!place)
        return g_strdup("");
    *strrchr(place, '/') = '\0';
    return place;
}
