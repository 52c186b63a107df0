#include "targets/compile/flag_parser.h"

#include "core/base/files.h"
#include "core/base/text.h"
#include "targets/model/model.h"

#define LONGEST_ARGUMENT_KIB 128 /* Linux's own limit, with the NUL */
#define MOST_MIB 2               /* for all flags and flag files, each time that one is named */
#define MOST_PIECES 100000
#define DEEPEST_FILE 32
#define BLANKS " \t\r\n"

typedef struct {
    ParsedFlags *parsed;
    size_t bytes; /* so far */
    size_t pieces;
} Parser;

static void flag_free(void *data)
{
    Flag *flag = data;
    g_free(flag->text);
    g_free(flag->name);
    g_free(flag);
}

/* The name of the last flag, if its value may follow as a word of its own; else "". */
static const char *name_awaiting_value(const GPtrArray *flags)
{
    if (!flags->len)
        return "";
    const Flag *last = flags->pdata[flags->len - 1];
    return last->text[0] == '-' && !strchr(last->text, '=') ? last->name : "";
}

static void add_flag(GPtrArray *flags, const char *word)
{
    Flag *flag = g_new(Flag, 1);
    flag->text = g_strdup(word);
    if (word[0] == '-') {
        const char *name = flag->text + strspn(word, "-");
        const char *equals = strchrnul(name, '=');
        flag->name = g_strndup(name, (size_t)(equals - name));
        flag->value = *equals ? equals + 1 : "";
    } else {
        flag->name = g_strdup(name_awaiting_value(flags));
        flag->value = flag->text;
    }
    g_ptr_array_add(flags, flag);
}

/* Splits a flag file as LLVM does: there are no comments, and a backslash escapes within either
 * kind of quotes. */
static List *split_words(const char *text)
{
    List *words = list_new();
    g_autoptr(GString) word = g_string_new(NULL);
    char quote = '\0';
    for (const char *at = text; *at; at++) {
        if (*at == '\\' && at[1]) {
            g_string_append_c(word, *++at);
        } else if (*at == quote) {
            quote = '\0';
        } else if (!quote && strchr("'\"", *at)) {
            quote = *at;
        } else if (quote || !strchr(BLANKS, *at)) {
            g_string_append_c(word, *at);
        } else if (word->len) {
            list_add(words, word->str);
            g_string_truncate(word, 0);
        }
    }
    if (word->len)
        list_add(words, word->str);
    return words;
}

/* LLVM takes UTF-8, and UTF-16 that has its byte order mark. */
static char *decode(const GString *bytes, const char *path, GError **error)
{
    char *text = NULL;
    if (g_str_has_prefix(bytes->str, "\xff\xfe") || g_str_has_prefix(bytes->str, "\xfe\xff"))
        text = g_convert(bytes->str, (gssize)bytes->len, "UTF-8", "UTF-16", NULL, NULL, NULL);
    else if (strlen(bytes->str) == bytes->len)
        text = g_strdup(bytes->str + text_bom_length(bytes->str));
    if (!text)
        fail(error, EINVAL, "the flag file %s is not text; save it as UTF-8", path);
    return text;
}

static bool count_within_limits(Parser *parser, size_t bytes, size_t pieces, GError **error)
{
    parser->bytes += bytes;
    parser->pieces += pieces;
    if (parser->bytes > MOST_MIB << 20)
        return fail(
            error, E2BIG,
            "the compiler's flags and flag files are longer than the limit of %d MiB in all",
            MOST_MIB);
    if (parser->pieces > MOST_PIECES)
        return fail(error, E2BIG,
                    "the compiler's flags and flag files have more than the limit of %d names and "
                    "values in all",
                    MOST_PIECES);
    return true;
}

static size_t count_pieces(const char *word)
{
    size_t pieces = 1;
    for (const char *at = word; *at; at++)
        if (strchr(FLAG_WORD_SEPARATORS, *at))
            pieces++;
    return pieces;
}

static bool add_word(Parser *parser, const char *word, int depth, GError **error);

static bool add_file(Parser *parser, const char *path, int depth, GError **error)
{
    if (depth > DEEPEST_FILE)
        return fail(error, ELOOP,
                    "the flag file %s includes itself, or is deeper than the limit of %d files",
                    path, DEEPEST_FILE);
    if (!model_check_not_special(path, error))
        return false;
    g_autoptr(GString) bytes = file_read(path, MOST_MIB << 20, error);
    if (!bytes || !count_within_limits(parser, bytes->len, 0, error))
        return false;
    g_autofree char *text = decode(bytes, path, error);
    if (!text)
        return false;
    list_add(parser->parsed->flag_files, path);
    g_autoptr(List) words = split_words(text);
    FOR_EACH (const char, word, words)
        if (!add_word(parser, word, depth, error))
            return false;
    return true;
}

static bool add_word(Parser *parser, const char *word, int depth, GError **error)
{
    if (!count_within_limits(parser, 0, count_pieces(word), error))
        return false;
    if (word[0] == '@')
        return add_file(parser, word + 1, depth + 1, error);
    add_flag(parser->parsed->flags, word);
    return true;
}

static bool add_argument(Parser *parser, const char *word, GError **error)
{
    if (strlen(word) >= LONGEST_ARGUMENT_KIB << 10)
        return fail(error, E2BIG,
                    "the flag %.40s... is longer than the limit of %d KiB; put it in a file, and "
                    "give @FILE",
                    word, LONGEST_ARGUMENT_KIB);
    return count_within_limits(parser, strlen(word), 0, error) && add_word(parser, word, 0, error);
}

ParsedFlags *flags_parse(Words words, GError **error)
{
    g_autoptr(ParsedFlags) parsed = g_new(ParsedFlags, 1);
    parsed->flags = g_ptr_array_new_with_free_func(flag_free);
    parsed->flag_files = list_new();
    Parser parser = {.parsed = parsed};
    FOR_EACH_WORD (word, words)
        if (!add_argument(&parser, word, error))
            return NULL;
    return g_steal_pointer(&parsed);
}

void parsed_flags_free(ParsedFlags *parsed)
{
    g_ptr_array_unref(parsed->flags);
    g_ptr_array_unref(parsed->flag_files);
    g_free(parsed);
}

bool flags_have(Words words, const char *name)
{
    g_autoptr(ParsedFlags) parsed = flags_parse(words, NULL);
    if (!parsed)
        return false;
    FOR_EACH (const Flag, flag, parsed->flags)
        if (streq(flag->name, name))
            return true;
    return false;
}
