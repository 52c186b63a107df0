#include "recipes/config.h"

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
    static const ConfigKey target = {"target", "what to compile models for", check_target};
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

Json *config_load(const Workspace *ws, const char *backend)
{
    g_autofree char *name = setting_name(backend);
    g_autofree char *text = store_get_setting(ws, name);
    Json *config = text ? json_loads(text, 0, NULL) : NULL;
    return config ? config : json_object();
}

void config_show(const Json *config, const ConfigKey *own, GString *out)
{
    g_autoptr(GPtrArray) keys = all_keys(own);
    FOR_EACH (const ConfigKey, key, keys) {
        if (json_get_text(config, key->name))
            text_pair(out, key->name, json_get_text(config, key->name));
        else
            text_pairf(out, "#", "%s: %s", key->name, key->help);
    }
}

/* People also write `key=value`, `key: value` and quotes. */
static bool take_line(const Args *args, const GPtrArray *keys, const char *line, Json *config,
                      GError **error)
{
    const char *rest = NULL;
    g_autofree char *name = text_split_setting(line, &rest);
    g_autofree char *unquoted = *rest == '"' || *rest == '\'' ? g_shell_unquote(rest, NULL) : NULL;
    const char *value = unquoted ? unquoted : rest;
    g_autoptr(List) names = list_new();
    FOR_EACH (const ConfigKey, key, keys) {
        list_add(names, key->name);
        if (!streq(key->name, g_strdelimit(name, "-", '_')))
            continue;
        g_autofree char *checked =
            *value && key->check ? key->check(args, value, error) : g_strdup(value);
        json_object_del(config, name);
        if (checked && *checked)
            json_set_text(config, name, checked);
        return checked != NULL;
    }
    return fail_unknown(error, "setting", name, list_words(names));
}

bool config_store(const Args *args, const char *backend, const ConfigKey *own, const char *text,
                  GError **error)
{
    g_autoptr(GPtrArray) keys = all_keys(own);
    g_autoptr(Json) config = json_object();
    g_auto(GStrv) lines = g_strsplit_set(text, "\r\n", -1);
    FOR_EACH_WORD (raw, lines) {
        g_autofree char *line = text_clean_line(raw);
        if (*line && !take_line(args, keys, line, config, error))
            return false;
    }
    g_autofree char *name = setting_name(backend);
    g_autofree char *stored = json_object_size(config) ? json_dumps(config, JSON_INDENT(2)) : NULL;
    return store_set_setting(args->ws, name, stored, error);
}
