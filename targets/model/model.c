#include "targets/model/model.h"

#include "core/base/text.h"
#include "targets/model/format.h"
#include "targets/model/weights.h"

#define MOST_MODELS_LISTED 8

bool model_is_source_name(const char *path)
{
    return path_has_extension(path, ".mlir") || path_has_extension(path, ".mlirbc") ||
           path_has_extension(path, ".onnx");
}

static bool is_model_name(const char *path)
{
    return model_is_source_name(path) || path_has_extension(path, ".vmfb");
}

static bool has_known_extension(const char *path)
{
    return is_model_name(path) || format_is_foreign_name(path);
}

char *model_stem(const char *path)
{
    char *stem = g_path_get_basename(path);
    char *dot = strrchr(stem, '.');
    if (dot && dot != stem)
        *dot = '\0';
    return stem;
}

/* Model hubs and data stores keep a file under its hash, and give it a name with a link. The links
 * to its weights are then beside that one. */
char *model_find(const Args *args, const char *path, GError **error)
{
    g_autofree char *real = workspace_find_input(args->ws, args->cwd, path, error);
    if (!real || !has_known_extension(path))
        return g_steal_pointer(&real);
    if (!has_known_extension(real))
        return workspace_find_link(args->ws, args->cwd, path, error);
    if (!path_has_extension(path, ".onnx"))
        return g_steal_pointer(&real);
    g_autofree char *link = workspace_find_link(args->ws, args->cwd, path, NULL);
    if (link && !streq(link, real) && weights_are_beside(args->ws, link))
        return g_steal_pointer(&link);
    return g_steal_pointer(&real);
}

/* The TYPE of a stem `NAME.q.TYPE`, which is int8 for a bare `NAME.q`; else NULL. */
static const char *quantization_in(GPtrArray *pool, const char *stem)
{
    g_auto(GStrv) pieces = g_strsplit(stem, ".", -1);
    for (char **piece = pieces; *piece; piece++) {
        if (!streq(*piece, "q"))
            continue;
        const char *type = piece[1] ? piece[1] : "int8";
        return pool_add(pool, g_ascii_strdown(type, -1), g_free);
    }
    return NULL;
}

/* The first that exists; else the name that MLIR's text would have. */
static char *source_in(const char *directory, const char *stem)
{
    FOR_EACH_WORD (extension, WORDS(".onnx", ".mlir", ".mlirbc")) {
        g_autofree char *source = g_strconcat(directory, "/", stem, extension, NULL);
        if (file_exists(source))
            return g_steal_pointer(&source);
    }
    return g_strconcat(directory, "/", stem, ".mlir", NULL);
}

static Model model_of_directory(GPtrArray *pool, const char *path, bool quantized)
{
    const char *name = pool_add(pool, g_path_get_basename(path), g_free);
    const char *stem = pool_add(pool, g_strconcat(name, quantized ? ".q.int8" : "", NULL), g_free);
    const char *source = pool_add(pool, source_in(path, stem), g_free);
    return (Model){.source = source, .family = name, .stem = stem};
}

static Model model_of_file(GPtrArray *pool, const char *path)
{
    g_autofree char *directory = g_path_get_dirname(path);
    const char *stem = pool_add(pool, model_stem(path), g_free);
    return (Model){.source = path,
                   .family = pool_add(pool, g_path_get_basename(directory), g_free),
                   .stem = stem,
                   .quantization = quantization_in(pool, stem)};
}

static Model name_model(GPtrArray *pool, const char *path, bool quantized)
{
    Model model = g_file_test(path, G_FILE_TEST_IS_DIR) ? model_of_directory(pool, path, quantized)
                                                        : model_of_file(pool, path);
    if (quantized && !model.quantization)
        model.quantization = "int8";
    model.is_onnx = path_has_extension(model.source, ".onnx");
    return model;
}

Model model_name(Plan *plan, const char *path, bool quantized)
{
    return name_model(plan->owned, path, quantized);
}

static List *models_in(const char *directory)
{
    g_autoptr(List) names = directory_list(directory, "");
    List *models = list_new();
    FOR_EACH (const char, name, names)
        if (models->len < MOST_MODELS_LISTED && model_is_source_name(name))
            list_add(models, name);
    return models;
}

static bool fail_missing(const Model *model, const char *path, GError **error)
{
    g_autofree char *directory = g_path_get_dirname(model->source);
    g_autoptr(List) others = models_in(directory);
    g_autofree char *listed = list_join(others, ", ");
    bool named_a_directory = !streq(model->source, path);
    if (named_a_directory)
        return fail(error, ENOENT, "%s has no %s.onnx or %s.mlir; name a file%s%s", path,
                    model->stem, model->stem, *listed ? ": it has " : "", listed);
    if (*listed)
        return fail(error, ENOENT, "%s does not exist; that directory has %s", path, listed);
    return fail(error, ENOENT,
                "%s does not exist; give a model's path, from your directory or the workspace's",
                path);
}

char *model_source_beside(const char *module)
{
    int without_extension = (int)(strlen(module) - strlen(".vmfb"));
    g_autofree char *text = g_strdup_printf("%.*s.mlir", without_extension, module);
    g_autofree char *bytecode = g_strconcat(text, "bc", NULL);
    bool is_bytecode = !file_exists(text) && file_exists(bytecode);
    return is_bytecode ? g_steal_pointer(&bytecode) : g_steal_pointer(&text);
}

bool model_has_bom(const char *path)
{
    g_autoptr(GString) start = file_read_start(path, strlen(BOM), NULL);
    return start && streq(start->str, BOM);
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

static bool check_is_there(const Model *model, const char *path, GError **error)
{
    if (access(model->source, F_OK) != 0 && (errno == ENOENT || errno == ENOTDIR))
        return fail_missing(model, path, error);
    return model_check_not_special(model->source, error);
}

static bool fail_not_a_model(const char *path, const char *kinds, GError **error)
{
    if (!format_check_not_foreign(path, error))
        return false;
    return fail(error, EINVAL, "%s is not a model; name a %s file, or a directory that has one",
                path, kinds);
}

bool model_check(const Model *model, const char *path, GError **error)
{
    if (!check_is_there(model, path, error))
        return false;
    if (!model_is_source_name(model->source))
        return fail_not_a_model(path, ".mlir, .mlirbc or .onnx", error);
    ModelFormat format = FORMAT_MLIR;
    return format_find(model->source, &format, error);
}

char *model_choose_file(const char *path, GError **error)
{
    g_autoptr(GPtrArray) pool = pool_new();
    Model model = name_model(pool, path, false);
    if (!check_is_there(&model, path, error))
        return NULL;
    if (is_model_name(model.source))
        return g_strdup(model.source);
    fail_not_a_model(path, ".mlir, .mlirbc, .onnx or .vmfb", error);
    return NULL;
}
