#include "targets/compile/releases.h"

#include "targets/compile/flag_parser.h"

#define OLDEST_IM2COL "iree-preprocessing-convert-conv2d-to-img2col"
#define OLDER_IM2COL "iree-global-opt-convert-conv2d-to-img2col"
#define IM2COL "iree-global-opt-convert-conv-to-im2col"

typedef struct {
    const char *since; /* the first release that lacks `old` */
    const char *old;   /* a pass, or a flag that takes a value */
    const char *now;   /* NULL if it was dropped */
    const char *added; /* a flag that must now come with it; or NULL */
} Change;

/* Only what tunes the code may be dropped. What makes a module what it is (a CPU feature, a plugin,
 * the layout of its tensors) has no place here, so a compiler that lacks it fails. The first row
 * that applies to a name counts. */
static const Change changes[] = {
    {.since = "3.14", .old = OLDEST_IM2COL, .now = IM2COL},
    {.since = "3.14", .old = OLDER_IM2COL, .now = IM2COL},
    {.since = "3.12", .old = "--riscv-v-fixed-length-vector-lmul-max"},
    {.since = "3.12",
     .old = "--iree-global-opt-enable-demote-contraction-inputs-to-bf16",
     .now = "--iree-global-opt-demote-contraction-inputs-operations",
     .added = "--iree-global-opt-demote-contraction-inputs-type=bf16"},
    {.since = "3.11", .old = OLDEST_IM2COL, .now = OLDER_IM2COL},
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

static char *rename_passes(Plan *plan, const char *release, const char *pipeline)
{
    GString *renamed = g_string_new(NULL);
    for (const char *rest = pipeline; *rest;) {
        size_t length = MAX(1, strcspn(rest, FLAG_WORD_SEPARATORS));
        g_autofree char *word = g_strndup(rest, length);
        const Change *change = word[0] == '-' ? NULL : find_change(release, word);
        if (change)
            plan_note(plan, "IREE %s lacks the target's pass %s, so it gets its new name, %s",
                      release, word, change->now);
        g_string_append(renamed, change ? change->now : word);
        rest += length;
    }
    return g_string_free(renamed, FALSE);
}

static void add_changed_flag(Plan *plan, const char *release, const Change *change,
                             const char *value, List *flags)
{
    if (!change->now) {
        plan_note(plan, "IREE %s lacks the target's flag %s=%s, so it is left out", release,
                  change->old, value);
        return;
    }
    g_autoptr(List) words = list_new();
    list_addf(words, "%s=%s", change->now, value);
    list_add_all(words, WORDS(change->added));
    g_autofree char *shown = list_join(words, " ");
    plan_note(plan, "IREE %s lacks the target's flag %s=%s, so it gets %s", release, change->old,
              value, shown);
    list_add_all(flags, list_words(words));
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
        add_changed_flag(plan, release, change, value, flags);
        return used;
    }
    for (int i = 0; i < used; i++)
        g_ptr_array_add(flags, rename_passes(plan, release, words[i]));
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
    if (!change->now)
        return g_strdup_printf("IREE dropped %s in %s; leave it out", change->old, change->since);
    GString *text = g_string_new(NULL);
    g_string_printf(text, "in IREE %s, %s is called %s; give that", release, change->old,
                    change->now);
    if (change->added)
        g_string_append_printf(text, ", and %s too", change->added);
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
