#include "fs/reference/complete.h"

#include "core/base/text.h"
#include "core/op/parse.h"
#include "core/op/program.h"
#include "fs/tree/pattern.h"
#include "recipes/backends/backends.h"

#include <stdio.h>

#define MOST_JOBS 30
#define LONGEST_JOB_HELP 70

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
    bool is_plain = *word && strspn(word, plain) == strlen(word);
    if (!is_plain || !g_str_has_prefix(word, completion->begun))
        return;
    bool is_new = g_hash_table_add(completion->offered, g_strdup(word));
    if (!is_new)
        return;
    if (help)
        printf("%s%s\t%s\n", completion->kept, word, help);
    else
        printf("%s%s\n", completion->kept, word);
}

static bool has_offered(const Completion *completion)
{
    return g_hash_table_size(completion->offered) > 0;
}

static const Subject *subject_of(const Operation *wanted)
{
    FOR_EACH_SUBJECT (subject)
        FOR_EACH_ROW (Operation, op, subject->operations, name)
            if (op == wanted)
                return subject;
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

static void offer_job(Completion *completion, const char *id)
{
    if (!g_str_has_prefix(id, completion->begun))
        return;
    g_autoptr(Job) job = job_load(completion->args->ws, job_id_parse(id), NULL);
    if (!job)
        return;
    g_autofree char *help = g_strjoin(" ", job_state_names[job->state], job->record.command, NULL);
    g_autofree char *line = text_one_line(help, LONGEST_JOB_HELP);
    offer(completion, id, line);
}

static void offer_jobs(Completion *completion)
{
    g_autoptr(List) ids = members_of(completion->args, "job");
    for (guint left = ids->len; left && g_hash_table_size(completion->offered) < MOST_JOBS; left--)
        offer_job(completion, ids->pdata[left - 1]); /* the newest first */
    offer(completion, "last", "the newest job");
    offer_members(completion, "label");
}

/* The target that the line names so far, by itself or by a backend; else every target. */
static List *possible_targets(const Args *args)
{
    if (arg_given(args, "target"))
        return list_of(WORDS(arg_text(args, "target")));
    if (arg_given(args, "backend")) {
        g_autoptr(Backend) backend = backend_open(args->ws, arg_text(args, "backend"), NULL);
        if (backend && backend_target(backend))
            return list_of(WORDS(backend_target(backend)));
    }
    return members_of(args, "target");
}

static void offer_hw(Completion *completion)
{
    Args *args = completion->args;
    g_autoptr(List) targets = possible_targets(args);
    FOR_EACH (const char, target, targets) {
        arg_set(args, "target", target);
        offer_members(completion, "hw");
    }
}

/* Takes the word as settled up to the character at `last`. */
static void keep_through(Completion *completion, const char *last)
{
    g_autofree char *kept = completion->kept;
    completion->kept =
        g_strdup_printf("%s%.*s", kept, (int)(last + 1 - completion->begun), completion->begun);
    completion->begun = last + 1;
}

/* An option gets its choices, or the members of the collection that has its name. False if the
 * shell should offer files instead. */
static bool offer_values(Completion *completion, const Option *option)
{
    if (option->type == OPTION_INPUT || option->type == OPTION_OUTPUT || option->flags & REMAINDER)
        return false;
    bool takes_list = option->value && strchr(option->value, ',');
    const char *last_comma = strrchr(completion->begun, ',');
    if (takes_list && last_comma)
        keep_through(completion, last_comma);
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
    bool may_be_file = option->value && g_regex_match_simple("DIR|FILE|PATH", option->value, 0, 0);
    return !may_be_file || has_offered(completion);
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

/* In the name of an operation, an upper-case word stands for its first positional. */
static bool is_placeholder(const char *name_word)
{
    return name_word && g_ascii_isupper(name_word[0]);
}

/* Gives the option if its value is the next word; else NULL. */
static const Option *take_option(Args *args, const GPtrArray *options, const char *word)
{
    const Option *option = parse_valued_option(options, word);
    const char *equals = strchr(word, '=');
    if (!option || !equals)
        return option;
    arg_set(args, option->name, equals + 1);
    return NULL;
}

static void take_positional(Args *args, const GPtrArray *options, const char *word)
{
    const Option *option = parse_next_positional(options, args);
    if (option)
        arg_add(args, option->name, word);
}

/* Unlike the parser, this forgives everything. Gives an option that still awaits its value. */
static const Option *take_words(Args *args, const GPtrArray *options, Words words)
{
    g_auto(GStrv) name = g_strsplit(args->op->name, " ", -1);
    Words rest_of_name = (Words)name;
    const Option *awaiting = NULL;
    FOR_EACH_WORD (word, words) {
        if (awaiting) {
            arg_set(args, awaiting->name, word);
            awaiting = NULL;
        } else if (word[0] == '-') {
            awaiting = take_option(args, options, word);
        } else if (streq(*rest_of_name, word)) {
            rest_of_name++;
        } else if (is_placeholder(*rest_of_name)) {
            take_positional(args, options, word);
            rest_of_name++;
        } else {
            take_positional(args, options, word);
        }
    }
    return awaiting;
}

/* The word of a command's name that follows `words`; NULL if they do not begin that name. */
static char *next_name_word(const Operation *op, Words words)
{
    g_auto(GStrv) name = g_strsplit(op->name, " ", -1);
    Words next = (Words)name;
    FOR_EACH_WORD (word, words) {
        if (word[0] == '-')
            continue;
        if (!streq(*next, word) && !is_placeholder(*next))
            return NULL;
        next++;
    }
    return g_strdup(*next);
}

static void offer_name_word(Completion *completion, const Operation *op, Words words)
{
    g_autofree char *word = next_name_word(op, words);
    if (!word)
        return;
    if (!is_placeholder(word)) {
        bool ends_name = g_str_has_suffix(op->name, word);
        offer(completion, word, ends_name ? op->summary : NULL);
    } else if (completion->args) {
        completion->args->op = op;
        g_autoptr(GPtrArray) options = operation_options(op);
        offer_values(completion, parse_next_positional(options, completion->args));
    }
}

/* The option whose value is being typed, as `--name=value` or as a positional; or NULL. */
static const Option *option_of_word(Completion *completion, const GPtrArray *options)
{
    if (completion->begun[0] != '-')
        return parse_next_positional(options, completion->args);
    const char *equals = strchr(completion->begun, '=');
    if (!equals)
        return NULL;
    const Option *option = parse_valued_option(options, completion->begun);
    if (option)
        keep_through(completion, equals);
    return option;
}

static bool offer_arguments(Completion *completion, Words words)
{
    g_autoptr(GPtrArray) options = operation_options(completion->args->op);
    const Option *option = take_words(completion->args, options, words);
    if (!option)
        option = option_of_word(completion, options);
    if (option)
        return offer_values(completion, option);
    if (!has_offered(completion))
        offer_options(completion, options);
    return true;
}

static bool offer_all(Completion *completion, Words before)
{
    FOR_EACH_OPERATION (op)
        offer_name_word(completion, op, before);
    if (!before[0] && completion->begun[0] == '-') {
        offer(completion, "--help", NULL);
        offer(completion, "--version", NULL);
    }
    const Operation *op = parse_operation(before, NULL);
    /* Words that name no command are a root and a mount point, for which the shell offers files. */
    if (!op || !completion->args)
        return has_offered(completion);
    completion->args->op = op;
    return offer_arguments(completion, before);
}

bool complete_print(Words words)
{
    g_autoptr(List) before = list_of(words);
    g_autofree char *typed = g_ptr_array_steal_index(before, before->len - 1);
    g_autoptr(Workspace) ws = workspace_open(NULL, NULL);
    g_autoptr(Args) args = ws ? args_new(ws, NULL, NULL) : NULL;
    g_autoptr(GHashTable) offered = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Completion completion = {
        .args = args, .kept = g_strdup(""), .begun = typed, .offered = offered};
    bool handled = offer_all(&completion, list_words(before));
    g_free(completion.kept);
    return handled;
}
