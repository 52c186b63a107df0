/* Forks add flags of their own, so those that are not in the table are judged by their words, and
 * any piece of a value that names a file counts as an input. Since inputs are looked at again after
 * the compile, that also catches a file which was really an output. */
#include "targets/compile/flags.h"

#include "core/base/text.h"
#include "targets/compile/finder.h"
#include "targets/compile/flaglist.h"
#include "targets/model/model.h"

#define SEARCH_FLAG "iree-hal-executable-object-search-path"

/* Their values name what they read, as FILE, FILE@symbol, scope=FILE or a list of those. */
static const char *const reading_flags[] = {
    "iree-codegen-debug-patched-func-ops-file-name",
    "iree-codegen-transform-dialect-library",
    "iree-codegen-tuning-spec-path",
    SEARCH_FLAG,
    "iree-hal-substitute-executable-configuration",
    "iree-hal-substitute-executable-configurations-from",
    "iree-hal-substitute-executable-object",
    "iree-hal-substitute-executable-objects-from",
    "iree-hal-substitute-executable-source",
    "iree-hal-substitute-executable-sources-from",
    "iree-hip-bc-dir",
    "iree-link-bitcode",
    "iree-opt-import-parameters",
    "iree-preprocessing-pdl-spec-filename",
    "iree-preprocessing-transform-spec-filename",
    NULL,
};

/* In a flag's name, these tell of files, programs or measurements. */
static const char *const suspect_words[] = {
    "dir",   "directory", "dump",       "export", "file",  "filename",   "from",
    "keep",  "listing",   "log",        "o",      "out",   "output",     "path",
    "print", "ptxas",     "reproducer", "save",   "splat", "statistics", "stats",
    "time",  "timing",    "with",       NULL,
};

/* For a CPU, IREE may not look at these files, and then does not say that one is missing. */
static const char *const unchecked_flags[] = {
    "iree-codegen-debug-patched-func-ops-file-name",
    "iree-codegen-tuning-spec-path",
    NULL,
};

/* Good places to write to, though not to read from. */
static const char *const sinks[] = {"/dev/null", "/dev/stdout", "/dev/stderr", NULL};

typedef struct {
    Inputs *inputs;
    const Workspace *ws;
    Finder *finder;
    GHashTable *added; /* paths */
    GHashTable *scanned;
    bool links_with_system; /* one of those files asks for it */
} Reading;

static bool is_reading(const Flag *flag)
{
    return g_strv_contains(reading_flags, flag->name);
}

static bool names_a_linker(const Flag *flag)
{
    return g_str_has_suffix(flag->name, "linker-path") || g_str_has_suffix(flag->name, "-linker");
}

/* --iree-plugin only turns on one that is loaded already. */
static bool names_a_plugin(const Flag *flag)
{
    if (streq(flag->name, "load"))
        return true;
    return strstr(flag->name, "plugin") &&
           (strstr(flag->name, "load") || strstr(flag->value, ".so"));
}

/* Whatever its file is called. */
static bool takes_mlir(const Flag *flag)
{
    FOR_EACH_WORD (word, WORDS("-spec-", "-library", "-source", "-configuration", "-func-ops"))
        if (strstr(flag->name, word))
            return true;
    return false;
}

static bool is_suspect(const Flag *flag)
{
    if (is_reading(flag) || names_a_linker(flag) || names_a_plugin(flag))
        return false;
    g_auto(GStrv) words = g_strsplit(flag->name, "-", -1);
    FOR_EACH_WORD (word, words)
        if (g_strv_contains(suspect_words, word))
            return true;
    FOR_EACH_WORD (sign, WORDS("/", "dump", "path=", "paths=", "file"))
        if (strstr(flag->value, sign))
            return true;
    return false;
}

static void note_effects(FlagEffects *effects, const Flag *flag)
{
    const char *name = flag->name, *value = flag->value;
    bool off = g_ascii_strcasecmp(value, "false") == 0 || streq(value, "0");
    effects->for_this_cpu |= streq(value, "host") || streq(value, "native");
    if (streq(name, "iree-llvmcpu-target-triple"))
        effects->names_a_triple = *value != '\0';
    effects->links_with_system |= streq(name, "iree-llvmcpu-link-embedded") && off;
    effects->embeds_paths |=
        (strstr(name, "debug") && !strstr(name, "strip") && !off) || streq(name, "compile-to");
}

static bool has_mlir_extension(const char *path)
{
    return g_str_has_suffix(path, ".mlir") || g_str_has_suffix(path, ".mlirbc");
}

/* The files at or in a path that the flag names, which may name objects in turn. A path that is
 * in `scanned` gives none, and any other is added. */
static List *mlir_files(const Flag *flag, const char *path, GHashTable *scanned)
{
    bool is_directory = g_file_test(path, G_FILE_TEST_IS_DIR);
    if (!is_directory && !takes_mlir(flag) && !has_mlir_extension(path))
        return list_new();
    if (!g_hash_table_add(scanned, g_strdup(path)))
        return list_new();
    if (!is_directory)
        return list_of(WORDS(path));
    g_autoptr(List) names = directory_list(path, "");
    List *files = list_new();
    FOR_EACH (const char, name, names)
        if (has_mlir_extension(name))
            g_ptr_array_add(files, path_join(path, name));
    return files;
}

static void add_path(Reading *reading, const char *path)
{
    if (!g_hash_table_add(reading->added, g_strdup(path)))
        return;
    g_autofree char *name = g_strconcat("the file ", workspace_short_path(reading->ws, path), NULL);
    inputs_add_path(reading->inputs, name, path);
}

static void add_named_files(Reading *reading, const Flag *flag)
{
    g_autoptr(List) paths = finder_find(reading->finder, flag->value, is_reading(flag));
    FOR_EACH (const char, path, paths) {
        add_path(reading, path);
        g_autoptr(List) files = mlir_files(flag, path, reading->scanned);
        FOR_EACH (const char, file, files)
            reading->links_with_system |=
                model_describe_side_files(reading->inputs, reading->ws, file, false);
    }
    bool needs_a_file = is_reading(flag) && *flag->value && !streq(flag->name, SEARCH_FLAG);
    if (is_suspect(flag) || (needs_a_file && !paths->len))
        inputs_doubt(reading->inputs, "what %.200s reads or writes is not known", flag->text);
}

static void text_free(void *text)
{
    g_string_free(text, TRUE);
}

/* A part for each name, so that a miss can tell which flag changed. */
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
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, by_name);
    for (void *name, *texts; g_hash_table_iter_next(&iterator, &name, &texts);)
        inputs_add_text(inputs, name, ((GString *)texts)->str);
    g_autofree char *line = text_join_words(list_words(flags));
    inputs_add_text(inputs, "(the order of the flags)", line);
}

/* The same in every workspace. */
static List *portable_flags(const Workspace *ws, Words flags, Words own, const char *directory)
{
    List *portable = list_new();
    g_autofree char *root = g_strconcat(ws->root, "/", NULL);
    FOR_EACH_WORD (flag, flags) {
        bool is_own = g_strv_contains(own, flag);
        g_auto(GStrv) around = g_strsplit(flag, is_own ? directory : root, -1);
        g_ptr_array_add(portable, g_strjoinv(is_own ? "$OUT" : "$ROOT/", around));
    }
    return portable;
}

FlagEffects flags_describe(Inputs *inputs, const Workspace *ws, Words flags, Words own,
                           const char *directory)
{
    FlagEffects effects = {0};
    g_autoptr(GError) error = NULL;
    g_autoptr(FlagList) list = flaglist_read(flags, &error);
    if (!list) {
        inputs_doubt(inputs, "%s", error->message);
        return effects;
    }
    g_autoptr(List) portable = portable_flags(ws, flags, own, directory);
    add_texts(inputs, portable);
    g_autoptr(Finder) finder = finder_new();
    g_autoptr(GHashTable) added = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) scanned = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Reading reading = {
        .inputs = inputs, .ws = ws, .finder = finder, .added = added, .scanned = scanned};
    FOR_EACH (const char, path, list->files)
        add_path(&reading, path);
    FOR_EACH (const Flag, flag, list->flags) {
        if (g_strv_contains(own, flag->text))
            continue;
        note_effects(&effects, flag);
        add_named_files(&reading, flag);
    }
    effects.links_with_system |= reading.links_with_system;
    return effects;
}

void flags_list_code(Words flags, List *linkers, List *plugins)
{
    g_autoptr(FlagList) list = flaglist_read(flags, NULL);
    FOR_EACH (const Flag, flag, list ? list->flags : NULL) {
        if (*flag->value && names_a_linker(flag))
            list_add(linkers, flag->value);
        else if (*flag->value && names_a_plugin(flag))
            list_add(plugins, flag->value);
    }
}

static bool only_reads(const List *words)
{
    g_autoptr(FlagList) list = flaglist_read(list_words(words), NULL);
    FOR_EACH (const Flag, flag, list ? list->flags : NULL)
        if (is_suspect(flag))
            return false;
    return list != NULL;
}

List *flags_that_only_read(const Workspace *ws, Words flags)
{
    List *kept = list_new();
    while (*flags) {
        g_autoptr(List) words = list_new();
        do /* a flag, and any value that is a word of its own */
            list_add(words, *flags++);
        while (*flags && !strchr("-@", **flags));
        if (only_reads(words))
            list_add_all(kept, list_words(words));
    }
    return kept;
}

/* Adds the objects that its files name to `objects`. */
static bool check_flag(const Reading *reading, const Flag *flag, List *objects, GError **error)
{
    const Workspace *ws = reading->ws;
    if (*flag->value && g_strv_contains(unchecked_flags, flag->name) && !file_exists(flag->value))
        return fail(error, ENOENT,
                    "--%s names %s, which does not exist; a relative path starts at %s", flag->name,
                    flag->value, ws->root);
    g_autoptr(List) paths = finder_find(reading->finder, flag->value, is_reading(flag));
    FOR_EACH (const char, path, paths) {
        if (!is_reading(flag) && g_strv_contains(sinks, path))
            continue;
        if (!model_check_not_special(path, error))
            return false;
        g_autoptr(List) files = mlir_files(flag, path, reading->scanned);
        FOR_EACH (const char, file, files) {
            if (!model_check_not_special(file, error))
                return false;
            g_autoptr(List) named = model_side_files(ws, file, false, NULL);
            list_add_all(objects, list_words(named));
        }
    }
    return true;
}

bool flags_check(const Workspace *ws, Words flags, const List *objects, GError **error)
{
    g_autoptr(FlagList) list = flaglist_read(flags, error);
    if (!list)
        return false;
    g_autoptr(Finder) finder = finder_new();
    g_autoptr(GHashTable) scanned = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Reading reading = {.ws = ws, .finder = finder, .scanned = scanned};
    g_autoptr(List) all_objects = list_of(list_words(objects));
    g_autoptr(List) searched = list_of(WORDS(ws->root));
    FOR_EACH (const Flag, flag, list->flags) {
        if (!check_flag(&reading, flag, all_objects, error))
            return false;
        if (streq(flag->name, SEARCH_FLAG) && file_exists(flag->value))
            list_add(searched, flag->value);
    }
    list_sort(all_objects);
    list_sort(searched);
    FOR_EACH (const char, directory, searched)
        if (!model_check_side_files(all_objects, directory, error))
            return false;
    return true;
}

bool flags_check_early(const Workspace *ws, Words flags, GError **error)
{
    g_auto(Fd) here = open(".", O_PATH | O_CLOEXEC);
    if (here < 0 || chdir(ws->root) != 0)
        return true; /* the step checks them too */
    g_autoptr(List) no_objects = list_new();
    g_autoptr(GError) cause = NULL;
    bool passes = flags_check(ws, flags, no_objects, &cause) || cause->code == ENOENT;
    if (fchdir(here) != 0)
        return fail_errno(error, "cannot return to the current directory");
    return passes || fail_with(error, &cause);
}
