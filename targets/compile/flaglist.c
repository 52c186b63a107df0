#include "targets/compile/flaglist.h"

#include "core/base/files.h"
#include "core/base/text.h"
#include "targets/model/model.h"

#define LONGEST_ARGUMENT_KIB 128 /* Linux's own limit, with the NUL */
#define MOST_MIB 2               /* for all flags and flag files, each time that one is named */
#define MOST_PIECES 100000
#define DEEPEST_FILE 32
#define BLANKS " \t\r\n"

static void flag_free(void *data)
{
    Flag *flag = data;
    g_free(flag->text);
    g_free(flag->name);
    g_free(flag);
}

static void add_flag(FlagList *list, const char *word)
{
    Flag *flag = g_new(Flag, 1);
    flag->text = g_strdup(word);
    const char *bare = flag->text + strspn(word, "-");
    if (bare == flag->text) {
        const Flag *before = array_item(list->flags, list->flags->len - 1);
        bool awaits_value = before && before->text[0] == '-' && !strchr(before->text, '=');
        flag->name = g_strdup(awaits_value ? before->name : "");
        flag->value = bare;
    } else {
        const char *equals = strchrnul(bare, '=');
        flag->name = g_strndup(bare, (size_t)(equals - bare));
        flag->value = *equals ? equals + 1 : "";
    }
    g_ptr_array_add(list->flags, flag);
}

/* As LLVM does: there are no comments, and a backslash escapes within either kind of quotes. */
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

static bool count(FlagList *list, size_t bytes, size_t pieces, GError **error)
{
    list->bytes += bytes;
    list->pieces += pieces;
    if (list->bytes > MOST_MIB << 20)
        return fail(
            error, E2BIG,
            "the compiler's flags and flag files are longer than the limit of %d MiB in all",
            MOST_MIB);
    if (list->pieces > MOST_PIECES)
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
        pieces += strchr(FLAG_WORD_SEPARATORS, *at) != NULL;
    return pieces;
}

static bool add_word(FlagList *list, const char *word, int depth, GError **error);

static bool add_file(FlagList *list, const char *path, int depth, GError **error)
{
    if (depth > DEEPEST_FILE)
        return fail(error, ELOOP,
                    "the flag file %s includes itself, or is deeper than the limit of %d files",
                    path, DEEPEST_FILE);
    if (!model_check_not_special(path, error))
        return false;
    g_autoptr(GString) bytes = file_read(path, MOST_MIB << 20, error);
    if (!bytes || !count(list, bytes->len, 0, error))
        return false;
    g_autofree char *text = decode(bytes, path, error);
    if (!text)
        return false;
    list_add(list->files, path);
    g_autoptr(List) words = split_words(text);
    FOR_EACH (const char, word, words)
        if (!add_word(list, word, depth, error))
            return false;
    return true;
}

static bool add_word(FlagList *list, const char *word, int depth, GError **error)
{
    if (!count(list, 0, count_pieces(word), error))
        return false;
    if (word[0] == '@')
        return add_file(list, word + 1, depth + 1, error);
    add_flag(list, word);
    return true;
}

static bool add_argument(FlagList *list, const char *word, GError **error)
{
    if (strlen(word) >= LONGEST_ARGUMENT_KIB << 10)
        return fail(error, E2BIG,
                    "the flag %.40s... is longer than the limit of %d KiB; put it in a file, and "
                    "give @FILE",
                    word, LONGEST_ARGUMENT_KIB);
    return count(list, strlen(word), 0, error) && add_word(list, word, 0, error);
}

FlagList *flaglist_read(Words words, GError **error)
{
    g_autoptr(FlagList) list = g_new0(FlagList, 1);
    list->flags = g_ptr_array_new_with_free_func(flag_free);
    list->files = list_new();
    FOR_EACH_WORD (word, words)
        if (!add_argument(list, word, error))
            return NULL;
    return g_steal_pointer(&list);
}

void flaglist_free(FlagList *list)
{
    g_ptr_array_unref(list->flags);
    g_ptr_array_unref(list->files);
    g_free(list);
}
