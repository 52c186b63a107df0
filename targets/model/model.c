#include "targets/model/model.h"

#include "core/base/text.h"

#define MOST_MODELS_LISTED 8
#define START_BYTES 256
#define BYTECODE_MAGIC "ML\xefR"
#define ONNX_FIRST_BYTE '\b' /* the tag of a ModelProto's first field */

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

/* Model hubs and data stores keep a file under its hash, and give it a name with a link. */
char *model_find(const Args *args, const char *path, GError **error)
{
    char *real = workspace_find_input(args->ws, args->cwd, path, error);
    if (!real || has_known_extension(real) || !has_known_extension(path))
        return real;
    g_free(real);
    return workspace_find_link(args->ws, args->cwd, path, error);
}

/* The TYPE of a stem `NAME.q.TYPE`, which is int8 for a bare `NAME.q`; else NULL. */
static const char *quantization_in(Plan *plan, const char *stem)
{
    g_auto(GStrv) pieces = g_strsplit(stem, ".", -1);
    for (char **piece = pieces; *piece; piece++) {
        if (!streq(*piece, "q"))
            continue;
        const char *type = piece[1] ? piece[1] : "int8";
        return plan_own(plan, g_ascii_strdown(type, -1), g_free);
    }
    return NULL;
}

static Model model_of_directory(Plan *plan, const char *path, bool quantized)
{
    const char *name = plan_own(plan, g_path_get_basename(path), g_free);
    const char *stem = quantized ? plan_string(plan, "%s.q.int8", name) : name;
    const char *source = plan_string(plan, "%s/%s.onnx", path, stem);
    if (!file_exists(source))
        source = plan_string(plan, "%s/%s.mlir", path, stem);
    return (Model){.source = source, .family = name, .stem = stem};
}

static Model model_of_file(Plan *plan, const char *path)
{
    g_autofree char *directory = g_path_get_dirname(path);
    const char *stem = plan_own(plan, model_stem(path), g_free);
    return (Model){.source = path,
                   .family = plan_own(plan, g_path_get_basename(directory), g_free),
                   .stem = stem,
                   .quantization = quantization_in(plan, stem)};
}

Model model_name(Plan *plan, const char *path, bool quantized)
{
    Model model = g_file_test(path, G_FILE_TEST_IS_DIR) ? model_of_directory(plan, path, quantized)
                                                        : model_of_file(plan, path);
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

/* Catches the usual mistakes from the file's first bytes, before a tool gives a worse message. */
static bool check_content(const Model *model, GError **error)
{
    g_autoptr(GString) start = file_read_start(model->source, START_BYTES, error);
    if (!start)
        return false;
    bool is_whole_file = start->len < START_BYTES;
    if (is_whole_file && strspn(start->str, " \t\r\n") == start->len)
        return fail(error, EINVAL, "%s is empty; export the model again", model->source);
    if (g_str_has_prefix(start->str, "version https://git-lfs"))
        return fail(error, EINVAL,
                    "%s is only a Git LFS pointer; fetch the model with `git lfs pull`",
                    model->source);
    if (model->is_onnx || g_str_has_prefix(start->str, BYTECODE_MAGIC))
        return true;
    bool has_nul = strlen(start->str) < start->len;
    if (has_nul || start->str[0] == ONNX_FIRST_BYTE)
        return fail(error, EINVAL,
                    "%s is binary or UTF-16, not MLIR; save it as UTF-8, or name it .onnx if that "
                    "is what it is",
                    model->source);
    return true;
}

bool model_check(const Model *model, const char *path, GError **error)
{
    if (access(model->source, F_OK) != 0 && (errno == ENOENT || errno == ENOTDIR))
        return fail_missing(model, path, error);
    if (!model_check_not_special(model->source, error))
        return false;
    if (!model_is_source_name(model->source))
        return fail(error, EINVAL,
                    "%s is not a model; name a .mlir or .onnx file, or a directory that has one",
                    path);
    return check_content(model, error);
}
