#include "targets/model/model.h"

#include "core/store/cache.h"

#define QUICK_SCAN_BYTES (256 << 10)
#define UNKNOWN_FILE "?"
#define SYSTEM_LINKER "\"system linker\"" /* no object's name has quotes */

static bool has_extension(const char *path, const char *extension)
{
    const char *dot = strrchr(path, '.');
    return dot && g_ascii_strcasecmp(dot, extension) == 0;
}

bool model_is_source_name(const char *path)
{
    return has_extension(path, ".mlir") || has_extension(path, ".onnx");
}

static bool has_known_extension(const char *path)
{
    return model_is_source_name(path) || has_extension(path, ".vmfb");
}

char *model_stem(const char *path)
{
    char *stem = g_path_get_basename(path);
    char *dot = strrchr(stem, '.');
    if (dot && dot != stem)
        *dot = '\0';
    return stem;
}

/* Model hubs and data stores keep a file under its hash, and link to that. */
char *model_find(const Args *args, const char *path, GError **error)
{
    char *real = workspace_find_input(args->ws, args->cwd, path, error);
    if (!real || has_known_extension(real) || !has_known_extension(path))
        return real;
    g_free(real);
    return workspace_find_link(args->ws, args->cwd, path, error);
}

/* From `NAME.q.TYPE`. */
static const char *quantization_in(Plan *plan, const char *stem)
{
    g_auto(GStrv) pieces = g_strsplit(stem, ".", -1);
    for (char **piece = pieces; *piece; piece++)
        if (streq(*piece, "q"))
            return piece[1] ? plan_own(plan, g_ascii_strdown(piece[1], -1), g_free) : "int8";
    return NULL;
}

Model model_name(Plan *plan, const char *path, bool quantized)
{
    char *base = plan_own(plan, g_path_get_basename(path), g_free);
    Model model = {path, base, base};
    if (g_file_test(path, G_FILE_TEST_IS_DIR)) {
        model.stem = quantized ? plan_string(plan, "%s.q.int8", base) : base;
        model.source = plan_string(plan, "%s/%s.onnx", path, model.stem);
        if (!file_exists(model.source))
            model.source = plan_string(plan, "%s/%s.mlir", path, model.stem);
    } else {
        g_autofree char *directory = g_path_get_dirname(path);
        model.family = plan_own(plan, g_path_get_basename(directory), g_free);
        if (strrchr(base, '.') > base)
            *strrchr(base, '.') = '\0';
        model.quantization = quantization_in(plan, base);
    }
    if (quantized && !model.quantization)
        model.quantization = "int8";
    model.is_onnx = has_extension(model.source, ".onnx");
    return model;
}

static List *models_in(const char *directory)
{
    g_autoptr(List) names = directory_list(directory, "");
    List *models = list_new();
    FOR_EACH (const char, name, names)
        if (models->len < 8 && (has_extension(name, ".mlir") || has_extension(name, ".onnx")))
            list_add(models, name);
    return models;
}

static bool fail_missing(const Model *model, const char *path, GError **error)
{
    g_autofree char *directory = g_path_get_dirname(model->source);
    g_autoptr(List) others = models_in(directory);
    g_autofree char *listed = list_join(others, ", ");
    if (model->source != path)
        return fail(error, ENOENT, "%s has no %s.onnx or %s.mlir; name a file%s%s", path,
                    model->stem, model->stem, *listed ? ": it has " : "", listed);
    return fail(error, ENOENT, "%s does not exist; %s%s", path,
                *listed ? "that directory has "
                        : "give a model's path, from your directory or the workspace's",
                listed);
}

bool model_check_not_special(const char *path, GError **error)
{
    struct stat info;
    if (stat(path, &info) != 0 || S_ISREG(info.st_mode) || S_ISDIR(info.st_mode))
        return true;
    const char *kind = "device";
    if (S_ISFIFO(info.st_mode))
        kind = "FIFO";
    if (S_ISSOCK(info.st_mode))
        kind = "socket";
    return fail(error, EINVAL,
                "%s is a %s, not a regular file; save what it gives in a file, and name that", path,
                kind);
}

bool model_check(const Model *model, const char *path, GError **error)
{
    if (access(model->source, F_OK) != 0 && (errno == ENOENT || errno == ENOTDIR))
        return fail_missing(model, path, error);
    if (!model_check_not_special(model->source, error))
        return false;
    if (!model->is_onnx && !has_extension(model->source, ".mlir"))
        return fail(error, EINVAL,
                    "%s is not a model; name a .mlir or .onnx file, or a directory that has one",
                    path);
    g_autoptr(GString) start = file_read_start(model->source, 256, error);
    if (!start)
        return false;
    if (strspn(start->str, " \t\r\n") == start->len && start->len < 256)
        return fail(error, EINVAL, "%s is empty; export the model again", model->source);
    if (g_str_has_prefix(start->str, "version https://git-lfs"))
        return fail(error, EINVAL,
                    "%s is only a Git LFS pointer; fetch the model with `git lfs pull`",
                    model->source);
    bool binary = strlen(start->str) < start->len || start->str[0] == '\b';
    if (!model->is_onnx && binary && !g_str_has_prefix(start->str, "ML\xefR"))
        return fail(error, EINVAL,
                    "%s is binary or UTF-16, not MLIR; save it as UTF-8, or name it .onnx if that "
                    "is what it is",
                    model->source);
    return true;
}

/* In the protobuf, an entry of `external_data` is the key "location" and then the file's name. */
static void scan_onnx(const char *at, const char *end, List *names)
{
    static const char key[] = "\x0a\x08location\x12";
    while ((at = memmem(at, (size_t)(end - at), key, strlen(key))) &&
           (at += strlen(key)) + 2 <= end) {
        size_t length = (guchar)*at++;
        if (length & 0x80)
            length = (length & 0x7f) | (size_t)(guchar)*at++ << 7;
        if (length && length <= (size_t)(end - at) && *at)
            g_ptr_array_add(names, g_strndup(at, length));
    }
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

/* For what follows the attribute's name. NULL if it names no file. */
static char *object_path(const char *at)
{
    bool is_commented = take(&at, "//");
    if (!is_commented && !take(&at, "<"))
        return NULL;
    if (is_commented || !take(&at, "{"))
        return g_strdup(UNKNOWN_FILE);
    if (take(&at, "data"))
        return take(&at, "=") ? NULL : g_strdup(UNKNOWN_FILE);
    if (!take(&at, "path") || !take(&at, "=") || !take(&at, "\""))
        return g_strdup(UNKNOWN_FILE);
    size_t length = strcspn(at, "\"\\\n");
    return length && at[length] == '"' ? g_strndup(at, length) : g_strdup(UNKNOWN_FILE);
}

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
    const char *at = memmem(start, (size_t)(end - start), option, strlen(option));
    while (at && is_in_comment_line(start, at))
        at = memmem(at + 1, (size_t)(end - at - 1), option, strlen(option));
    return at != NULL;
}

/* A target in the MLIR overrides the flags. */
static bool asks_for_system_linker(const char *at, const char *end)
{
    static const char key[] = "link_embedded";
    while ((at = memmem(at, (size_t)(end - at), key, strlen(key)))) {
        at += strlen(key);
        g_autofree char *near = g_strndup(at, MIN((size_t)(end - at), PATH_MAX));
        const char *value = near;
        if (!take(&value, "=") || !take(&value, "true"))
            return true;
    }
    return false;
}

/* Bytecode keeps this attribute as text too. It may be spelt `#hal.NAME` or `#hal<NAME`. */
static void scan_mlir(const char *at, const char *end, List *names)
{
    FOR_EACH_WORD (option, reading_options)
        if (uses_option(at, end, option))
            list_add(names, UNKNOWN_FILE);
    if (asks_for_system_linker(at, end))
        list_add(names, SYSTEM_LINKER);
    static const char key[] = "executable.object";
    while ((at = memmem(at, (size_t)(end - at), key, strlen(key)))) {
        at += strlen(key);
        g_autofree char *near = g_strndup(at, MIN((size_t)(end - at), PATH_MAX));
        char *path = object_path(near);
        if (path)
            g_ptr_array_add(names, path);
    }
}

static List *scan(const char *path, bool is_onnx, GError **error)
{
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, error);
    if (!file)
        return NULL;
    List *names = list_new();
    const char *bytes = g_mapped_file_get_contents(file);
    if (bytes)
        (is_onnx ? scan_onnx : scan_mlir)(bytes, bytes + g_mapped_file_get_length(file), names);
    list_sort(names);
    return names;
}

static Inputs *describe_scan(const char *path, bool is_onnx)
{
    Inputs *inputs = inputs_new();
    inputs_add_path(inputs, is_onnx ? "the weights named by" : "the objects named by", path);
    return inputs;
}

static List *scan_once(const Workspace *ws, const char *path, bool is_onnx, GError **error)
{
    g_autoptr(Inputs) before = describe_scan(path, is_onnx);
    Hash key = inputs_key(before);
    g_autofree char *known = before->doubt ? NULL : cache_recall_note(ws, &key);
    if (known) {
        g_auto(GStrv) lines = g_strsplit(known, "\n", -1);
        return list_of((Words)lines);
    }
    List *names = scan(path, is_onnx, error);
    g_autoptr(Inputs) after = describe_scan(path, is_onnx);
    g_autofree char *joined = list_join(names, "\n");
    if (names && !before->doubt && !after->doubt && json_equal(before->parts, after->parts) &&
        g_string_equal(before->stamps, after->stamps))
        cache_keep_note(ws, &key, joined);
    return names;
}

static List *find_needs(const Workspace *ws, const char *path, bool is_onnx, GError **error)
{
    if (!model_check_not_special(path, error))
        return NULL;
    struct stat info;
    Hash hash;
    /* Scanning is quicker than hashing, so the answer is kept only under a hash that is known. */
    if (stat(path, &info) == 0 && info.st_size > QUICK_SCAN_BYTES && hash_recall(path, &hash))
        return scan_once(ws, path, is_onnx, error);
    return scan(path, is_onnx, error);
}

static bool remove_system_linker(List *needs)
{
    guint index = 0;
    if (!needs || !g_ptr_array_find_with_equal_func(needs, SYSTEM_LINKER, g_str_equal, &index))
        return false;
    g_ptr_array_remove_index(needs, index);
    return true;
}

List *model_side_files(const Workspace *ws, const char *path, bool is_onnx, GError **error)
{
    List *names = find_needs(ws, path, is_onnx, error);
    remove_system_linker(names);
    return names;
}

/* Not made canonical, since `link/..` is not the directory that holds the link. */
static char *side_path(const char *name, const char *directory)
{
    return name[0] == '/' ? g_strdup(name) : path_join(directory, name);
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

bool model_describe_side_files(Inputs *inputs, const Workspace *ws, const char *path, bool is_onnx)
{
    g_autoptr(List) names = find_needs(ws, path, is_onnx, NULL);
    bool links_with_system = remove_system_linker(names);
    g_autofree char *directory = is_onnx ? g_path_get_dirname(path) : g_strdup(ws->root);
    g_autofree char *base = g_path_get_basename(path);
    if (!names || list_has(names, UNKNOWN_FILE))
        inputs_doubt(inputs, "the files that %s names cannot be told", base);
    FOR_EACH (const char, name, names) {
        g_autofree char *side = side_path(name, directory);
        g_autofree char *part = g_strconcat("the model's ", name, NULL);
        inputs_add_path(inputs, part, side);
        if (strstr(name, "../") && !file_exists(side)) /* it may be beside a search path */
            inputs_doubt(inputs, "where %s is cannot be told", name);
    }
    return links_with_system;
}
