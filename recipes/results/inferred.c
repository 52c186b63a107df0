#include "recipes/results/inferred.h"

#include "core/base/text.h"
#include "core/hash/hash.h"
#include "targets/iree/tool.h"

#define USUAL_DEVICE "local-task" /* and the only one of results that name none */

/* Up to the first comma that is not in quotes. */
static size_t part_length(const char *text)
{
    char quote = '\0';
    const char *at = text;
    for (; *at && (quote || *at != ','); at++) {
        if (*at == quote)
            quote = '\0';
        else if (!quote && (*at == '\'' || *at == '"'))
            quote = *at;
    }
    return (size_t)(at - text);
}

static List *variant_parts(const Result *result)
{
    List *parts = list_new();
    const char *rest = result->variant ? result->variant : "";
    while (*rest) {
        size_t length = part_length(rest);
        g_ptr_array_add(parts, g_strndup(rest, length));
        rest += length + (rest[length] == ',');
    }
    return parts;
}

static bool has_any_prefix(const char *text, Words prefixes)
{
    FOR_EACH_WORD (prefix, prefixes)
        if (g_str_has_prefix(text, prefix))
            return true;
    return false;
}

static List *option_values(const Result *result, const char *option)
{
    List *values = list_new();
    if (!result->command || !strstr(result->command, option))
        return values;
    g_autoptr(List) words = text_split_words(result->command, NULL);
    const char *previous = NULL;
    FOR_EACH (const char, word, words) {
        if (streq(previous, option))
            list_add(values, word);
        previous = word;
    }
    return values;
}

static bool gives_inputs(const char *part, const List *dims)
{
    FOR_EACH (const char, dim, dims)
        if (strncmp(part, dim, strcspn(dim, "=") + 1) == 0)
            return true;
    return has_any_prefix(part, WORDS("input=", "dim="));
}

char *infer_plain_variant(const Result *result)
{
    g_autoptr(List) dims = option_values(result, "--dim");
    g_autoptr(List) parts = variant_parts(result);
    g_autoptr(List) kept = list_new();
    FOR_EACH (const char, part, parts)
        if (!gives_inputs(part, dims))
            list_add(kept, part);
    return kept->len ? list_join(kept, ",") : g_strdup("default");
}

static char *short_hash(const List *parts)
{
    g_autofree char *text = list_join(parts, "\n");
    return g_strndup(hash_text(text).hex, HASH_DIGITS / 4);
}

/* A program's file may have been built again under its old name. */
static void add_file_hashes(List *conditions, const Result *result)
{
    const char *path = NULL;
    Json *hash = NULL;
    json_object_foreach (result->inputs, path, hash)
        if (json_is_string(hash))
            list_add(conditions, json_string_value(hash));
}

char *infer_conditions(const Result *result)
{
    const char *runtime = result_tool_hash(result, IREE_BENCHMARK);
    if (!runtime)
        runtime = result->settings.runtime;
    g_autoptr(List) conditions = list_new();
    list_addf(conditions, "device=%s", result->device ? result->device : USUAL_DEVICE);
    if (result->threads != NO_NUMBER)
        list_addf(conditions, "threads=%" G_GINT64_FORMAT, result->threads);
    list_addf(conditions, "runtime=%s", runtime ? runtime : "");
    g_autoptr(List) parts = variant_parts(result);
    FOR_EACH (const char, part, parts) {
        if (has_any_prefix(part, WORDS("cpus=", "env=", "wrapper=", "arg=", "file=")))
            list_add(conditions, part);
        if (g_str_has_prefix(part, "file="))
            add_file_hashes(conditions, result);
    }
    list_sort(conditions);
    return short_hash(conditions);
}

/* Any other compiler may have been changed and built again under its old version. */
static bool has_stock_compiler(const Result *result)
{
    const char *from = json_get_text(json_object_get(result->tools, IREE_COMPILE), "from");
    return from && g_str_has_prefix(from, STOCK_PREFIX) &&
           streq(from + strlen(STOCK_PREFIX), result->compiler);
}

/* A result has no hash of a file that a flag names, or of imported MLIR that the user edited. */
static bool may_have_other_sources(const Result *result)
{
    FOR_EACH (const char, flag, result->flags)
        if (strpbrk(flag, "/.@"))
            return true;
    return !result->command || strstr(result->command, "--reuse-imported-mlir");
}

char *infer_compile(const Result *result)
{
    if (!result->model_sha256 || !result->flags || !has_stock_compiler(result) ||
        may_have_other_sources(result))
        return NULL;
    g_autoptr(List) parts = list_of(WORDS(result->compiler, result->model_sha256));
    list_add_all(parts, list_words(result->flags));
    if (result->shapes)
        list_add_all(parts, list_words(result->shapes));
    return short_hash(parts);
}

static bool ran_a_given_module(const Result *result)
{
    const char *path = NULL;
    Json *hash = NULL;
    json_object_foreach (result->inputs, path, hash)
        if (g_str_has_suffix(path, ".vmfb") &&
            streq(json_string_value(hash), result->artifact_sha256))
            return true;
    return false;
}

/* One without a command was written by hand, and may be of anything. */
bool infer_is_program(const Result *result)
{
    bool is_of_model = result->shapes || result->flags || result->check.was_made ||
                       result_is_players(result) ||
                       json_object_get(result->tools, IREE_BENCHMARK) || ran_a_given_module(result);
    return result->command && !is_of_model;
}

bool infer_has_given_name(const Result *result)
{
    g_autoptr(List) names = option_values(result, "--name");
    return names->len > 0;
}
