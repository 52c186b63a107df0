#include "targets/target.h"

#include "core/base/text.h"

const Catalog target_catalog = {
    .kind = "target", .directory = "models", .built_in = "targets/builtin"};

#define FOR_SPEED "for_speed"

static const char *const flag_lists[] = {"generic", "plugin_flags", "quantized", NULL};

bool release_is_number(const char *text)
{
    return text && g_regex_match_simple("^\\d+(\\.\\d+)*$", text, G_REGEX_RAW, 0);
}

static bool check_flags(const Yaml *list, const char *key, GError **error)
{
    if (!yaml_expect(list, YAML_LIST, key, error))
        return false;
    FOR_EACH (const Yaml, flag, list->items)
        if (!yaml_expect(flag, YAML_STRING, "a flag", error))
            return false;
    return true;
}

/* `targets`, `models` and `for_speed` each map names to lists of flags. */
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
        if (streq(key, FOR_SPEED) && !release_is_number(name->text))
            return fail(error, EINVAL, "%s:%d: a name under `%s` is a release, such as 3.14",
                        name->file, name->line, key);
        if (!check_flags(map->items->pdata[name_index], name->text, error))
            return false;
    }
    return true;
}

/* The right spelling of a key that is `quantized_TYPE`, or nearly that; else NULL. */
static char *nearest_quantized(const char *key)
{
    size_t length = strcspn(key, "_-.");
    g_autofree char *first = g_strndup(key, length);
    if (!key[length] || !text_nearest(first, WORDS("quantized")))
        return NULL;
    g_autofree char *type = g_ascii_strdown(key + length + 1, -1);
    return g_strconcat("quantized_", type, NULL);
}

static bool is_flag_list(const char *key)
{
    g_autofree char *quantized = nearest_quantized(key);
    return g_strv_contains(flag_lists, key) || streq(key, quantized);
}

static bool check_default_hw(const Yaml *value, GError **error)
{
    if (value->kind == YAML_NULL || (value->text && text_is_name(value->text)))
        return true;
    return fail(error, EINVAL, "%s:%d: default_hw must be a name, such as RVV", value->file,
                value->line);
}

/* Merlin ignores other keys, but one that is nearly a known one would silently lose its flags. */
static bool check_other_key(const Yaml *root, const char *key, const Yaml *value, GError **error)
{
    if (!value->items || !value->items->len)
        return true;
    if (streq(key, yaml_text(root, "default_hw")) && !yaml_get(yaml_get(root, "targets"), key))
        return fail(error, EINVAL, "%s:%d: the flags of %s must be indented under `targets:`",
                    value->file, value->line, key);
    g_autofree char *quantized = nearest_quantized(key);
    const char *meant = quantized;
    if (!meant)
        meant = text_nearest(
            key, WORDS("generic", "plugin_flags", "quantized", "targets", "models", FOR_SPEED));
    if (meant)
        return fail(error, EINVAL, "%s:%d: unknown key '%s'; did you mean '%s'?", value->file,
                    value->line, key, meant);
    return true;
}

static bool check_key(const Yaml *root, const char *key, const Yaml *value, GError **error)
{
    if (g_strv_contains(WORDS("targets", "models", FOR_SPEED), key))
        return check_groups(value, key, error);
    if (streq(key, "default_hw"))
        return check_default_hw(value, error);
    if (is_flag_list(key))
        return check_flags(value, key, error);
    return check_other_key(root, key, value, error);
}

Target *target_load(const Workspace *ws, const char *name, GError **error)
{
    g_autoptr(Target) target = catalog_load(&target_catalog, ws, name, error);
    if (!target)
        return NULL;
    const Yaml *root = target->root;
    FOR_EACH (const Yaml, key, root->keys)
        if (!check_key(root, key->text, root->items->pdata[key_index], error))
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
    if (!names->len)
        return !*hw ||
               fail(error, EINVAL, "%s has no hardware variants; leave out --hw", target->file);
    if (!*hw) {
        g_autofree char *choices = list_join(names, ", ");
        return fail(error, EINVAL, "%s has no default_hw; give --hw, one of: %s", target->file,
                    choices);
    }
    if (!list_has(names, *hw))
        return fail_unknown(error, asked ? "--hw" : "default_hw", *hw, list_words(names));
    return true;
}

static void add_flags(List *flags, const Yaml *map, const char *key)
{
    const Yaml *list = key ? yaml_get(map, key) : NULL;
    if (!list)
        return;
    FOR_EACH (const Yaml, flag, list->items)
        if (flag->kind != YAML_NULL)
            list_add(flags, flag->text);
}

bool target_needs_plugins(const Target *target)
{
    const Yaml *flags = yaml_get(target->root, "plugin_flags");
    return flags && flags->items->len;
}

List *target_flags(const Target *target, const char *hw, const char *quantization,
                   const char *family)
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
    add_flags(flags, yaml_get(root, "models"), family);
    return flags;
}

void target_add_speed_flags(const Target *target, const char *release, List *flags)
{
    const Yaml *by_release = yaml_get(target->root, FOR_SPEED);
    g_autoptr(List) firsts = yaml_keys(by_release);
    FOR_EACH (const char, first, firsts)
        if (strverscmp(release, first) >= 0)
            add_flags(flags, by_release, first);
}
