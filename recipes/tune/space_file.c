/* Reading a space from YAML. */
#include "core/base/pool.h"
#include "core/base/text.h"
#include "core/base/yaml.h"
#include "recipes/tune/space.h"
#include "targets/target.h"

#define MOST_STARTS 200
#define fail_at(error, node, format, ...) \
    fail(error, EINVAL, "%s:%d: " format, (node)->file, (node)->line, __VA_ARGS__)

static bool check_name(const Yaml *key, GError **error)
{
    return text_is_name(key->text) ||
           fail_at(error, key, "a name takes only letters, digits and ._+-, not '%.100s'",
                   key->text);
}

static List *new_list(Space *space)
{
    return pool_add(space->pool, list_new(), (GDestroyNotify)g_ptr_array_unref);
}

/* A list of texts, or one by itself. `node` may be NULL. */
static bool read_texts(const Yaml *node, const char *what, List *texts, GError **error)
{
    if (!node || node->kind == YAML_NULL)
        return true;
    if (node->text) {
        list_add(texts, node->text);
        return true;
    }
    if (!yaml_expect(node, YAML_LIST, what, error))
        return false;
    FOR_EACH (const Yaml, item, node->items) {
        if (!item->text || item->kind == YAML_NULL)
            return fail_at(error, item, "%s takes text, not %s", what, yaml_kind_name(item->kind));
        list_add(texts, item->text);
    }
    return true;
}

/* Between brackets, YAML parts a flag at its commas. */
static bool read_flags(const Yaml *node, List *flags, GError **error)
{
    if (!read_texts(node, "`flags`", flags, error))
        return false;
    FOR_EACH (const char, flag, flags) {
        if (flag[0] != '-' && flag[0] != '@')
            return fail_at(error, node,
                           "'%.100s' is no flag; write one as --NAME=VALUE, and in quotes if it "
                           "has a comma",
                           flag);
        if (strstr(flag, " --"))
            return fail_at(error, node, "'%.100s' is several flags; write them as a list", flag);
    }
    return true;
}

static bool read_release(const Yaml *map, const char *key, const char **release, GError **error)
{
    const Yaml *node = yaml_get(map, key);
    if (node && !release_is_number(node->text))
        return fail_at(error, node, "`%s` takes a release, such as 3.14", key);
    *release = node ? node->text : NULL;
    return true;
}

static bool read_answer(const Yaml *map, const char *key, YesOrNo *answer, GError **error)
{
    const Yaml *node = yaml_get(map, key);
    if (node)
        *answer = yaml_is_true(node) ? STATED_YES : STATED_NO;
    return yaml_expect(node, YAML_BOOL, key, error);
}

static bool read_architectures(Space *space, const Yaml *node, Conditions *when, GError **error)
{
    List *names = new_list(space);
    if (!read_texts(node, "`architecture`", names, error))
        return false;
    FOR_EACH (const char, name, names)
        if (!yaml_expect_among(node, "architecture", name, WORDS("x86_64", "aarch64", "riscv64"),
                               error))
            return false;
    when->architectures = names->len ? list_words(names) : NULL;
    return true;
}

static bool read_dependency(const Space *space, const Choice *own, const Yaml *node,
                            Conditions *when, GError **error)
{
    if (!node)
        return true;
    g_autoptr(List) earlier = list_new();
    for (guint i = OWN_CHOICES; space->choices->pdata[i] != own; i++)
        list_add(earlier, ((const Choice *)space->choices->pdata[i])->name);
    when->with = node->text;
    return yaml_expect_among(node, "earlier choice", node->text, list_words(earlier), error);
}

static bool read_conditions(Space *space, const Choice *choice, const Yaml *map, Conditions *when,
                            GError **error)
{
    Words keys = WORDS("flags", "since", "before", "architecture", "convolutions", "quantized",
                       "changes", "with");
    if (!yaml_expect_keys(map, keys, error))
        return false;
    const Yaml *changes = yaml_get(map, "changes");
    when->changes = yaml_text(map, "changes");
    if (changes &&
        !yaml_expect_among(changes, "change", when->changes, WORDS(PRECISION, INSTRUCTIONS), error))
        return false;
    return read_release(map, "since", &when->since, error) &&
           read_release(map, "before", &when->before, error) &&
           read_answer(map, "convolutions", &when->convolutions, error) &&
           read_answer(map, "quantized", &when->quantized, error) &&
           read_architectures(space, yaml_get(map, "architecture"), when, error) &&
           read_dependency(space, choice, yaml_get(map, "with"), when, error);
}

static bool read_value(Space *space, Choice *choice, const Yaml *key, const Yaml *node,
                       GError **error)
{
    if (!check_name(key, error))
        return false;
    int position = choice_find_value(choice, key->text);
    if (position == 0)
        return fail_at(error, key,
                       "every choice has the value `%s`, which adds no flag; leave it out",
                       AS_IT_IS);
    if (position > 0)
        g_ptr_array_remove_index(choice->values, (guint)position);
    if (node->kind == YAML_NULL)
        return position > 0 || fail_at(error, key, "%s has no flags", key->text);
    if (choice->values->len == MOST_VALUES)
        return fail_at(error, key, "a choice takes at most %d values", MOST_VALUES - 1);

    Value *value = space_add_value(space, choice, key->text);
    value->is_added = space->files > 1;
    bool has_conditions = node->kind == YAML_MAP;
    if (has_conditions && !read_conditions(space, choice, node, &value->when, error))
        return false;
    List *flags = new_list(space);
    if (!read_flags(has_conditions ? yaml_get(node, "flags") : node, flags, error))
        return false;
    value->flags = list_words(flags);
    return flags->len || fail_at(error, key, "%s has no flags", key->text);
}

static bool check_choice(const Space *space, const Yaml *key, const Yaml *node, GError **error)
{
    if (!check_name(key, error) || !yaml_expect(node, YAML_MAP, key->text, error))
        return false;
    int position = space_find_choice(space, key->text);
    if (position >= 0 && position < OWN_CHOICES)
        return fail_at(error, key,
                       "the search makes the choice `%s` by itself; give yours another name",
                       key->text);
    if (position < 0 && space->choices->len == MOST_CHOICES)
        return fail_at(error, key, "a space takes at most %d choices", MOST_CHOICES - OWN_CHOICES);
    if (position < 0 && node->kind == YAML_NULL)
        return fail_at(error, key, "%s has no values; indent them below it", key->text);
    return true;
}

static bool read_choice(Space *space, const Yaml *key, const Yaml *node, GError **error)
{
    if (!check_choice(space, key, node, error))
        return false;
    int position = space_find_choice(space, key->text);
    Choice *choice =
        position < 0 ? space_add_choice(space, key->text) : space->choices->pdata[position];
    if (node->kind == YAML_NULL)
        g_ptr_array_set_size(choice->values, 1);
    FOR_EACH (const Yaml, name, node->keys)
        if (!read_value(space, choice, name, node->items->pdata[name_index], error))
            return false;
    return true;
}

static bool read_start(Space *space, const Yaml *node, guint position, GError **error)
{
    if (space->starts->len == MOST_STARTS)
        return fail_at(error, node, "a space takes at most %d starts", MOST_STARTS);
    g_autoptr(List) texts = list_new();
    if (!read_texts(node, "a start", texts, error))
        return false;
    g_autofree char *line = list_join(texts, " ");
    g_auto(GStrv) words = g_strsplit_set(line, " ,\t", -1);
    List *settings = new_list(space);
    FOR_EACH_WORD (word, words) {
        int choice = 0, value = 0;
        if (!*word)
            continue;
        if (!space_find_setting(space, word, &choice, &value) || choice < OWN_CHOICES)
            return fail_at(error, node, "'%.100s' is no CHOICE=VALUE of `choices`", word);
        list_add(settings, word);
    }
    g_ptr_array_insert(space->starts, (int)position, settings);
    return true;
}

static bool read_choices(Space *space, const Yaml *map, GError **error)
{
    if (!map || !yaml_expect(map, YAML_MAP, "choices", error))
        return !map;
    FOR_EACH (const Yaml, key, map->keys)
        if (!read_choice(space, key, map->items->pdata[key_index], error))
            return false;
    return true;
}

/* They go before those of an earlier file. */
static bool read_starts(Space *space, const Yaml *list, GError **error)
{
    if (!list || !yaml_expect(list, YAML_LIST, "starts", error))
        return !list;
    FOR_EACH (const Yaml, start, list->items)
        if (!read_start(space, start, start_index, error))
            return false;
    return true;
}

bool space_read(Space *space, const char *file, const GString *text, GError **error)
{
    YamlDoc *document = yaml_parse(file, text->str, text->len, error);
    if (!document)
        return false;
    pool_add(space->pool, document, (GDestroyNotify)yaml_doc_unref);
    space->files++;
    const Yaml *root = document->root;
    if (!yaml_expect(root, YAML_MAP, "the file", error) ||
        !yaml_expect_keys(root, WORDS("choices", "starts", "replaces"), error))
        return false;
    return read_choices(space, yaml_get(root, "choices"), error) &&
           read_starts(space, yaml_get(root, "starts"), error) &&
           read_texts(yaml_get(root, "replaces"), "`replaces`", space->replaces, error);
}
