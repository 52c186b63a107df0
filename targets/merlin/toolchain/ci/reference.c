/* Merlin's CLI reference is argparse's usage texts, each followed by a table of its arguments, in
 * Markdown or as the tab-separated text of the rendered page. Both are held against our table. */
#include "core/base/text.h"
#include "core/op/parse.h"
#include "core/op/program.h"
#include "targets/merlin/toolchain/ci/ci.h"

#define SIZE_LIMIT (1 << 20)
#define USAGE "usage: "
#define CHOICES_COLUMN 3
#define MOST_MISSING 1000
#define SHOWN_LENGTH 200

typedef struct {
    char command[200]; /* that the lines are about: "" or "ci lint" */
    GHashTable *seen;  /* each command, option and choice of the reference, as words */
    List *missing;     /* those of them that we lack */
} Comparison;

/* An operation's name without its upper-case placeholders, and with a space after each word. */
static char *fixed_words(const Operation *op)
{
    g_auto(GStrv) words = g_strsplit(op->name, " ", -1);
    GString *name = g_string_new(NULL);
    FOR_EACH_WORD (word, words)
        if (!g_ascii_isupper(*word))
            g_string_append_printf(name, "%s ", word);
    return g_string_free(name, FALSE);
}

/* `option` or `value` may be NULL. A value without an option is a positional's. */
static bool takes(const Operation *op, const char *option, const char *value)
{
    g_autoptr(GPtrArray) options = operation_options(op);
    FOR_EACH (const Option, ours, options) {
        g_autoptr(List) names = parse_spellings(ours);
        bool is_positional_choice = (ours->flags & POSITIONAL) && ours->choices;
        bool is_meant = option ? list_has(names, option) : is_positional_choice;
        if (is_meant && (!value || !ours->choices || g_strv_contains(ours->choices, value)))
            return true;
    }
    return false;
}

/* Without an option, the value is a subcommand or else a positional's choice. */
static bool we_have(const char *command, const char *option, const char *value)
{
    g_autofree char *prefix = g_strconcat(command, *command ? " " : "", NULL);
    g_autofree char *subcommand = g_strconcat(prefix, value, " ", NULL);
    FOR_EACH_OPERATION (op) {
        g_autofree char *name = fixed_words(op);
        if (!option && g_str_has_prefix(name, subcommand))
            return true;
        if (*command && g_str_has_prefix(name, prefix) && takes(op, option, value))
            return true;
    }
    return false;
}

static void check(Comparison *comparison, const char *option, const char *value)
{
    g_autoptr(List) words = list_new();
    if (*comparison->command)
        list_add(words, comparison->command);
    if (option)
        list_add(words, option);
    if (value)
        list_add(words, value);
    char *text = list_join(words, " ");
    bool is_new = g_hash_table_add(comparison->seen, text);
    bool is_help = streq(option, "-h") || streq(option, "--help");
    if (!is_new || is_help || comparison->missing->len >= MOST_MISSING)
        return;
    if (!we_have(comparison->command, option, value))
        g_ptr_array_add(comparison->missing, text_one_line(text, SHOWN_LENGTH));
}

static void check_choices(Comparison *comparison, const char *option, const char *text)
{
    g_auto(GStrv) choices = g_strsplit_set(text, "{}[]`, ", -1);
    FOR_EACH_WORD (choice, choices)
        if (*choice && !streq(choice, "-"))
            check(comparison, option, choice);
}

/* `uv run tools/ci.py lint [-h]` is `ci lint`. Gives the rest of the line. */
static const char *read_command(Comparison *comparison, const char *line)
{
    const char *rest = line + strcspn(line, "[{");
    g_autofree char *lead = g_strndup(line, (size_t)(rest - line));
    g_auto(GStrv) words = g_strsplit(lead, " ", -1);
    g_autoptr(List) command = list_new();
    FOR_EACH_WORD (word, words) {
        g_autofree char *name = g_path_get_basename(word);
        bool is_program = g_str_has_suffix(name, ".py") || streq(name, "merlin");
        if (is_program)
            g_ptr_array_set_size(command, 0);
        name[strcspn(name, ".")] = '\0';
        if (g_str_has_suffix(name, "_cmd"))
            name[strlen(name) - strlen("_cmd")] = '\0';
        if (*name && !streq(name, "merlin"))
            list_add(command, name);
    }
    g_autofree char *joined = list_join(command, " ");
    g_strlcpy(comparison->command, joined, sizeof comparison->command);
    return rest;
}

/* Reads a line such as `[--config {debug,release}] [--clean]`. */
static void read_usage(Comparison *comparison, const char *line)
{
    g_auto(GStrv) words = g_strsplit_set(line, " \t", -1);
    const char *open_option = NULL; /* whose brackets are not closed yet */
    for (GStrv word = words; *word; word++) {
        char *bare = *word + strspn(*word, "[(");
        bool closes = strpbrk(bare, "])") != NULL;
        g_strdelimit(bare, "])", '\0');
        if (*bare == '{')
            check_choices(comparison, open_option, bare);
        else if (*bare == '-')
            check(comparison, bare, NULL);
        open_option = *bare == '-' && !closes ? bare : NULL;
    }
}

/* Reads a row of a table: an argument's names in backquotes, and further on its choices. */
static void read_row(Comparison *comparison, const char *line)
{
    bool is_markdown = *line == '|';
    g_auto(GStrv) cells = is_markdown ? g_strsplit(line + 1, "|", -1) : g_strsplit(line, "\t", -1);
    if (g_strv_length(cells) <= CHOICES_COLUMN || *g_strstrip(cells[0]) != '`')
        return;
    g_auto(GStrv) names = g_strsplit_set(cells[0], "`, ", -1);
    const char *first_option = NULL;
    FOR_EACH_WORD (name, names) {
        if (*name != '-')
            continue;
        check(comparison, name, NULL);
        if (!first_option)
            first_option = name;
    }
    check_choices(comparison, first_option, cells[CHOICES_COLUMN]);
}

/* False if there is no usage text at all. */
static bool read_reference(Comparison *comparison, const List *lines)
{
    bool in_usage = false, has_usage = false;
    FOR_EACH (const char, line, lines) {
        if (g_str_has_prefix(line, USAGE)) {
            line = read_command(comparison, line + strlen(USAGE));
            in_usage = true;
            has_usage = true;
        }
        if (!*line || *line == '`')
            in_usage = false;
        if (in_usage)
            read_usage(comparison, line);
        else if (has_usage)
            read_row(comparison, line);
    }
    return has_usage;
}

bool reference_compare(const Args *args, GString *out, GError **error)
{
    g_autofree char *path = path_join(args->ws->root, CLI_REFERENCE);
    if (!file_exists(path))
        return fail(error, ENOENT, "%s does not exist; run this in a Merlin checkout", path);
    g_autoptr(List) lines = file_read_lines(path, SIZE_LIMIT, error);
    if (!lines)
        return false;
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(List) missing = list_new();
    if (!read_reference(&(Comparison){.seen = seen, .missing = missing}, lines))
        return fail(error, EINVAL, "%s has no `" USAGE "` line; restore it from git", path);
    text_pairf(out, "checked", "%u", g_hash_table_size(seen));
    FOR_EACH (const char, text, missing)
        text_pair(out, "missing", text);
    if (!missing->len)
        return true;
    return fail(error, ENOTSUP,
                "merlinfs lacks %u of the commands, options and choices in " CLI_REFERENCE
                "; use Merlin's own CLI for those, or update merlinfs",
                missing->len);
}
