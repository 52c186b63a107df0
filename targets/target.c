#include "targets/target.h"

#include "core/base/text.h"

const Catalog target_catalog = {"target", "models", "targets/builtin"};

static bool check_flags(const Yaml *list, const char *key, GError **error)
{
    if (!yaml_expect(list, YAML_LIST, key, error))
        return false;
    FOR_EACH (const Yaml, flag, list->items)
        if (!yaml_expect(flag, YAML_STRING, "a flag", error))
            return false;
    return true;
}

static bool check_groups(const Yaml *map, const char *key, GError **error)
{
    if (!yaml_expect(map, YAML_MAP, key, error))
        return false;
    FOR_EACH (const Yaml, name, map->keys) {
        if (streq(key, "targets") && !text_is_name(name->text))
            return fail(error, EINVAL,
                        "%s:%d: a name under `targets` is used in paths, so it takes only letters, "
                        "digits and ._+-",
                        name->file, name->line);
        if (!check_flags(map->items->pdata[name_index], name->text, error))
            return false;
    }
    return true;
}

/* The key whose flags would be used, if this one is nearly `quantized_TYPE` or is that. */
static char *nearest_quantized(const char *key)
{
    g_autofree char *first = g_strndup(key, strcspn(key, "_-."));
    g_autofree char *type = g_ascii_strdown(key + strlen(first), -1);
    return *type && text_nearest(first, WORDS("quantized"))
               ? g_strconcat("quantized_", type + 1, NULL)
               : NULL;
}

static bool check_section(const Yaml *root, const char *key, const Yaml *value, GError **error)
{
    if (streq(key, "targets") || streq(key, "models"))
        return check_groups(value, key, error);
    if (streq(key, "default_hw") && value->kind != YAML_NULL &&
        !(value->text && text_is_name(value->text)))
        return fail(error, EINVAL, "%s:%d: default_hw must be a name, such as RVV", value->file,
                    value->line);
    g_autofree char *quantized = nearest_quantized(key);
    bool is_list = g_strv_contains(WORDS("generic", "plugin_flags", "quantized"), key) ||
                   streq(key, quantized);
    if (is_list)
        return check_flags(value, key, error);
    /* Merlin ignores other keys, but one that is nearly ours would silently lose its flags. */
    if (!value->items || !value->items->len)
        return true;
    if (streq(key, yaml_text(root, "default_hw")) && !yaml_get(yaml_get(root, "targets"), key))
        return fail(error, EINVAL, "%s:%d: the flags of %s must be indented under `targets:`",
                    value->file, value->line, key);
    const char *meant =
        quantized
            ? quantized
            : text_nearest(key, WORDS("generic", "plugin_flags", "quantized", "targets", "models"));
    return !meant || fail(error, EINVAL, "%s:%d: unknown key '%s'; did you mean '%s'?", value->file,
                          value->line, key, meant);
}

Target *target_load(const Workspace *ws, const char *name, GError **error)
{
    g_autoptr(Target) target = catalog_load(&target_catalog, ws, name, error);
    FOR_EACH (const Yaml, key, target ? target->root->keys : NULL)
        if (!check_section(target->root, key->text, target->root->items->pdata[key_index], error))
            return NULL;
    return g_steal_pointer(&target);
}

List *target_list_hw(const Target *target)
{
    List *names = yaml_keys(yaml_get(target->root, "targets"));
    if (!names->len)
        list_add_all(names, WORDS(yaml_text(target->root, "default_hw")));
    return names;
}

bool target_choose_hw(const Target *target, const char *asked, const char **hw, GError **error)
{
    g_autoptr(List) names = target_list_hw(target);
    *hw = asked ? asked : yaml_text(target->root, "default_hw");
    if (*hw ? list_has(names, *hw) : !names->len)
        return true;
    g_autofree char *choices = list_join(names, ", ");
    if (!names->len)
        return fail(error, EINVAL, "%s has no hardware variants; leave out --hw", target->file);
    if (!*hw)
        return fail(error, EINVAL, "%s has no default_hw; give --hw, one of: %s", target->file,
                    choices);
    return fail_unknown(error, asked ? "--hw" : "default_hw", *hw, list_words(names));
}

static void add_flags(List *flags, const Yaml *map, const char *key)
{
    const Yaml *list = key ? yaml_get(map, key) : NULL;
    FOR_EACH (const Yaml, flag, list ? list->items : NULL)
        if (flag->kind != YAML_NULL)
            list_add(flags, flag->text);
}

bool target_needs_plugins(const Target *target)
{
    const Yaml *flags = yaml_get(target->root, "plugin_flags");
    return flags && flags->items->len;
}

List *target_flags(const Target *target, const char *hw, const char *quantization,
                   const char *model)
{
    const Yaml *root = target->root;
    List *flags = list_new();
    add_flags(flags, root, "generic");
    add_flags(flags, root, "plugin_flags");
    add_flags(flags, yaml_get(root, "targets"), hw);
    if (quantization) {
        g_autofree char *specific = g_strconcat("quantized_", quantization, NULL);
        g_autoptr(List) keys = yaml_keys(root);
        add_flags(flags, root, list_has(keys, specific) ? specific : "quantized");
    }
    add_flags(flags, yaml_get(root, "models"), model);
    return flags;
}
