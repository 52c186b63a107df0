/* Forks add flags of their own, so those that are not in the table are judged by their words, and
 * any piece of a value that names a file counts as an input. Since inputs are looked at again after
 * the compile, that also catches a file which was really an output. */
#include "targets/compile/flags.h"

#include "core/base/text.h"
#include "targets/compile/model.h"

#define FLAG_FILE_LIMIT (1 << 20)
#define DEEPEST_FLAG_FILE 8
#define SEPARATORS ",=@;"

/* Their values name what they read, as FILE, FILE@symbol, scope=FILE or a list of those. */
static const char *const reading_flags[] = {
    "iree-codegen-debug-patched-func-ops-file-name",
    "iree-codegen-transform-dialect-library",
    "iree-codegen-tuning-spec-path",
    "iree-hal-executable-object-search-path",
    "iree-hal-substitute-executable-configuration",
    "iree-hal-substitute-executable-configurations-from",
    "iree-hal-substitute-executable-object",
    "iree-hal-substitute-executable-objects-from",
    "iree-hal-substitute-executable-source",
    "iree-hal-substitute-executable-sources-from",
    "iree-hip-bc-dir",
    "iree-link-bitcode",
    "iree-llvmcpu-embedded-linker-path",
    "iree-llvmcpu-system-linker-path",
    "iree-llvmcpu-wasm-linker-path",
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

typedef struct {
    Inputs *inputs;
    const Workspace *ws;
    FlagEffects effects;
} Reading;

static void add_flag(Reading *reading, const char *flag, int depth);

static void add_flag_file(Reading *reading, const char *path, int depth)
{
    g_autofree char *name = g_strconcat("the file ", workspace_short_path(reading->ws, path), NULL);
    inputs_add_path(reading->inputs, name, path);
    g_autoptr(GString) text =
        depth < DEEPEST_FLAG_FILE ? file_read(path, FLAG_FILE_LIMIT, NULL) : NULL;
    g_auto(GStrv) words = NULL;
    if (text)
        g_string_replace(text, BOM, "", 1);
    /* LLVM splits as a shell does, but has no comments, and takes CRs and UTF-16. */
    if (!text || strlen(text->str) != text->len || strchr(text->str, '#') ||
        (*g_strstrip(g_strdelimit(text->str, "\r", '\n')) &&
         !g_shell_parse_argv(text->str, NULL, &words, NULL)))
        inputs_doubt(reading->inputs, "the flags in %s cannot be followed", path);
    FOR_EACH_WORD (word, words)
        add_flag(reading, word, depth + 1);
}

/* MLIR may name objects, whether it is this file or one in this directory. */
static void add_side_files(Reading *reading, const char *path, bool names_mlir)
{
    bool is_directory = g_file_test(path, G_FILE_TEST_IS_DIR);
    g_autoptr(List) names = is_directory ? directory_list(path, "") : list_of(WORDS(path));
    FOR_EACH (const char, name, names) {
        g_autofree char *file = is_directory ? path_join(path, name) : g_strdup(name);
        if ((names_mlir && !is_directory) || g_str_has_suffix(file, ".mlir") ||
            g_str_has_suffix(file, ".mlirbc"))
            model_describe_side_files(reading->inputs, reading->ws, file, false);
    }
}

/* A file's own name may have a separator, as in `scope=run/epoch=3.irpa`. */
static void add_runs_of_pieces(List *pieces, const char *value)
{
    for (const char *start = value; *start;
         start += strcspn(start, SEPARATORS), start += *start != '\0')
        for (const char *end = start; *end && end - start < PATH_MAX;) {
            end += 1 + strcspn(end + 1, SEPARATORS);
            g_ptr_array_add(pieces, g_strndup(start, (size_t)(end - start)));
        }
}

/* Whatever its file is called. */
static bool takes_mlir(const char *name)
{
    FOR_EACH_WORD (word, WORDS("-spec-", "-library", "-source", "-configuration", "-func-ops"))
        if (strstr(name, word))
            return true;
    return false;
}

/* Gives whether any piece of it is there. */
static bool add_named_files(Reading *reading, const char *flag_name, const char *value)
{
    g_auto(GStrv) listed = g_strsplit_set(value, SEPARATORS, -1);
    g_auto(GStrv) words = g_strsplit_set(value, SEPARATORS ": {}()\"'", -1);
    g_autoptr(List) pieces = list_of(WORDS(value));
    list_add_all(pieces, (Words)listed);
    list_add_all(pieces, (Words)words);
    if (g_strv_contains(reading_flags, flag_name))
        add_runs_of_pieces(pieces, value);
    list_sort(pieces);
    bool found = false;
    FOR_EACH (const char, piece, pieces) {
        g_autofree char *name =
            file_exists(piece)
                ? g_strconcat("the file ", workspace_short_path(reading->ws, piece), NULL)
                : NULL;
        if (name)
            inputs_add_path(reading->inputs, name, piece);
        if (name)
            add_side_files(reading, piece, takes_mlir(flag_name));
        found |= name != NULL;
    }
    return found;
}

static bool is_suspect(const char *name, const char *value)
{
    g_auto(GStrv) words = g_strsplit(name, "-", -1);
    FOR_EACH_WORD (word, words)
        if (g_strv_contains(suspect_words, word))
            return true;
    return strchr(value, '/') || strstr(value, "dump") || strstr(value, "path=") ||
           strstr(value, "file");
}

static void note_effects(FlagEffects *effects, const char *name, const char *value)
{
    bool off = g_ascii_strcasecmp(value, "false") == 0 || streq(value, "0");
    effects->for_this_cpu |= streq(value, "host") || streq(value, "native");
    effects->links_with_system |= streq(name, "iree-llvmcpu-link-embedded") && off;
    effects->embeds_paths |=
        (strstr(name, "debug") && !strstr(name, "strip") && !off) || streq(name, "compile-to");
}

static void add_flag(Reading *reading, const char *flag, int depth)
{
    if (flag[0] == '@') {
        add_flag_file(reading, flag + 1, depth);
        return;
    }
    const char *bare = flag + strspn(flag, "-"),
               *value = strchr(bare, '=') ? strchr(bare, '=') + 1 : "";
    g_autofree char *name = g_strndup(bare, strcspn(bare, "="));
    if (bare == flag) { /* the value of the flag before it */
        value = flag;
        *name = '\0';
    }
    note_effects(&reading->effects, name, value);
    bool reads = g_strv_contains(reading_flags, name);
    bool found = *value && add_named_files(reading, name, value);
    g_autoptr(GString) linker = strstr(name, "linker") ? file_read_start(value, 2, NULL) : NULL;
    if ((reads ? *value && !found && !strstr(name, "search") : is_suspect(name, value)) ||
        (linker && streq(linker->str, "#!")))
        inputs_doubt(reading->inputs, "what %s reads or writes is not known", flag);
}

List *flags_that_only_read(const Workspace *ws, Words flags)
{
    List *kept = list_new();
    for (Words end; *flags; flags = end) {
        g_autoptr(Inputs) inputs = inputs_new();
        end = flags;
        do /* a flag, and any value that is a word of its own */
            add_flag(&(Reading){inputs, ws}, *end++, 0);
        while (*end && !strchr("-@", **end));
        for (; !inputs->doubt && flags < end; flags++)
            list_add(kept, *flags);
    }
    return kept;
}

static void add_text(Reading *reading, const char *text)
{
    g_autofree char *name = g_strdup_printf("the flag %.*s", (int)strcspn(text, "="), text);
    g_autofree char *all =
        g_strconcat(text, " ", json_get_text(reading->inputs->parts, name), NULL);
    inputs_add_text(reading->inputs, name, all);
}

FlagEffects flags_describe(Inputs *inputs, const Workspace *ws, Words flags, Words own,
                           const char *directory)
{
    Reading reading = {inputs, ws};
    g_autoptr(List) portable = list_new();
    g_autofree char *root = g_strconcat(ws->root, "/", NULL);
    FOR_EACH_WORD (flag, flags) {
        g_autoptr(GString) text = g_string_new(flag);
        bool is_own = g_strv_contains(own, flag);
        g_string_replace(text, is_own ? directory : root, is_own ? "$OUT" : "$ROOT/", 0);
        list_add(portable, text->str);
        add_text(&reading, text->str);
        if (!is_own)
            add_flag(&reading, flag, 0);
    }
    g_autofree char *line = text_join_words(list_words(portable));
    inputs_add_text(inputs, "(the order of the flags)", line);
    return reading.effects;
}
