#include "targets/merlin/targetgen/schema.h"

#include "core/base/text.h"

#define ALPHANUMERIC G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS
#define LONGEST_NAME 100
#define SHOWN_LENGTH 60

static bool is_name(const Yaml *node)
{
    size_t length = strspn(node->text, ALPHANUMERIC "_-");
    return !node->text[length] && length <= LONGEST_NAME && strpbrk(node->text, ALPHANUMERIC);
}

static bool is_short_line(const char *text)
{
    g_autofree char *line = text_one_line(text, LONGEST_NAME);
    return streq(line, text) && strlen(text) <= LONGEST_NAME;
}

static bool is_file_name(const Yaml *node)
{
    return g_unichar_isalnum(g_utf8_get_char(node->text)) && !strchr(node->text, '/') &&
           is_short_line(node->text);
}

static bool is_path(const Yaml *node)
{
    g_auto(GStrv) names = g_strsplit(node->text, "/", -1);
    FOR_EACH_WORD (name, names)
        if (!*name || streq(name, "..") || !is_short_line(name))
            return false;
    return !g_str_has_suffix(node->text, ".") && strlen(node->text) <= 4 * LONGEST_NAME;
}

static bool is_filled(const Yaml *node)
{
    return node->items ? node->items->len > 0 : !streq(node->text, "");
}

static bool is_tile(const Yaml *node)
{
    FOR_EACH (const Yaml, size, node->items)
        if (size->kind != YAML_INT)
            return false;
    return is_filled(node);
}

typedef struct Type {
    const char *expected;
    YamlKind kind; /* YAML_NULL for any */
    bool (*test)(const Yaml *node);
    const struct Type *items;
} Type;

static const Type tile = {
    .expected = "a non-empty list of integers", .kind = YAML_LIST, .test = is_tile};

static const Type types[] = {
    [FIELD_MAP] = {"a mapping", YAML_MAP},
    [FIELD_TABLE] = {"a mapping", YAML_MAP},
    [FIELD_BOOLEAN] = {"true or false", YAML_BOOL},
    [FIELD_INTEGER] = {"an integer", YAML_INT},
    [FIELD_STRING] = {"a non-empty string", YAML_STRING, is_filled},
    [FIELD_NOTE] = {"a string", YAML_STRING},
    [FIELD_NAME] = {"a string of 1 to 100 letters, digits, _ and -", YAML_STRING, is_name},
    [FIELD_FILE_NAME] = {"a string of 1 to 100 bytes, with a letter or digit first and no /",
                         YAML_STRING, is_file_name},
    [FIELD_PATH] = {"a file's relative path without ..", YAML_STRING, is_path},
    [FIELD_STRINGS] = {"a list of strings", YAML_LIST, .items = &types[FIELD_STRING]},
    [FIELD_STRING_OR_LIST] = {"a string or a list of strings", YAML_LIST,
                              .items = &types[FIELD_STRING]},
    [FIELD_TILES] = {"a list of tiles, such as [[8, 8, 8]]", YAML_LIST, .items = &tile},
    [FIELD_LIST] = {"a non-empty list", YAML_LIST, is_filled},
    [FIELD_RECORDS] = {"a non-empty list", YAML_LIST, is_filled, &types[FIELD_MAP]},
    [FIELD_ANY] = {"anything"},
};

typedef struct {
    const Field *fields;
    Problems *problems;
    GString *name; /* of the field being read: operations.compute[1].name */
} Reader;

/* Counts a problem, and gives the text to which the caller appends the rest of its line. */
static GString *begin_line(const Reader *reader, const Yaml *at, bool is_error)
{
    reader->problems->errors += is_error;
    g_string_append_printf(reader->problems->lines, "%s:%d: %s: %s", at->file, at->line,
                           reader->name->len ? reader->name->str : "root",
                           is_error ? "" : "warning: ");
    return reader->problems->lines;
}

/* What to do about a scalar of the wrong type. */
static const char *advice_on_quotes(const char *text, const Type *type)
{
    if (type->kind == YAML_STRING)
        return "; put it in quotes";
    return yaml_plain_kind(text) == type->kind ? "; remove the quotes" : "";
}

static void append_found(GString *line, const Yaml *node, const Type *type)
{
    if (!node || node->kind == YAML_NULL) {
        g_string_append(line, ", but found nothing");
        return;
    }
    if (!node->text) {
        g_string_append_printf(line, ", not %s", yaml_kind_name(node->kind));
        if (!is_filled(node))
            g_string_append(line, " that is empty");
        else if (node->kind == type->kind)
            g_string_append(line, " of something else");
        return;
    }
    g_autofree char *shown = text_one_line(node->text, SHOWN_LENGTH);
    if (node->kind == type->kind)
        g_string_append_printf(line, ", not '%s'", shown);
    else
        g_string_append_printf(line, ", not %s ('%s')%s", yaml_kind_name(node->kind), shown,
                               advice_on_quotes(shown, type));
}

static bool fits(const Yaml *node, const Type *type, Words choices)
{
    if (!node || (type->kind != YAML_NULL && node->kind != type->kind))
        return false;
    if (type->test && !type->test(node))
        return false;
    return !choices || g_strv_contains(choices, node->text);
}

/* Reports a node that does not fit. One that is missing is reported on the line of `nearby`. */
static bool check(const Reader *reader, const Yaml *node, const Yaml *nearby, const Type *type,
                  Words choices)
{
    if (fits(node, type, choices))
        return true;
    GString *line = begin_line(reader, node ? node : nearby, true);
    if (choices) {
        g_autofree char *all = g_strjoinv(", ", (char **)choices);
        g_string_append_printf(line, "expected one of %s", all);
    } else {
        g_string_append_printf(line, "expected %s", type->expected);
    }
    append_found(line, node, type);
    const char *nearest = node && node->text ? text_nearest(node->text, choices) : NULL;
    if (nearest)
        g_string_append_printf(line, "; did you mean '%s'?", nearest);
    g_string_append_c(line, '\n');
    return false;
}

typedef struct {
    const Yaml *key, *value; /* both NULL if the mapping has no such key */
} Entry;

/* Unlike yaml_get(), this finds a key whose value is null. */
static Entry find_entry(const Yaml *map, const char *name)
{
    if (!map)
        return (Entry){0};
    FOR_EACH (const Yaml, key, map->keys)
        if (streq(key->text, name))
            return (Entry){.key = key, .value = map->items->pdata[key_index]};
    return (Entry){0};
}

static const char *key_of(const Field *field)
{
    const char *dot = strrchr(field->path, '.');
    return dot ? dot + 1 : field->path;
}

/* Of Field: the rows directly below `path`. */
static GPtrArray *fields_below(const Field *fields, const char *path)
{
    GPtrArray *below = g_ptr_array_new();
    size_t key_offset = *path ? strlen(path) + strlen(".") : 0;
    FOR_EACH_ROW (Field, field, fields, path)
        if (g_str_has_prefix(field->path, path) && key_of(field) == field->path + key_offset)
            g_ptr_array_add(below, (void *)field);
    return below;
}

/* An unknown key is an error at the top. Below that any key may be added, unless it is close to an
 * absent one, whose value would be lost. For an integer that is only a warning, since the names of
 * sizes are alike by custom: elen_bits, vlen_bits, dlen_bits. */
static void check_unknown_key(const Reader *reader, const GPtrArray *fields, const Yaml *map,
                              const Yaml *key, const Yaml *value)
{
    bool is_top = !reader->name->len;
    g_autoptr(List) meant = list_new();
    FOR_EACH (const Field, field, fields)
        if (is_top || !find_entry(map, key_of(field)).key)
            list_add(meant, key_of(field));
    if (!is_top && !text_nearest(key->text, list_words(meant)))
        return;
    bool is_error = is_top || value->kind != YAML_INT;
    g_autoptr(GError) unknown = NULL;
    error_set_unknown(&unknown, "key", key->text, list_words(meant));
    g_string_append_printf(begin_line(reader, key, is_error), "%s%s\n", unknown->message,
                           is_top ? "" : ". To keep this key, give that one as well");
}

static bool is_field(const GPtrArray *fields, const char *key)
{
    FOR_EACH (const Field, field, fields)
        if (!strcmp(key_of(field), key))
            return true;
    return false;
}

static Json *read_field(Reader *reader, const Field *field, const Yaml *node, const Yaml *nearby);

/* The keys in the file's order: unknown ones with their values, and fields as null for now. */
static Json *read_keys(const Reader *reader, const GPtrArray *fields, const Yaml *node)
{
    Json *map = json_object();
    FOR_EACH (const Yaml, key, node->keys) {
        const Yaml *value = node->items->pdata[key_index];
        if (is_field(fields, key->text)) {
            json_object_set(map, key->text, json_null());
        } else {
            check_unknown_key(reader, fields, node, key, value);
            json_object_set_new(map, key->text, yaml_to_json(value));
        }
    }
    return map;
}

/* A node that is missing or no mapping reads as empty, so its required fields are reported too. */
static Json *read_map(Reader *reader, const char *path, const Yaml *node, const Yaml *nearby)
{
    g_autoptr(GPtrArray) fields = fields_below(reader->fields, path);
    Json *map = node ? read_keys(reader, fields, node) : json_object();
    size_t length = reader->name->len;
    FOR_EACH (const Field, field, fields) {
        Entry entry = find_entry(node, key_of(field));
        if (length)
            g_string_append_c(reader->name, '.');
        g_string_append(reader->name, key_of(field));
        Json *value = read_field(reader, field, entry.value, entry.key ? entry.key : nearby);
        json_object_set_new(map, key_of(field), value);
        g_string_truncate(reader->name, length);
    }
    return map;
}

/* A fragment's front matter may name a value that is not among the choices, unless it looks like a
 * misspelling, or like a list without its brackets. */
static Words choices_for(const Field *field, const Yaml *node)
{
    bool is_strict = field->type != FIELD_STRING_OR_LIST || !node->text ||
                     strchr(node->text, ',') || text_nearest(node->text, field->choices);
    return is_strict ? field->choices : NULL;
}

static Json *read_items(Reader *reader, const Field *field, const Yaml *list)
{
    Json *items = json_array();
    size_t length = reader->name->len;
    FOR_EACH (const Yaml, item, list->items) {
        g_string_append_printf(reader->name, "[%u]", item_index);
        if (check(reader, item, item, types[field->type].items, choices_for(field, item))) {
            Json *value =
                item->keys ? read_map(reader, field->path, item, item) : yaml_to_json(item);
            json_array_append_new(items, value);
        }
        g_string_truncate(reader->name, length);
    }
    return items;
}

static bool is_empty_or_false(const Yaml *node)
{
    if (node->kind == YAML_BOOL)
        return !yaml_is_true(node);
    return !is_filled(node) || streq(node->text, "0");
}

static bool is_left_out(const Field *field, const Yaml *node)
{
    if (!node || node->kind == YAML_NULL)
        return field->presence == NULLABLE || (field->presence == OPTIONAL && !node);
    return field->type == FIELD_TABLE && is_empty_or_false(node);
}

static Json *read_field(Reader *reader, const Field *field, const Yaml *node, const Yaml *nearby)
{
    const Type *type = &types[field->type];
    if (field->type == FIELD_STRING_OR_LIST && node && node->kind == YAML_STRING) {
        check(reader, node, nearby, type->items, choices_for(field, node));
        return json_from_words(WORDS(node->text));
    }
    Words choices = type->items ? NULL : field->choices; /* a list's are for its items */
    bool valid = !is_left_out(field, node) && check(reader, node, nearby, type, choices);
    if (type->kind == YAML_MAP)
        return read_map(reader, field->path, node, nearby);
    if (!valid || !node)
        return type->kind == YAML_LIST ? json_array() : json_null();
    return type->items ? read_items(reader, field, node) : yaml_to_json(node);
}

Json *schema_read(const Field *fields, const Yaml *root, Problems *problems)
{
    g_autoptr(GString) name = g_string_new(NULL);
    Reader reader = {.fields = fields, .problems = problems, .name = name};
    bool is_empty = root->kind == YAML_NULL;
    if (!is_empty && !check(&reader, root, root, &types[FIELD_MAP], NULL))
        return json_object();
    return read_map(&reader, "", root, root);
}

void problems_take(Problems *problems, GError **cause)
{
    g_string_append_printf(problems->lines, "%s\n", (*cause)->message);
    problems->errors++;
    g_clear_error(cause);
}

bool problems_check(const Problems *problems, GError **error)
{
    if (!problems->errors)
        return true;
    const GString *lines = problems->lines;
    return fail(error, EINVAL, "%d error%s to correct:\n%.*s", problems->errors,
                problems->errors > 1 ? "s" : "", (int)lines->len - 1, lines->str);
}
