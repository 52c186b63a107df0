#include "recipes/run/config.h"

#include "core/base/text.h"
#include "core/job/store.h"
#include "targets/target.h"

static char *check_target(const Args *args, const char *value, GError **error)
{
    g_autoptr(GString) text = catalog_read(&target_catalog, args->ws, value, error);
    return text ? g_strdup(value) : NULL;
}

static GPtrArray *all_keys(const ConfigKey *own)
{
    static const ConfigKey target = {
        .name = "target", .help = "what to compile models for", .check = check_target};
    GPtrArray *keys = g_ptr_array_new();
    FOR_EACH_ROW (ConfigKey, key, own, name)
        g_ptr_array_add(keys, (void *)key);
    g_ptr_array_add(keys, (void *)&target);
    return keys;
}

static char *setting_name(const char *backend)
{
    return g_strconcat("backend-", backend, NULL);
}

char *config_check_size(const Args *args, const char *value, GError **error)
{
    return text_parse_size(value, &(int64_t){0}, error) ? g_strdup(value) : NULL;
}

char *config_check_words(const Args *args, const char *value, GError **error)
{
    g_autoptr(List) words = text_split_words(value, error);
    return words ? g_strdup(value) : NULL;
}

Json *config_load(const Workspace *ws, const char *backend)
{
    g_autofree char *name = setting_name(backend);
    g_autofree char *text = store_get_setting(ws, name);
    Json *config = text ? json_loads(text, 0, NULL) : NULL;
    return config ? config : json_object();
}

static bool quotes_are_closed(const char *text, const char *end)
{
    g_autofree char *start = g_strndup(text, (size_t)(end - text));
    g_autofree char *unquoted = g_shell_unquote(start, NULL);
    return unquoted != NULL;
}

static bool begins_comment(const char *text, const char *hash_sign)
{
    bool follows_blank = hash_sign == text || g_ascii_isspace(hash_sign[-1]);
    return follows_blank && quotes_are_closed(text, hash_sign);
}

/* Gives a value without a comment after it, and without quotes that are around all of it. */
static char *read_value(const char *text)
{
    const char *end = strchrnul(text, '#');
    while (*end && !begins_comment(text, end))
        end = strchrnul(end + 1, '#');
    g_autofree char *value = g_strchomp(g_strndup(text, (size_t)(end - text)));
    g_auto(GStrv) words = NULL;
    bool is_quoted = (*value == '"' || *value == '\'') &&
                     g_shell_parse_argv(value, NULL, &words, NULL) && !words[1];
    return g_strdup(is_quoted ? words[0] : value);
}

static void show_value(GString *out, const char *key, const char *value)
{
    g_autofree char *line = g_strconcat(key, " ", value, NULL);
    const char *rest = NULL;
    g_free(text_split_setting(line, &rest));
    g_autofree char *read_back = read_value(rest);
    g_autofree char *quoted = text_quote(value);
    text_pair(out, key, streq(read_back, value) ? value : quoted);
}

void config_show(const Json *config, const ConfigKey *own, GString *out)
{
    g_autoptr(GPtrArray) keys = all_keys(own);
    FOR_EACH (const ConfigKey, key, keys) {
        if (json_get_text(config, key->name))
            show_value(out, key->name, json_get_text(config, key->name));
        else
            text_pairf(out, "#", "%s: %s", key->name, key->help);
    }
}

static bool set_key(const Args *args, Json *config, const ConfigKey *key, const char *value,
                    GError **error)
{
    bool is_new = *value && !streq(value, json_get_text(config, key->name));
    g_autofree char *checked =
        is_new && key->check ? key->check(args, value, error) : g_strdup(value);
    json_object_del(config, key->name);
    if (checked && *checked)
        json_set_text(config, key->name, checked);
    return checked != NULL;
}

char *config_check_path(const Args *args, const char *value, GError **error)
{
    return workspace_find_input(args->ws, args->cwd, value, error);
}

bool config_set(const Args *args, Json *config, const ConfigKey *own, const char *name,
                const char *value, GError **error)
{
    g_autoptr(GPtrArray) keys = all_keys(own);
    g_autoptr(List) names = list_new();
    FOR_EACH (const ConfigKey, key, keys) {
        list_add(names, key->name);
        if (streq(key->name, name))
            return set_key(args, config, key, value, error);
    }
    return fail_unknown(error, "setting", name, list_words(names));
}

/* People also write `key=value` and `key: value`. */
static char *read_key(const char *line, const char **rest)
{
    return g_strdelimit(text_split_setting(line, rest), "-", '_');
}

static bool save(Workspace *ws, const char *backend, const Json *config, GError **error)
{
    g_autofree char *name = setting_name(backend);
    g_autofree char *stored = json_object_size(config) ? json_dumps(config, JSON_INDENT(2)) : NULL;
    return store_set_setting(ws, name, stored, error);
}

bool config_store(const Args *args, const char *backend, const ConfigKey *own, const char *text,
                  GError **error)
{
    g_autoptr(Json) before = config_load(args->ws, backend);
    g_autoptr(Json) config = json_object();
    g_auto(GStrv) lines = g_strsplit_set(text, "\r\n", -1);
    FOR_EACH_WORD (raw, lines) {
        const char *rest = NULL;
        g_autofree char *line = text_clean_line(raw);
        g_autofree char *name = read_key(line, &rest);
        g_autofree char *value = read_value(rest);
        json_object_set(config, name, json_object_get(before, name));
        if (*line && !config_set(args, config, own, name, value, error))
            return false;
    }
    return save(args->ws, backend, config, error);
}

bool config_change(const Args *args, const char *backend, const ConfigKey *own, Words words,
                   GError **error)
{
    g_autoptr(Json) config = config_load(args->ws, backend);
    for (; *words; words++) {
        const char *value = NULL;
        g_autofree char *name = read_key(*words, &value);
        bool value_is_next_word = !*value && !strchr(*words, '=');
        if (value_is_next_word) {
            words++;
            value = *words;
        }
        if (!value)
            return fail_syntax(error, "give %s=VALUE to set it, or %s= to unset it", name, name);
        if (strpbrk(value, "\r\n"))
            return fail_syntax(error, "a setting takes one line");
        if (!config_set(args, config, own, name, value, error))
            return false;
    }
    return save(args->ws, backend, config, error);
}
