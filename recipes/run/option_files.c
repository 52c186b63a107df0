#include "recipes/run/option_files.h"

#include "targets/tensor/files.h"

/* IREE's tools also take types that are not known here, and &TYPE for storage. */
static bool begins_with_type(const char *value)
{
    TensorType type;
    return tensor_type_from_text(value, &type) ||
           g_regex_match_simple("^(&|(\\d+x)+[^=]*(=|$))", value, G_REGEX_RAW, 0);
}

const char *option_after_name(const char *value)
{
    const char *equals = strchr(value, '=');
    if (!equals || value[0] == '@')
        return value;
    /* An input may be called i1, which is a type too. */
    bool has_shape = g_ascii_isdigit(value[0]);
    bool is_name = !begins_with_type(value) || (!has_shape && tensor_is_file_name(value));
    return is_name ? equals + 1 : value;
}

static const char *tensor_file(const char *value)
{
    const char *rest = option_after_name(value);
    if (rest[0] == '@')
        return rest + 1;
    const char *raw = strstr(rest, "=@");
    if (raw)
        return raw + strlen("=@");
    return tensor_is_file_name(rest) ? rest : NULL;
}

static const char *parameters_file(const char *value)
{
    const char *equals = strchr(value, '=');
    return equals && value[0] != '/' ? equals + 1 : value;
}

const char *option_file(const char *option, const char *value)
{
    if (streq(option, "input") || streq(option, "expect"))
        return tensor_file(value);
    return streq(option, "parameters") ? parameters_file(value) : NULL;
}

/* A path may have a = in it. */
static bool is_file_as_a_whole(const Args *args, const char *value)
{
    g_autofree char *path = workspace_find_input(args->ws, args->cwd, value, NULL);
    return path && strchr(value, '=') && file_exists(path);
}

char *option_find_tensor(const Args *args, const char *value, GError **error)
{
    const char *file = is_file_as_a_whole(args, value) ? value : tensor_file(value);
    if (!file)
        return g_strdup(value);
    g_autofree char *path = workspace_find_input(args->ws, args->cwd, file, error);
    if (!path)
        return NULL;
    bool has_at = file > value && file[-1] == '@';
    return g_strdup_printf("%.*s%s%s", (int)(file - value), value, has_at ? "" : "@", path);
}

/* A link is kept, since IREE tells the kind of the file by its name. */
char *option_find_parameters(const Args *args, const char *value, GError **error)
{
    const char *file = is_file_as_a_whole(args, value) ? value : parameters_file(value);
    g_autofree char *path = workspace_find_link(args->ws, args->cwd, file, error);
    return path ? g_strdup_printf("%.*s%s", (int)(file - value), value, path) : NULL;
}
