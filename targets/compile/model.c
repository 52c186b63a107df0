#include "targets/compile/model.h"

#include "core/store/cache.h"

#define QUICK_SCAN_BYTES (256 << 10)
#define UNKNOWN_FILE "?"

static bool has_extension(const char *path, const char *extension)
{
    const char *dot = strrchr(path, '.');
    return dot && g_ascii_strcasecmp(dot, extension) == 0;
}

static bool has_known_extension(const char *path)
{
    return has_extension(path, ".mlir") || has_extension(path, ".onnx") ||
           has_extension(path, ".vmfb");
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

bool model_check(const Model *model, const char *path, GError **error)
{
    if (access(model->source, F_OK) != 0 && (errno == ENOENT || errno == ENOTDIR))
        return fail_missing(model, path, error);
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
        if (length <= (size_t)(end - at))
            g_ptr_array_add(names, g_strndup(at, length));
    }
}

static void scan_mlir(const char *at, const char *end, List *names)
{
    static const char key[] = "#hal.executable.object<";
    while ((at = memmem(at, (size_t)(end - at), key, strlen(key)))) {
        at += strlen(key);
        g_autofree char *near = g_strndup(at, MIN((size_t)(end - at), PATH_MAX));
        const char *path = strstr(near, "path"), *end_of_object = strchr(near, '>');
        if (!path || (end_of_object && end_of_object < path))
            continue;
        path += strlen("path") + strspn(path + strlen("path"), " \t\r\n=");
        size_t length = *path == '"' ? strcspn(path + 1, "\"\\") : 0;
        g_ptr_array_add(names, length && path[length + 1] == '"' ? g_strndup(path + 1, length)
                                                                 : g_strdup(UNKNOWN_FILE));
    }
}

List *model_side_files(const Workspace *ws, const char *path, bool is_onnx, GError **error)
{
    struct stat info;
    Hash hash, key;
    bool large =
        stat(path, &info) == 0 && info.st_size > QUICK_SCAN_BYTES && hash_file(path, &hash, NULL);
    g_autofree char *question =
        large ? g_strdup_printf("the side files of %s %d", hash.hex, is_onnx) : NULL;
    if (large)
        key = hash_text(question);
    g_autofree char *known = large ? cache_recall_note(ws, &key) : NULL;
    g_auto(GStrv) lines = known ? g_strsplit(known, "\n", -1) : NULL;
    g_autoptr(GMappedFile) file = known ? NULL : g_mapped_file_new(path, FALSE, error);
    if (!file)
        return known ? list_of((Words)lines) : NULL;
    List *names = list_new();
    const char *bytes = g_mapped_file_get_contents(file);
    if (bytes)
        (is_onnx ? scan_onnx : scan_mlir)(bytes, bytes + g_mapped_file_get_length(file), names);
    list_sort(names);
    g_autofree char *joined = list_join(names, "\n");
    Hash after;
    if (large && hash_file(path, &after, NULL) && streq(after.hex, hash.hex))
        cache_keep_note(ws, &key, joined);
    return names;
}

void model_describe_side_files(Inputs *inputs, const Workspace *ws, const char *path, bool is_onnx)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(List) names = model_side_files(ws, path, is_onnx, &error);
    g_autofree char *directory = is_onnx ? g_path_get_dirname(path) : g_strdup(ws->root);
    if (!names || list_has(names, UNKNOWN_FILE))
        inputs_doubt(inputs, "the files that %s names cannot be told", path);
    FOR_EACH (const char, name, names) {
        g_autofree char *side = g_canonicalize_filename(name, directory);
        g_autofree char *part = g_strconcat("the model's ", name, NULL);
        inputs_add_path(inputs, part, side);
        if (strstr(name, "../") && !file_exists(side)) /* it may be beside a search path */
            inputs_doubt(inputs, "where %s is cannot be told", name);
    }
}
