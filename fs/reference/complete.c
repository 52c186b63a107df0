#include "fs/reference/complete.h"

#include "core/base/text.h"
#include "core/op/parse.h"
#include "fs/tree/pattern.h"
#include "recipes/run/backend.h"

#include <stdio.h>

#define MOST_JOBS 30

typedef struct {
    Args *args;        /* what the earlier words say; NULL without a workspace */
    char *kept;        /* the start of the word that is settled: "--hw=" or "RVV," */
    const char *begun; /* the rest of it */
    GHashTable *offered;
} Completion;

/* A name that would need quoting is left out, so that no shell ever has to quote. */
static void offer(Completion *completion, const char *word, const char *help)
{
    static const char plain[] = G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._-+/:=,@";
    if (g_str_has_prefix(word, completion->begun) && *word && !word[strspn(word, plain)] &&
        g_hash_table_add(completion->offered, g_strdup(word)))
        printf("%s%s%s%s\n", completion->kept, word, help ? "\t" : "", help ? help : "");
}

static const Subject *subject_of(const Operation *wanted)
{
    for (const Subject *const *subject = subjects; *subject; subject++)
        FOR_EACH_ROW (Operation, op, (*subject)->operations, name)
            if (op == wanted)
                return *subject;
    return NULL;
}

static List *members_of(const Args *args, const char *name)
{
    const Collection *collection = pattern_collection(subject_of(args->op), name);
    return collection ? collection->list(args) : list_new();
}

static void offer_members(Completion *completion, const char *name)
{
    g_autoptr(List) members = members_of(completion->args, name);
    FOR_EACH (const char, member, members)
        offer(completion, member, NULL);
}

static void offer_jobs(Completion *completion)
{
    g_autoptr(List) ids = members_of(completion->args, "job");
    for (guint i = ids->len; i-- && g_hash_table_size(completion->offered) < MOST_JOBS;) {
        const char *id = ids->pdata[i];
        g_autoptr(Job) job = g_str_has_prefix(id, completion->begun)
                                 ? job_load(completion->args->ws, job_id_parse(id), NULL)
                                 : NULL;
        g_autofree char *help =
            job ? g_strjoin(" ", job_state_names[job->state], job_text(job, "command"), NULL)
                : NULL;
        g_autofree char *line = help ? text_one_line(help, 70) : NULL;
        if (job)
            offer(completion, id, line);
    }
    offer(completion, "last", "the newest job");
    offer_members(completion, "label");
}

/* Those of the target that the line names so far, else those of every target. */
static void offer_hw(Completion *completion)
{
    Args *args = completion->args;
    g_autoptr(Backend) backend =
        arg_given(args, "backend") ? backend_open(args->ws, arg_text(args, "backend"), NULL) : NULL;
    const char *named = arg_given(args, "target") ? arg_text(args, "target")
                        : backend                 ? backend_target(backend)
                                                  : NULL;
    g_autoptr(List) targets = named ? list_of(WORDS(named)) : members_of(args, "target");
    FOR_EACH (const char, target, targets) {
        arg_set(args, "target", target);
        offer_members(completion, "hw");
    }
}

static void keep_through(Completion *completion, const char *last)
{
    g_autofree char *kept = completion->kept;
    completion->kept =
        g_strdup_printf("%s%.*s", kept, (int)(last + 1 - completion->begun), completion->begun);
    completion->begun = last + 1;
}

/* An option gets the members of the collection that has its name. */
static bool offer_values(Completion *completion, const Option *option)
{
    if (option->type == OPTION_INPUT || option->type == OPTION_OUTPUT || option->flags & REMAINDER)
        return false;
    if (option->value && strchr(option->value, ',') && strchr(completion->begun, ','))
        keep_through(completion, strrchr(completion->begun, ','));
    FOR_EACH_WORD (choice, option->choices)
        offer(completion, choice, NULL);
    if (option->choices)
        return true;
    if (streq(option->name, "job") || streq(option->name, "after"))
        offer_jobs(completion);
    else if (streq(option->name, "hw"))
        offer_hw(completion);
    else
        offer_members(completion, option->name);
    return !option->value || !g_regex_match_simple("DIR|FILE|PATH", option->value, 0, 0) ||
           g_hash_table_size(completion->offered);
}

static void offer_options(Completion *completion, const GPtrArray *options)
{
    FOR_EACH (const Option, option, options) {
        g_autofree char *name = g_strconcat("--", option->name, NULL);
        g_autofree char *negated = g_strconcat("--no-", option->name, NULL);
        if (!(option->flags & POSITIONAL))
            offer(completion, name, option->help);
        if (option->type == OPTION_SWITCH)
            offer(completion, negated, NULL);
    }
    offer(completion, "--help", NULL);
}

/* Unlike the parser, forgives everything. Gives an option that still awaits its value. */
static const Option *take_words(Args *args, const GPtrArray *options, Words words)
{
    g_auto(GStrv) name = g_strsplit(args->op->name, " ", -1);
    Words unmatched = (Words)name;
    const Option *awaiting = NULL;
    FOR_EACH_WORD (word, words) {
        const Option *named = awaiting ? NULL : parse_valued_option(options, word),
                     *positional = parse_next_positional(options, args);
        bool is_plain = !awaiting && word[0] != '-', is_name = is_plain && streq(*unmatched, word);
        if (awaiting || (named && strchr(word, '=')))
            arg_set(args, (awaiting ? awaiting : named)->name,
                    awaiting ? word : strchr(word, '=') + 1);
        else if (is_plain && !is_name && positional)
            arg_add(args, positional->name, word);
        unmatched += is_name || (is_plain && *unmatched && g_ascii_isupper(**unmatched));
        awaiting = strchr(word, '=') ? NULL : named;
    }
    return awaiting;
}

/* The word of a command's name that follows `words`; NULL if they do not begin that name. */
static char *next_name_word(const Operation *op, Words words)
{
    g_auto(GStrv) name = g_strsplit(op->name, " ", -1);
    Words next = (Words)name;
    FOR_EACH_WORD (word, words) {
        if (word[0] != '-' && !(*next && (streq(*next, word) || g_ascii_isupper(**next))))
            return NULL;
        next += word[0] != '-';
    }
    return g_strdup(*next);
}

static void offer_commands(Completion *completion, Words words)
{
    FOR_EACH_OPERATION (op) {
        g_autofree char *word = next_name_word(op, words);
        if (word && !g_ascii_isupper(*word)) {
            offer(completion, word, g_str_has_suffix(op->name, word) ? op->summary : NULL);
        } else if (word && completion->args) {
            g_autoptr(GPtrArray) options = operation_options(completion->args->op = op);
            offer_values(completion, parse_next_positional(options, completion->args));
        }
    }
}

static bool offer_arguments(Completion *completion, Words words)
{
    g_autoptr(GPtrArray) options = operation_options(completion->args->op);
    const Option *option = take_words(completion->args, options, words);
    if (!option && strchr(completion->begun, '=') &&
        (option = parse_valued_option(options, completion->begun)))
        keep_through(completion, strchr(completion->begun, '='));
    if (!option && completion->begun[0] != '-')
        option = parse_next_positional(options, completion->args);
    if (option)
        return offer_values(completion, option);
    if (!g_hash_table_size(completion->offered))
        offer_options(completion, options);
    return true;
}

bool complete_print(Words words)
{
    g_autoptr(List) before = list_of(words);
    g_autofree char *typed = g_ptr_array_steal_index(before, before->len - 1);
    g_autoptr(Workspace) ws = workspace_open(NULL, NULL);
    g_autoptr(Args) args = ws ? args_new(ws, NULL, NULL) : NULL;
    g_autoptr(GHashTable) offered = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Completion completion = {args, g_strdup(""), typed, offered};
    offer_commands(&completion, list_words(before));
    if (!before->len && typed[0] == '-')
        FOR_EACH_WORD (option, WORDS("--help", "--version"))
            offer(&completion, option, NULL);
    bool is_known = args && (args->op = parse_operation(list_words(before), NULL));
    /* Words that name no command are a root and a mount point. */
    bool handled = is_known ? offer_arguments(&completion, list_words(before))
                            : g_hash_table_size(offered) > 0;
    g_free(completion.kept);
    return handled;
}
