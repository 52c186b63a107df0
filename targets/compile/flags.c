#include "targets/compile/flags.h"

#include "core/base/text.h"
#include "targets/compile/flag_files.h"
#include "targets/compile/flag_kinds.h"
#include "targets/model/side_files.h"

typedef struct {
    Inputs *inputs;
    const Workspace *ws;
    FlagFiles *search;
    GHashTable *added; /* the paths that are in `inputs` */
    FlagEffects effects;
} Description;

static void note_effects(FlagEffects *effects, const Flag *flag)
{
    const char *name = flag->name, *value = flag->value;
    bool is_off = g_ascii_strcasecmp(value, "false") == 0 || streq(value, "0");
    bool asks_for_debug = strstr(name, "debug") && !strstr(name, "strip") && !is_off;
    if (streq(value, "host") || streq(value, "native"))
        effects->for_this_cpu = true;
    if (streq(name, "iree-llvmcpu-target-triple"))
        effects->names_a_triple = *value != '\0';
    if (streq(name, "iree-llvmcpu-link-embedded") && is_off)
        effects->links_with_system = true;
    if (asks_for_debug || streq(name, "compile-to"))
        effects->embeds_paths = true;
}

static void add_path(Description *description, const char *path)
{
    if (!g_hash_table_add(description->added, g_strdup(path)))
        return;
    const char *shown = workspace_short_path(description->ws, path);
    g_autofree char *name = g_strconcat("the file ", shown, NULL);
    inputs_add_path(description->inputs, name, path);
}

/* `path` is one that the flag names. */
static void add_objects_of_mlir(Description *description, const Flag *flag, const char *path)
{
    g_autoptr(List) files = flag_files_new_mlir(description->search, flag, path);
    FOR_EACH (const char, file, files)
        if (model_describe_side_files(description->inputs, description->ws, file, false))
            description->effects.links_with_system = true;
}

static void add_named_files(Description *description, const Flag *flag)
{
    g_autoptr(List) paths = flag_files_named(description->search, flag);
    FOR_EACH (const char, path, paths) {
        add_path(description, path);
        add_objects_of_mlir(description, flag, path);
    }
    bool needs_a_file = flag_reads_files(flag) && *flag->value && !flag_is_search_path(flag);
    if (flag_has_unknown_effects(flag) || (needs_a_file && !paths->len))
        inputs_doubt(description->inputs, "what %.200s reads or writes is not known", flag->text);
}

/* Each flag's name gets a part of its own, so that a miss can tell which flag changed. */
static void add_texts(Inputs *inputs, const List *flags)
{
    g_autoptr(GHashTable) by_name =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, text_free);
    FOR_EACH (const char, flag, flags) {
        g_autofree char *name = g_strdup_printf("the flag %.*s", (int)strcspn(flag, "="), flag);
        if (!g_hash_table_contains(by_name, name))
            g_hash_table_insert(by_name, g_strdup(name), g_string_new(NULL));
        g_string_append_printf(g_hash_table_lookup(by_name, name), "%s ", flag);
    }
    g_autofree void **names = g_hash_table_get_keys_as_array(by_name, NULL);
    FOR_EACH_WORD (name, names) {
        const GString *texts = g_hash_table_lookup(by_name, name);
        inputs_add_text(inputs, name, texts->str);
    }
    g_autofree char *line = text_join_words(list_words(flags));
    inputs_add_text(inputs, "(the order of the flags)", line);
}

static char *replaced(const char *text, const char *old, const char *replacement)
{
    g_auto(GStrv) around = g_strsplit(text, old, -1);
    return g_strjoinv(replacement, around);
}

/* The flags without the paths of this workspace, so that other workspaces get the same key. */
static List *portable_flags(const Workspace *ws, Words flags, Words own, const char *directory)
{
    List *portable = list_new();
    g_autofree char *root = g_strconcat(ws->root, "/", NULL);
    FOR_EACH_WORD (flag, flags) {
        if (g_strv_contains(own, flag))
            g_ptr_array_add(portable, replaced(flag, directory, "$OUT"));
        else
            g_ptr_array_add(portable, replaced(flag, root, "$ROOT/"));
    }
    return portable;
}

FlagEffects flags_describe(Inputs *inputs, const Workspace *ws, Words flags, Words own,
                           const char *directory)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(ParsedFlags) parsed = flags_parse(flags, &error);
    if (!parsed) {
        inputs_doubt(inputs, "%s", error->message);
        return (FlagEffects){0};
    }
    g_autoptr(List) portable = portable_flags(ws, flags, own, directory);
    add_texts(inputs, portable);

    g_autoptr(FlagFiles) search = flag_files_new();
    g_autoptr(GHashTable) added = text_set_new();
    Description description = {.inputs = inputs, .ws = ws, .search = search, .added = added};
    FOR_EACH (const char, path, parsed->flag_files)
        add_path(&description, path);
    FOR_EACH (const Flag, flag, parsed->flags) {
        if (g_strv_contains(own, flag->text))
            continue;
        note_effects(&description.effects, flag);
        add_named_files(&description, flag);
    }
    return description.effects;
}
