#include "core/op/parse.h"

#include "core/base/text.h"
#include "core/op/parse_name.h"
#include "core/op/program.h"

#include <math.h>

typedef struct {
    Args *args;
    const Args *begun;
    GPtrArray *options;
    bool only_values; /* after `--`, or once a remainder has begun */
    GError **error;
} Parser;

/* As in Python's argparse, a negative number or a word with a space is a value. */
bool parse_looks_like_option(const char *word)
{
    if (word[0] != '-' || !word[1] || g_ascii_isdigit(word[1]))
        return false;
    return word[strcspn(word, " =")] != ' ';
}

List *parse_spellings(const Option *option)
{
    List *all = list_new();
    if (option->flags & POSITIONAL)
        return all;
    list_addf(all, "--%s", option->name);
    if (option->alias)
        list_addf(all, "--%s", option->alias);
    if (option->type == OPTION_SWITCH)
        list_addf(all, "--no-%s", option->name);
    if (option->letter)
        list_addf(all, "-%c", option->letter);
    return all;
}

typedef struct {
    const Option *option; /* NULL if there is none */
    bool is_negated;
} Spelled;

static Spelled spelled(const Option *option, const char *spelling)
{
    bool is_negated = option->type == OPTION_SWITCH && g_str_has_prefix(spelling, "--no-");
    return (Spelled){.option = option, .is_negated = is_negated};
}

static Spelled find_exact(const GPtrArray *options, const char *typed)
{
    FOR_EACH (const Option, option, options) {
        g_autoptr(List) spellings = parse_spellings(option);
        if (list_has(spellings, typed))
            return spelled(option, typed);
    }
    return (Spelled){0};
}

/* Adds the option's spellings that begin with `typed` to `matches`, and notes the last in `found`.
 */
static void match_prefix(const Option *option, const char *typed, List *matches, Spelled *found)
{
    g_autoptr(List) spellings = parse_spellings(option);
    FOR_EACH (const char, spelling, spellings) {
        if (g_str_has_prefix(spelling, typed)) {
            *found = spelled(option, spelling);
            list_add(matches, spelling);
        }
    }
}

/* The common options come last, and do not make a prefix of an operation's own ambiguous. */
static Spelled find_by_prefix(const GPtrArray *options, const char *typed, List *matches)
{
    Spelled found = {0};
    FOR_EACH (const Option, option, options) {
        bool has_found_own = found.option && !option_is_common(found.option);
        if (!has_found_own || !option_is_common(option))
            match_prefix(option, typed, matches, &found);
    }
    return found;
}

static void explain_no_option(const GPtrArray *options, const char *typed, const List *matches,
                              GError **error)
{
    g_autofree char *shown = text_one_line(typed, 100);
    if (matches->len) {
        g_autofree char *choices = list_join(matches, " or ");
        fail_syntax(error, "ambiguous option %s; did you mean %s?", shown, choices);
        return;
    }
    g_autoptr(List) known = list_new();
    FOR_EACH (const Option, option, options)
        g_ptr_array_extend_and_steal(known, parse_spellings(option));
    const char *nearest = text_nearest(typed, list_words(known));
    if (nearest)
        fail_syntax(error, "unknown option %s; did you mean %s?", shown, nearest);
    else
        fail_syntax(error, "unknown option %s; --help and README list the options", shown);
}

static Spelled find_option(const GPtrArray *options, const char *word, GError **error)
{
    g_autofree char *typed = g_strndup(word, strcspn(word, "="));
    Spelled exact = find_exact(options, typed);
    if (exact.option)
        return exact;
    g_autoptr(List) matches = list_new();
    Spelled begun = find_by_prefix(options, typed, matches);
    if (matches->len == 1)
        return begun;
    explain_no_option(options, typed, matches, error);
    return (Spelled){0};
}

static bool is_real(const char *text)
{
    char *end = NULL;
    double number = g_ascii_strtod(text, &end);
    return end != text && !*end && isfinite(number);
}

static bool check_value(const Option *option, const char *value, GError **error)
{
    double seconds = 0;
    g_autoptr(GError) unknown = NULL;
    if (option->choices && !g_strv_contains(option->choices, value)) {
        error_set_unknown(&unknown, option->name, value, option->choices);
        return fail_syntax(error, "%s", unknown->message);
    }
    if (option->type == OPTION_INT &&
        !g_ascii_string_to_signed(value, 10, G_MININT, G_MAXINT, NULL, NULL))
        return fail_syntax(error, "%s takes a whole number, not '%s'", option->name, value);
    if (option->type == OPTION_REAL && !is_real(value))
        return fail_syntax(error, "--%s takes a number such as 0.01, not '%s'", option->name,
                           value);
    if (option->type == OPTION_NAME && !text_is_name(value))
        return fail_syntax(
            error,
            "%s takes up to 100 letters, digits and ._+- that do not begin with . or -, not '%s'",
            option->name, value);
    return option->type != OPTION_DURATION || text_parse_duration(value, &seconds, error);
}

static char *make_real(const Args *args, const Option *option, const char *value, GError **error)
{
    if (option->make_real)
        return option->make_real(args, value, error);
    if (option->type == OPTION_INPUT)
        return workspace_find_input(args->ws, args->cwd, value, error);
    if (option->type != OPTION_OUTPUT)
        return g_strdup(value);
    /* The user's directory may be in the mount, where a relative path leads to no real file. */
    char *near = workspace_resolve(args->ws, args->cwd, value, NULL);
    return near ? near : workspace_resolve(args->ws, args->ws->root, value, error);
}

static bool store_value(Parser *parser, const Option *option, const char *value)
{
    const char *fixed = arg_words(parser->begun, option->name)[0];
    if (fixed && !streq(fixed, value))
        return fail_syntax(parser->error,
                           "this directory is for %s %s; write to the one for %s instead",
                           option->name, fixed, value);
    if (!check_value(option, value, parser->error))
        return false;
    g_autofree char *real = make_real(parser->args, option, value, parser->error);
    if (!real)
        return false;
    if (!g_utf8_validate(real, -1, NULL))
        return fail_syntax(parser->error, "the %s is not valid UTF-8; rename it", option->name);
    if (option->flags & (REPEATED | REMAINDER))
        arg_add(parser->args, option->name, real);
    else
        arg_set(parser->args, option->name, real);
    return true;
}

/* Advances `*at` to the last word that it used. */
static bool take_option(Parser *parser, Words *at)
{
    const char *word = (*at)[0], *next = (*at)[1];
    const char *equals = strchr(word, '=');
    Spelled found = find_option(parser->options, word, parser->error);
    const Option *option = found.option;
    if (!option)
        return false;
    if (!option_takes_value(option) && equals)
        return fail_syntax(parser->error, "--%s takes no value", option->name);
    if (!option_takes_value(option))
        return store_value(parser, option, found.is_negated ? "false" : "true");
    if (equals)
        return store_value(parser, option, equals + 1);
    if (!next || parse_looks_like_option(next))
        return fail_syntax(parser->error, "--%s needs a value; write --%s=%s", option->name,
                           option->name, next ? next : "VALUE");
    *at += 1;
    return store_value(parser, option, next);
}

const Option *parse_next_positional(const GPtrArray *options, const Args *args)
{
    FOR_EACH (const Option, option, options) {
        if (!(option->flags & POSITIONAL))
            continue;
        if (!arg_given(args, option->name) || option->flags & (REPEATED | REMAINDER))
            return option;
    }
    return NULL;
}

/* The option that takes the next plain word, or NULL. */
static const Option *find_taker(const Parser *parser)
{
    const Option *positional = parse_next_positional(parser->options, parser->args);
    bool lacks_value = positional && !arg_given(parser->args, positional->name);
    if (!parser->only_values || lacks_value)
        return positional;
    FOR_EACH (const Option, option, parser->options)
        if (option->flags & TRAILING)
            return option;
    return positional;
}

/* Advances `*at` to the last word that it used. */
static bool take_word(Parser *parser, Words *at, bool may_begin_remainder)
{
    const char *word = **at;
    if (!parser->only_values && streq(word, "--")) {
        parser->only_values = true;
        return true;
    }
    const Option *taker = find_taker(parser);
    if (taker && taker->flags & REMAINDER && may_begin_remainder)
        parser->only_values = true;
    if (!parser->only_values && parse_looks_like_option(word))
        return take_option(parser, at);
    if (taker)
        return store_value(parser, taker, word);
    g_autofree char *shown = text_one_line(word, 100);
    return fail_syntax(parser->error,
                       "%s does not take the word '%s'; quote a path that has spaces",
                       parser->args->op->name, shown);
}

static bool check_required(const Parser *parser)
{
    const char *command = parser->args->op->name;
    FOR_EACH (const Option, option, parser->options) {
        if (!(option->flags & REQUIRED) || arg_given(parser->args, option->name))
            continue;
        if (option->flags & POSITIONAL)
            return fail_syntax(parser->error, "%s needs %s: %s", command, option->value,
                               option->help);
        return fail_syntax(parser->error, "%s needs --%s: %s", command, option->name, option->help);
    }
    return true;
}

/* The first `within_name` words stood before the end of the name, so none begins a remainder. */
static Args *parse_words(const Args *begun, Words words, guint within_name, GError **error)
{
    g_autoptr(Args) args = args_copy(begun);
    g_autoptr(GPtrArray) options = operation_options(args->op);
    Parser parser = {.args = args, .begun = begun, .options = options, .error = error};
    for (Words at = words; *at; at++)
        if (!take_word(&parser, &at, at >= words + within_name))
            return NULL;
    return check_required(&parser) ? g_steal_pointer(&args) : NULL;
}

Args *parse_rest(const Args *begun, Words words, GError **error)
{
    return parse_words(begun, words, 0, error);
}

const Option *parse_valued_option(const GPtrArray *options, const char *word)
{
    if (!parse_looks_like_option(word) || streq(word, "--"))
        return NULL;
    const Option *option = find_option(options, word, NULL).option;
    return option && option_takes_value(option) ? option : NULL;
}

Args *parse_command(Workspace *ws, const char *cwd, Words words, GError **error)
{
    g_auto(NameMatch) match = {0};
    if (!parse_name(words, &match, error))
        return NULL;
    g_autoptr(Args) begun = args_new(ws, match.op, cwd);
    return parse_words(begun, list_words(match.rest), match.within_name, error);
}

static bool names_a_file(const Args *begun, const char *line)
{
    if (!strpbrk(line, " \t'\"\\")) /* then it is one word anyway */
        return false;
    g_autofree char *path = workspace_find_input(begun->ws, begun->cwd, line, NULL);
    return path && file_exists(path);
}

Args *parse_line(const Args *begun, const char *line, GError **error)
{
    g_autofree char *clean = text_clean_line(line);
    if (strlen(clean) > LINE_LIMIT) {
        fail(error, E2BIG, "the line is longer than the limit of %d bytes", LINE_LIMIT);
        return NULL;
    }
    if (begun->op && names_a_file(begun, clean))
        return parse_rest(begun, WORDS("--", clean), error);
    g_autoptr(List) words = text_split_words(clean, error);
    if (!words)
        return NULL;
    if (begun->op)
        return parse_rest(begun, list_words(words), error);
    if (words->len > 1 && g_strv_contains(this_program->names, words->pdata[0]))
        g_ptr_array_remove_index(words, 0);
    return parse_command(begun->ws, begun->cwd, list_words(words), error);
}
