#include "targets/compile/releases.h"

#include "targets/compile/flag_parser.h"

#define FIRST_IM2COL_PASS "iree-preprocessing-convert-conv2d-to-img2col"
#define SECOND_IM2COL_PASS "iree-global-opt-convert-conv2d-to-img2col"
/* 3.14 has a new pass too, but in a target's pipeline that would come before quantized convolutions
 * are made integer ones, and leave them in floats. */
#define IM2COL_FLAG "--iree-global-opt-use-im2col-for-convs"

typedef struct {
    const char *since; /* the first release that lacks `old` */
    const char *old;   /* a pass, or a flag that takes a value */
    const char *now;   /* its new name; NULL if it was dropped */
    const char *added; /* a flag that it takes to get the same effect; or NULL */
} Change;

/* Only what tunes the code may be dropped. What makes a module what it is (a CPU feature, a plugin,
 * the layout of its tensors) has no place here, so a compiler that lacks it fails. The first row
 * that applies to a name counts. */
static const Change changes[] = {
    {.since = "3.14", .old = FIRST_IM2COL_PASS, .added = IM2COL_FLAG},
    {.since = "3.14", .old = SECOND_IM2COL_PASS, .added = IM2COL_FLAG},
    {.since = "3.12", .old = "--riscv-v-fixed-length-vector-lmul-max"},
    {.since = "3.12",
     .old = "--iree-global-opt-enable-demote-contraction-inputs-to-bf16",
     .now = "--iree-global-opt-demote-contraction-inputs-operations",
     .added = "--iree-global-opt-demote-contraction-inputs-type=bf16"},
    {.since = "3.11", .old = FIRST_IM2COL_PASS, .now = SECOND_IM2COL_PASS},
    {.since = "3.11", .old = "--iree-opt-import-parameters", .now = "--iree-parameter-import"},
    {.since = "3.11",
     .old = "--iree-opt-import-parameter-keys",
     .now = "--iree-parameter-import-keys"},
    {.since = "3.11",
     .old = "--iree-opt-import-parameter-maximum-size",
     .now = "--iree-parameter-import-maximum-size"},
    {.since = "3.11",
     .old = "--iree-opt-export-parameter-minimum-size",
     .now = "--iree-parameter-export-minimum-size"},
};

/* The compiler takes one dash or two, and a value after `=` or as the next word. */
static char *flag_name(const char *word)
{
    if (word[0] != '-')
        return NULL;
    const char *name = word + strspn(word, "-");
    return g_strdup_printf("--%.*s", (int)strcspn(name, "="), name);
}

static const Change *find_change(const char *release, const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(changes); i++)
        if (streq(changes[i].old, name) && strverscmp(release, changes[i].since) >= 0)
            return &changes[i];
    return NULL;
}

/* `value` is NULL for a pass. */
static void note_change(Plan *plan, const char *release, const Change *change, const char *value)
{
    g_autoptr(List) instead = list_new();
    if (change->now)
        g_ptr_array_add(instead, g_strjoin("=", change->now, value, NULL));
    list_add_all(instead, WORDS(change->added));
    g_autofree char *old = g_strjoin("=", change->old, value, NULL);
    g_autofree char *replacement = list_join(instead, " ");
    if (instead->len)
        plan_note(plan, "IREE %s lacks the target's %s, so it gets %s", release, old, replacement);
    else
        plan_note(plan, "IREE %s lacks the target's %s, so that is left out", release, old);
}

/* MLIR refuses the comma or the `util.func()` that a dropped pass leaves behind. Takes `pipeline`.
 */
static char *remove_gaps(char *pipeline)
{
    g_autoptr(GRegex) gap =
        g_regex_new("[\\w.]+\\(\\s*\\)|,\\s*(?=[,)]|$)|(?<=^|[(=])\\s*,\\s*", 0, 0, NULL);
    while (g_regex_match(gap, pipeline, 0, NULL)) {
        g_autofree char *before = pipeline;
        pipeline = g_regex_replace_literal(gap, before, -1, 0, "", 0, NULL);
    }
    return pipeline;
}

/* Also adds the flags that take the place of passes to `added`. */
static char *adapt_pipeline(Plan *plan, const char *release, const char *pipeline, List *added)
{
    GString *adapted = g_string_new(NULL);
    bool has_gaps = false;
    for (const char *rest = pipeline; *rest;) {
        g_autofree char *word = g_strndup(rest, MAX(1, strcspn(rest, FLAG_WORD_SEPARATORS)));
        rest += strlen(word);
        const Change *change = word[0] == '-' ? NULL : find_change(release, word);
        if (!change) {
            g_string_append(adapted, word);
            continue;
        }
        note_change(plan, release, change, NULL);
        list_add_all(added, WORDS(change->added));
        if (change->now)
            g_string_append(adapted, change->now);
        else
            has_gaps = true;
    }
    char *text = g_string_free(adapted, FALSE);
    return has_gaps ? remove_gaps(text) : text;
}

/* Adds what the release takes for the flag that `words` begin with. Gives how many it has used. */
static int adapt_flag(Plan *plan, const char *release, Words words, List *flags)
{
    g_autofree char *name = flag_name(words[0]);
    const char *equals = strchr(words[0], '=');
    const char *value = equals ? equals + 1 : words[1];
    const Change *change = find_change(release, name);
    bool has_passes = name && g_str_has_suffix(name, "pass-pipeline");
    if (!value || (!change && !has_passes)) {
        list_add(flags, words[0]);
        return 1;
    }
    int used = equals ? 1 : 2;
    if (change) {
        note_change(plan, release, change, value);
        if (change->now)
            list_addf(flags, "%s=%s", change->now, value);
        list_add_all(flags, WORDS(change->added));
        return used;
    }
    g_autoptr(List) added = list_new();
    for (int i = 0; i < used; i++)
        g_ptr_array_add(flags, adapt_pipeline(plan, release, words[i], added));
    list_add_all(flags, list_words(added));
    return used;
}

void releases_adapt_flags(Plan *plan, const Tool *compiler, List *flags)
{
    if (!tool_is_stock(compiler))
        return;
    g_autoptr(List) given = list_of(list_words(flags));
    g_ptr_array_set_size(flags, 0);
    for (Words rest = list_words(given); *rest;)
        rest += adapt_flag(plan, compiler->release, rest, flags);
}

static char *describe_way_out(const char *release, const Change *change)
{
    GString *text = g_string_new(NULL);
    if (change->now)
        g_string_printf(text, "in IREE %s, %s is called %s; give that", release, change->old,
                        change->now);
    else
        g_string_printf(text, "IREE %s no longer has %s; leave it out", release, change->old);
    if (change->added)
        g_string_append_printf(text, ", and add --iree-compile-arg=%s", change->added);
    return g_string_free(text, FALSE);
}

char *releases_way_out(const Tool *compiler, const char *text)
{
    if (!tool_is_stock(compiler))
        return NULL;
    g_auto(GStrv) words = g_strsplit_set(text, FLAG_WORD_SEPARATORS, -1);
    FOR_EACH_WORD (word, words) {
        g_autofree char *flag = flag_name(word);
        const Change *change = find_change(compiler->release, flag ? flag : word);
        if (change)
            return describe_way_out(compiler->release, change);
    }
    return NULL;
}
