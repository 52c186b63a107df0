#include "core/op/parse_name.h"

#include "core/base/text.h"
#include "core/op/parse.h"
#include "core/op/program.h"

void name_match_clear(NameMatch *match)
{
    g_clear_pointer(&match->rest, g_ptr_array_unref);
}

/* How many words the option at `at` spans. */
static int option_span(const Operation *op, Words at)
{
    g_autoptr(GPtrArray) options = operation_options(op);
    bool value_follows = parse_valued_option(options, at[0]) && !strchr(at[0], '=') && at[1];
    return value_follows ? 2 : 1;
}

static NameMatch match_name(const Operation *op, Words at)
{
    g_auto(GStrv) name = g_strsplit(op->name, " ", -1);
    NameMatch match = {.op = op, .rest = list_new()};
    while (name[match.depth] && *at && !match.stray) {
        if (match.depth && parse_looks_like_option(*at)) {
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
    guint unmatched = g_strv_length(name) - (guint)match.depth;
    bool may_omit_last = op->flags & OP_DEFAULT && !match.stray;
    match.is_whole = unmatched == 0 || (unmatched == 1 && may_omit_last);
    match.within_name = match.rest->len;
    list_add_all(match.rest, at);
    return match;
}

static bool is_better(const NameMatch *match, const NameMatch *best)
{
    if (match->depth != best->depth)
        return match->depth > best->depth;
    return match->depth && match->is_whole && !best->is_whole;
}

static void keep_better(NameMatch *best, NameMatch match)
{
    if (is_better(&match, best)) {
        name_match_clear(best);
        *best = match;
    } else {
        name_match_clear(&match);
    }
}

static void add_next_word(List *next, const Operation *op, const char *prefix)
{
    if (*prefix && !operation_is_in_group(op, prefix))
        return;
    const char *word = *prefix ? op->name + strlen(prefix) + 1 : op->name;
    g_ptr_array_add(next, g_strndup(word, strcspn(word, " ")));
}

List *parse_next_words(const char *prefix)
{
    List *next = list_new();
    FOR_EACH_OPERATION (op)
        add_next_word(next, op, prefix);
    list_sort(next);
    return next;
}

static bool fail_as_unnamed(const NameMatch *best, Words words, GError **error)
{
    g_auto(GStrv) name = g_strsplit(best->op ? best->op->name : "", " ", -1);
    g_autoptr(List) matched = list_of((Words)name);
    g_ptr_array_set_size(matched, best->depth);
    g_autofree char *prefix = list_join(matched, " ");
    g_autoptr(List) next = parse_next_words(prefix);
    const char *stray = best->op ? best->stray : words[0];
    if (stray) {
        g_autoptr(GError) unknown = NULL;
        error_set_unknown(&unknown, "command", stray, list_words(next));
        return fail_syntax(error, "%s", unknown->message);
    }
    g_autofree char *choices = list_join(next, ", ");
    return fail_syntax(error, "%s needs one of: %s", *prefix ? prefix : "merlinfs", choices);
}

bool parse_name(Words words, NameMatch *best, GError **error)
{
    FOR_EACH_OPERATION (op)
        if (words[0] && g_str_has_prefix(op->name, words[0]))
            keep_better(best, match_name(op, words));
    return best->is_whole || fail_as_unnamed(best, words, error);
}

const Operation *parse_operation(Words words, GError **error)
{
    g_auto(NameMatch) match = {0};
    return parse_name(words, &match, error) ? match.op : NULL;
}
