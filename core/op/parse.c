#include "core/op/parse.h"

#include "core/base/text.h"
#include "core/op/program.h"

#include <math.h>

typedef struct {
    Args *args;
    const Args *begun;
    GPtrArray *options;
    GError **error;
} Parser;

static bool takes_value(const Option *option)
{
    return option->type != OPTION_FLAG && option->type != OPTION_SWITCH;
}

/* As in Python's argparse, a negative number or a word with a space is a value. */
static bool looks_like_option(const char *word)
{
    return word[0] == '-' && word[1] && !g_ascii_isdigit(word[1]) &&
           word[strcspn(word, " =")] != ' ';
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

/* The common options do not make a prefix ambiguous that Merlin accepts. */
static const Option *find_option(const GPtrArray *options, const char *word, bool *negated,
                                 GError **error)
{
    g_autofree char *typed = g_strndup(word, strcspn(word, "="));
    g_autoptr(List) known = list_new();
    g_autoptr(List) begun = list_new();
    const Option *found = NULL;
    FOR_EACH (const Option, option, options) {
        g_autoptr(List) names = parse_spellings(option);
        list_add_all(known, list_words(names));
        FOR_EACH (const char, name, names) {
            bool exact = streq(name, typed),
                 outranked = found && !option_is_common(found) && option_is_common(option);
            if (!exact && (outranked || !g_str_has_prefix(name, typed)))
                continue;
            found = option;
            *negated = option->type == OPTION_SWITCH && g_str_has_prefix(name, "--no-");
            if (exact)
                return option;
            list_add(begun, name);
        }
    }
    if (begun->len == 1)
        return found;
    g_autofree char *shown = text_one_line(typed, 100);
    g_autofree char *choices = list_join(begun, " or ");
    const char *nearest = found ? choices : text_nearest(typed, list_words(known));
    fail_syntax(error, "%s option %s; %s%s%s", found ? "ambiguous" : "unknown", shown,
                nearest ? "did you mean " : "",
                nearest ? nearest : "--help and README list the options", nearest ? "?" : "");
    return NULL;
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
    g_autofree char *real = check_value(option, value, parser->error)
                                ? make_real(parser->args, option, value, parser->error)
                                : NULL;
    if (!real)
        return false;
    if (!g_utf8_validate(real, -1, NULL))
        return fail_syntax(parser->error, "the %s is not valid UTF-8; rename it", option->name);
    (option->flags & (REPEATED | REMAINDER) ? arg_add : arg_set)(parser->args, option->name, real);
    return true;
}

/* Advances `*at` to the last word that it used. */
static bool take_option(Parser *parser, Words *at)
{
    bool negated = false;
    const char *word = **at, *equals = strchr(word, '='), *next = (*at)[1];
    const Option *option = find_option(parser->options, word, &negated, parser->error);
    if (!option)
        return false;
    if (!takes_value(option))
        return equals ? fail_syntax(parser->error, "--%s takes no value", option->name)
                      : store_value(parser, option, negated ? "false" : "true");
    if (!equals && (!next || looks_like_option(next)))
        return fail_syntax(parser->error, "--%s needs a value; write --%s=%s", option->name,
                           option->name, next ? next : "VALUE");
    return store_value(parser, option, equals ? equals + 1 : *++*at);
}

const Option *parse_next_positional(const GPtrArray *options, const Args *args)
{
    FOR_EACH (const Option, option, options)
        if (option->flags & POSITIONAL &&
            (!arg_given(args, option->name) || option->flags & (REPEATED | REMAINDER)))
            return option;
    return NULL;
}

static const Option *trailing_option(const Parser *parser, const Option *positional)
{
    FOR_EACH (const Option, option, parser->options)
        if (option->flags & TRAILING && (!positional || arg_given(parser->args, positional->name)))
            return option;
    return positional;
}

static bool check_required(const Parser *parser)
{
    FOR_EACH (const Option, option, parser->options)
        if (option->flags & REQUIRED && !arg_given(parser->args, option->name))
            return fail_syntax(parser->error, "%s needs %s%s: %s", parser->args->op->name,
                               option->flags & POSITIONAL ? "" : "--",
                               option->flags & POSITIONAL ? option->value : option->name,
                               option->help);
    return true;
}

/* `settled` words come first and may be options even where a remainder could begin. */
static Args *parse_words(const Args *begun, Words words, guint settled, GError **error)
{
    g_autoptr(Args) args = args_copy(begun);
    g_autoptr(GPtrArray) options = operation_options(args->op);
    Parser parser = {args, begun, options, error};
    bool literal = false;
    for (Words at = words; *at; at++) {
        const Option *positional = parse_next_positional(options, args);
        positional = literal ? trailing_option(&parser, positional) : positional;
        bool rest = positional && positional->flags & REMAINDER && at >= words + settled;
        if (!literal && streq(*at, "--")) {
            literal = true;
        } else if (!literal && !rest && looks_like_option(*at)) {
            if (!take_option(&parser, &at))
                return NULL;
        } else if (!positional) {
            g_autofree char *shown = text_one_line(*at, 100);
            fail_syntax(error, "%s does not take the word '%s'; quote a path that has spaces",
                        args->op->name, shown);
            return NULL;
        } else if (!store_value(&parser, positional, *at)) {
            return NULL;
        } else {
            literal |= rest;
        }
    }
    return check_required(&parser) ? g_steal_pointer(&args) : NULL;
}

Args *parse_rest(const Args *begun, Words words, GError **error)
{
    return parse_words(begun, words, 0, error);
}

const Option *parse_valued_option(const GPtrArray *options, const char *word)
{
    const Option *option = looks_like_option(word) && !streq(word, "--")
                               ? find_option(options, word, &(bool){false}, NULL)
                               : NULL;
    return option && takes_value(option) ? option : NULL;
}

/* How many words the option at `at` spans. */
static int option_span(const Operation *op, Words at)
{
    g_autoptr(GPtrArray) options = operation_options(op);
    return parse_valued_option(options, *at) && !strchr(*at, '=') && at[1] ? 2 : 1;
}

typedef struct {
    const Operation *op;
    List *rest;        /* the words that are not part of the name */
    guint settled;     /* how many of them stood before the name's end */
    int depth;         /* words of the name that matched */
    const char *stray; /* the word that did not */
    bool whole;
} Match;

static Match match_name(const Operation *op, Words at)
{
    g_auto(GStrv) name = g_strsplit(op->name, " ", -1);
    Match match = {.op = op, .rest = list_new()};
    while (name[match.depth] && *at && !match.stray) {
        if (match.depth && looks_like_option(*at)) {
            for (int span = option_span(op, at); span; span--)
                list_add(match.rest, *at++);
        } else if (g_ascii_isupper(*name[match.depth])) {
            list_add(match.rest, *at++);
            match.depth++;
        } else if (streq(name[match.depth], *at)) {
            at++;
            match.depth++;
        } else {
            match.stray = *at;
        }
    }
    match.whole =
        !name[match.depth] || (op->flags & OP_DEFAULT && !match.stray && !name[match.depth + 1]);
    match.settled = match.rest->len;
    list_add_all(match.rest, at);
    return match;
}

List *parse_next_words(const char *prefix)
{
    List *next = list_new();
    FOR_EACH_OPERATION (op) {
        if (!g_str_has_prefix(op->name, prefix) || (*prefix && op->name[strlen(prefix)] != ' '))
            continue;
        const char *word = op->name + strlen(prefix) + (*prefix != '\0');
        g_ptr_array_add(next, g_strndup(word, strcspn(word, " ")));
    }
    list_sort(next);
    return next;
}

static void explain_mismatch(const Match *best, Words words, GError **error)
{
    g_auto(GStrv) name = g_strsplit(best->op ? best->op->name : "", " ", -1);
    g_autoptr(List) matched = list_of((Words)name);
    g_ptr_array_set_size(matched, best->depth);
    g_autofree char *prefix = list_join(matched, " ");
    g_autoptr(List) next = parse_next_words(prefix);
    g_autofree char *choices = list_join(next, ", ");
    const char *stray = best->op ? best->stray : words[0];
    g_autoptr(GError) unknown = NULL;
    if (stray)
        error_set_unknown(&unknown, "command", stray, list_words(next));
    if (unknown)
        fail_syntax(error, "%s", unknown->message);
    else
        fail_syntax(error, "%s needs one of: %s", *prefix ? prefix : "merlinfs", choices);
}

static bool find_match(Words words, Match *best, GError **error)
{
    *best = (Match){0};
    FOR_EACH_OPERATION (op) {
        if (!words[0] || !g_str_has_prefix(op->name, words[0]))
            continue;
        Match match = match_name(op, words);
        if (match.depth && 2 * match.depth + match.whole > 2 * best->depth + best->whole) {
            g_clear_pointer(&best->rest, g_ptr_array_unref);
            *best = match;
        } else {
            g_ptr_array_unref(match.rest);
        }
    }
    if (!best->whole) {
        explain_mismatch(best, words, error);
        g_clear_pointer(&best->rest, g_ptr_array_unref);
    }
    return best->whole;
}

const Operation *parse_operation(Words words, GError **error)
{
    Match match;
    if (!find_match(words, &match, error))
        return NULL;
    g_ptr_array_unref(match.rest);
    return match.op;
}

Args *parse_command(Workspace *ws, const char *cwd, Words words, GError **error)
{
    Match match;
    if (!find_match(words, &match, error))
        return NULL;
    g_autoptr(List) rest = match.rest;
    g_autoptr(Args) begun = args_new(ws, match.op, cwd);
    return parse_words(begun, list_words(rest), match.settled, error);
}

static bool names_a_file(const Args *begun, const char *line)
{
    g_autofree char *path =
        strpbrk(line, " \t'\"\\") ? workspace_find_input(begun->ws, begun->cwd, line, NULL) : NULL;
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
    bool named = words->len > 1 && g_strv_contains(this_program->names, words->pdata[0]);
    return parse_command(begun->ws, begun->cwd, list_words(words) + named, error);
}
