#include "recipes/run/parameters.h"

#include "core/base/files.h"
#include "recipes/run/option_files.h"

#define START_SIZE 64
#define LFS_POINTER "version https://git-lfs"

typedef struct {
    const char *suffix; /* by which IREE tells the kinds apart */
    size_t offset;
    const char *mark;
} Kind;

static const Kind kinds[] = {
    {".irpa", 0, "IRPA"},
    {".gguf", 0, "GGUF"},
    {".safetensors", 8, "{"},
    {0},
};

static const Kind *kind_of(const char *path)
{
    FOR_EACH_ROW (Kind, kind, kinds, suffix)
        if (g_str_has_suffix(path, kind->suffix))
            return kind;
    return NULL;
}

static bool check_file(const char *path, GError **error)
{
    const Kind *kind = kind_of(path);
    if (!kind)
        return fail(error, EINVAL,
                    "--parameters takes a file whose name ends in .irpa, .safetensors or .gguf, "
                    "in lower case, not %s",
                    path);
    g_autoptr(GString) start = file_read_start(path, START_SIZE, error);
    if (!start)
        return false;
    if (g_str_has_prefix(start->str, LFS_POINTER))
        return fail(error, EINVAL,
                    "%s is only Git LFS's pointer to the weights; `git lfs pull` gets them", path);
    if (start->len <= kind->offset || !g_str_has_prefix(start->str + kind->offset, kind->mark))
        return fail(error, EINVAL,
                    "%s does not begin as a %s file does; download or export it again", path,
                    kind->suffix);
    return true;
}

bool parameters_check(Words values, GError **error)
{
    FOR_EACH_WORD (value, values)
        if (!check_file(option_file("parameters", value), error))
            return false;
    return true;
}

char *parameters_scope(const char *value)
{
    const char *file = option_file("parameters", value);
    return g_strndup(value, file == value ? 0 : file - value - strlen("="));
}

bool parameters_check_scopes(Words values, const List *scopes, GError **error)
{
    g_autoptr(List) given = list_new();
    FOR_EACH_WORD (value, values)
        g_ptr_array_add(given, parameters_scope(value));
    FOR_EACH (const char, scope, scopes)
        if (!list_has(given, scope))
            return fail(error, EINVAL,
                        "the model's weights are in a file of their own; give it as --parameters "
                        "%.100s%sFILE",
                        scope, *scope ? "=" : "");
    return true;
}

const char *parameters_advice(const char *complaint, Words values)
{
    static const char pattern[] =
        "io_parameters|/io/(formats|parameter_|file_)|parameter (file|index|archive|provider)";
    if (!g_regex_match_simple(pattern, complaint, G_REGEX_RAW, 0))
        return NULL;
    if (!*values)
        return "\nthe module's weights are in a file of their own; name it with --parameters "
               "[SCOPE=]FILE";
    return "\nthe module could not take its weights from --parameters; see that the file is whole, "
           "and that it has the scope that the model names, as SCOPE=FILE";
}
