#include "targets/model/side_files.h"

#include "core/base/mapping.h"
#include "core/store/cache.h"
#include "targets/model/model.h"

#define QUICK_SCAN_BYTES (256 << 10)

/* A scan gives the names of files, and among them these two marks. The cache stores such lists. */
#define UNKNOWN_FILE "?"
#define SYSTEM_LINKER "\"system linker\"" /* No object's name has quotes. */

/* MLIR can ask for passes itself, as `preprocessing_pipeline` does, and these options read files.
 */
static const char *const reading_options[] = {
    "library-file-name",
    "library-paths",
    "patterns-file",
    "transform-file-name",
    "transform-spec-path",
    "tuning-spec-path",
    NULL,
};

static const char *find(const char *start, const char *end, const char *text)
{
    return memmem(start, (size_t)(end - start), text, strlen(text));
}

/* Moves past the next occurrence of `text`. Gives false if there is none. */
static bool skip_past(const char **at, const char *end, const char *text)
{
    const char *found = find(*at, end, text);
    if (!found)
        return false;
    *at = found + strlen(text);
    return true;
}

/* In the protobuf, an entry of `external_data` is the key "location" and then the file's name,
 * whose length is a varint of one or two bytes. */
static void scan_onnx(const char *at, const char *end, List *names)
{
    while (skip_past(&at, end, "\x0a\x08location\x12") && end - at >= 2) {
        size_t length = (guchar)*at++;
        if (length & 0x80) {
            size_t high = (guchar)*at++;
            length = (length & 0x7f) | high << 7;
        }
        if (length && length <= (size_t)(end - at) && *at)
            g_ptr_array_add(names, g_strndup(at, length));
    }
}

/* The next bytes as a string, since a mapped file has no NUL at its end. */
static char *text_at(const char *at, const char *end)
{
    return g_strndup(at, MIN((size_t)(end - at), PATH_MAX));
}

/* Moves past blanks, and then past the token if it is next. */
static bool take(const char **at, const char *token)
{
    *at += strspn(*at, " \t\r\n");
    if (!g_str_has_prefix(*at, token))
        return false;
    *at += strlen(token);
    return true;
}

/* Reads `<{path = "FILE"`, which follows the name of an object's attribute. Gives NULL if no file
 * is named, as in `<{data = ...`. */
static char *object_path(const char *at)
{
    if (take(&at, "//"))
        return g_strdup(UNKNOWN_FILE);
    if (!take(&at, "<"))
        return NULL;
    if (!take(&at, "{"))
        return g_strdup(UNKNOWN_FILE);
    if (take(&at, "data"))
        return take(&at, "=") ? NULL : g_strdup(UNKNOWN_FILE);
    if (!take(&at, "path") || !take(&at, "=") || !take(&at, "\""))
        return g_strdup(UNKNOWN_FILE);
    size_t length = strcspn(at, "\"\\\n");
    return length && at[length] == '"' ? g_strndup(at, length) : g_strdup(UNKNOWN_FILE);
}

/* A line may be as long as the model, so this looks back only a little. */
static bool is_in_comment_line(const char *start, const char *at)
{
    size_t near = MIN((size_t)(at - start), PATH_MAX);
    const char *newline = memrchr(at - near, '\n', near);
    const char *line = newline ? newline + 1 : at - near;
    while (line < at && g_ascii_isspace(*line))
        line++;
    return at - line >= 2 && line[0] == '/' && line[1] == '/';
}

static bool uses_option(const char *start, const char *end, const char *option)
{
    const char *at = find(start, end, option);
    while (at && is_in_comment_line(start, at))
        at = find(at + 1, end, option);
    return at != NULL;
}

/* A target that is written in the MLIR overrides the compiler's flags. */
static bool asks_for_system_linker(const char *at, const char *end)
{
    while (skip_past(&at, end, "link_embedded")) {
        g_autofree char *text = text_at(at, end);
        const char *value = text;
        if (!take(&value, "=") || !take(&value, "true"))
            return true;
    }
    return false;
}

static void scan_mlir(const char *at, const char *end, List *names)
{
    FOR_EACH_WORD (option, reading_options)
        if (uses_option(at, end, option))
            list_add(names, UNKNOWN_FILE);
    if (asks_for_system_linker(at, end))
        list_add(names, SYSTEM_LINKER);
    /* This attribute follows `#hal.` or `#hal<`, and bytecode keeps it as text too. */
    while (skip_past(&at, end, "executable.object")) {
        g_autofree char *text = text_at(at, end);
        char *path = object_path(text);
        if (path)
            g_ptr_array_add(names, path);
    }
}

static List *scan_file(const char *path, bool is_onnx, GError **error)
{
    g_autoptr(Mapping) file = mapping_open(path, error);
    if (!file)
        return NULL;
    g_autoptr(List) names = list_new();
    const char *start = file->bytes, *end = start + file->size;
    if (is_onnx)
        scan_onnx(start, end, names);
    else
        scan_mlir(start, end, names);
    list_sort(names);
    return mapping_check(file, error) ? g_steal_pointer(&names) : NULL;
}

static Inputs *describe_scan(const char *path, bool is_onnx)
{
    Inputs *inputs = inputs_new();
    inputs_add_path(inputs, is_onnx ? "the weights named by" : "the objects named by", path);
    return inputs;
}

static bool is_surely_unchanged(const Inputs *before, const Inputs *after)
{
    return !before->doubt && !after->doubt && json_equal(before->parts, after->parts) &&
           g_string_equal(before->stamps, after->stamps);
}

static List *scan_through_cache(const Workspace *ws, const char *path, bool is_onnx, GError **error)
{
    g_autoptr(Inputs) before = describe_scan(path, is_onnx);
    Hash key = inputs_key(before);
    g_autofree char *known = before->doubt ? NULL : cache_recall_note(ws, &key);
    if (known) {
        g_auto(GStrv) lines = g_strsplit(known, "\n", -1);
        return list_of((Words)lines);
    }
    List *names = scan_file(path, is_onnx, error);
    if (!names)
        return NULL;
    g_autoptr(Inputs) after = describe_scan(path, is_onnx);
    if (is_surely_unchanged(before, after)) {
        g_autofree char *note = list_join(names, "\n");
        cache_keep_note(ws, &key, note);
    }
    return names;
}

/* Scanning is quicker than hashing, so the cache helps only with a large file of a known hash. */
static bool is_worth_caching(const char *path)
{
    Hash hash;
    return file_size_or_zero(path) > QUICK_SCAN_BYTES && hash_recall(path, &hash);
}

static List *scan(const Workspace *ws, const char *path, bool is_onnx, GError **error)
{
    if (!model_check_not_special(path, error))
        return NULL;
    if (is_worth_caching(path))
        return scan_through_cache(ws, path, is_onnx, error);
    return scan_file(path, is_onnx, error);
}

/* Gives whether the mark was there. */
static bool remove_linker_mark(List *names)
{
    guint index = 0;
    if (!names || !g_ptr_array_find_with_equal_func(names, SYSTEM_LINKER, g_str_equal, &index))
        return false;
    g_ptr_array_remove_index(names, index);
    return true;
}

List *model_side_files(const Workspace *ws, const char *path, bool is_onnx, GError **error)
{
    List *names = scan(ws, path, is_onnx, error);
    remove_linker_mark(names);
    return names;
}

/* The importer looks beside the model, and the compiler in its current directory. */
static char *side_directory(const Workspace *ws, const char *path, bool is_onnx)
{
    return is_onnx ? g_path_get_dirname(path) : g_strdup(ws->root);
}

/* The path is not made canonical, since `link/..` is not the directory that holds the link. */
static char *side_path(const char *name, const char *directory)
{
    return name[0] == '/' ? g_strdup(name) : path_join(directory, name);
}

List *model_side_paths(const Workspace *ws, const char *path, bool is_onnx)
{
    g_autoptr(List) names = model_side_files(ws, path, is_onnx, NULL);
    g_autofree char *directory = side_directory(ws, path, is_onnx);
    List *paths = list_new();
    FOR_EACH (const char, name, names)
        g_ptr_array_add(paths, side_path(name, directory));
    return paths;
}

bool model_check_side_files(const List *names, const char *directory, GError **error)
{
    FOR_EACH (const char, name, names) {
        g_autofree char *path = side_path(name, directory);
        if (!model_check_not_special(path, error))
            return false;
    }
    return true;
}

bool model_check_weights(const Workspace *ws, const char *path, GError **error)
{
    g_autofree char *directory = g_path_get_dirname(path);
    g_autoptr(List) names = model_side_files(ws, path, true, error);
    return names && model_check_side_files(names, directory, error);
}

bool model_describe_side_files(Inputs *inputs, const Workspace *ws, const char *path, bool is_onnx)
{
    g_autoptr(List) names = scan(ws, path, is_onnx, NULL);
    bool links_with_system = remove_linker_mark(names);
    g_autofree char *directory = side_directory(ws, path, is_onnx);
    g_autofree char *base = g_path_get_basename(path);
    if (!names || list_has(names, UNKNOWN_FILE))
        inputs_doubt(inputs, "the files that %s names cannot be told", base);
    FOR_EACH (const char, name, names) {
        g_autofree char *side = side_path(name, directory);
        g_autofree char *part = g_strconcat("the model's ", name, NULL);
        inputs_add_path(inputs, part, side);
        /* From a directory on the compiler's search path, such a name may lead anywhere. */
        if (strstr(name, "../") && !file_exists(side))
            inputs_doubt(inputs, "where %s is cannot be told", name);
    }
    return links_with_system;
}
