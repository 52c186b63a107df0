/* The tree is built from libyaml's events, since libyaml's own loader has no limits and accepts
 * cycles. */
#include "core/base/yaml.h"

#include "core/base/files.h"
#include "core/base/text.h"

#include <yaml.h>

#define MOST_REMEMBERED 64
#define USUAL_ITEMS 8

typedef struct {
    Yaml yaml;
    size_t weight; /* nodes at and below this one, aliases expanded */
    size_t bytes;  /* of their texts */
    int height;
    char text[];
} Node;

typedef struct {
    yaml_parser_t parser;
    yaml_event_t event;
    YamlDoc *doc;
    GHashTable *anchors;
    GError **error;
} Reader;

/* The patterns of PyYAML's resolver, for text that begins like a number. */
static YamlKind numeric_kind(const char *text)
{
    static GRegex *pattern;
    if (g_once_init_enter(&pattern)) {
        GRegex *compiled = g_regex_new(
            "^(?:([-+]?(?:0b[01_]+|0[0-7_]*|0x[0-9a-fA-F_]+|[1-9][0-9_]*(?::[0-5]?[0-9])*))"
            "|([-+]?[0-9][0-9_]*(?:\\.[0-9_]*(?:[eE][-+][0-9]+)?|(?::[0-5]?[0-9])+\\.[0-9_]*)"
            "|\\.[0-9][0-9_]*(?:[eE][-+][0-9]+)?|[-+]?\\.(?:inf|Inf|INF)|\\.(?:nan|NaN|NAN))"
            "|(\\d{4}-\\d\\d-\\d\\d|\\d{4}-\\d\\d?-\\d\\d?(?:[Tt]| +)\\d\\d?:\\d\\d:\\d\\d"
            "(?:\\.\\d*)?(?: *(?:Z|[-+]\\d\\d?(?::\\d\\d)?))?))$",
            G_REGEX_RAW | G_REGEX_DOLLAR_ENDONLY, 0, NULL);
        g_once_init_leave(&pattern, compiled);
    }
    static const YamlKind by_group[] = {[1] = YAML_INT, [2] = YAML_FLOAT, [3] = YAML_DATE};
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match(pattern, text, 0, &match))
        return YAML_STRING;
    return by_group[g_match_info_get_match_count(match) - 1];
}

static bool is_true_word(const char *text)
{
    return g_strv_contains(WORDS("yes", "Yes", "YES", "true", "True", "TRUE", "on", "On", "ON"),
                           text);
}

static bool is_false_word(const char *text)
{
    return g_strv_contains(WORDS("no", "No", "NO", "false", "False", "FALSE", "off", "Off", "OFF"),
                           text);
}

YamlKind yaml_plain_kind(const char *text)
{
    if (*text && *text != '0' && !text[strspn(text, G_CSET_DIGITS)])
        return YAML_INT;
    const char *after_sign = *text == '-' || *text == '+' ? text + 1 : text;
    if (g_ascii_isdigit(*after_sign) || *after_sign == '.')
        return numeric_kind(text);
    /* Most strings are told from the words below by their first letter or their length. */
    if (!strchr("~fFnNoOtTyY", *text) || strlen(text) > strlen("false"))
        return YAML_STRING;
    if (g_strv_contains(WORDS("", "~", "null", "Null", "NULL"), text))
        return YAML_NULL;
    return is_true_word(text) || is_false_word(text) ? YAML_BOOL : YAML_STRING;
}

static void node_free(void *data)
{
    Yaml *node = data;
    g_clear_pointer(&node->items, g_ptr_array_unref);
    g_clear_pointer(&node->keys, g_ptr_array_unref);
    g_free(node);
}

static Node *node_new(Reader *reader, YamlKind kind, const char *text)
{
    size_t size = text ? strlen(text) + 1 : 0;
    Node *node = g_malloc(sizeof *node + size);
    int line = (int)reader->event.start_mark.line + 1;
    *node = (Node){.yaml = {.kind = kind, .file = reader->doc->file, .line = line},
                   .weight = 1,
                   .bytes = size};
    if (text)
        node->yaml.text = memcpy(node->text, text, size);
    g_ptr_array_add(reader->doc->nodes, node);
    return node;
}

G_GNUC_PRINTF(2, 3) static bool refuse(Reader *reader, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *problem = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return fail(reader->error, EINVAL, "%s:%zu: %s", reader->doc->file,
                reader->event.start_mark.line + 1, problem);
}

#define NO_BREAK_ADVICE "a no-break space, as from a web page, is no blank to YAML; retype it"

/* libyaml's messages do not name these causes. */
static const char *usual_mistake(const GString *source, size_t line)
{
    g_auto(GStrv) lines = g_strsplit(source->str, "\n", (int)line + 1);
    guint count = g_strv_length(lines);
    const char *text = line <= count ? lines[line - 1] : "";
    if (text[strspn(text, " ")] == '\t')
        return "; indent with spaces, not tabs";
    if (g_str_has_prefix(text, "```"))
        return "; remove the ``` lines around the text";
    return strstr(text, NO_BREAK_SPACE) ? "; " NO_BREAK_ADVICE : "";
}

static size_t line_of_problem(const yaml_parser_t *parser, const GString *source)
{
    size_t line = parser->problem_mark.line + 1;
    if (parser->error != YAML_READER_ERROR)
        return line;
    /* A bad byte has an offset but no mark. */
    for (size_t i = 0; i < MIN(parser->problem_offset, source->len); i++)
        if (source->str[i] == '\n')
            line++;
    return line;
}

static bool advance(Reader *reader)
{
    yaml_event_delete(&reader->event);
    if (yaml_parser_parse(&reader->parser, &reader->event))
        return true;
    const yaml_parser_t *parser = &reader->parser;
    size_t line = line_of_problem(parser, reader->doc->source);
    g_autoptr(GString) problem = g_string_new(parser->problem);
    if (parser->context)
        g_string_append_printf(problem, " (%s from line %zu)", parser->context,
                               parser->context_mark.line + 1);
    return fail(reader->error, EINVAL, "%s:%zu: not valid YAML: %s%s", reader->doc->file, line,
                problem->str, usual_mistake(reader->doc->source, line));
}

static Node *read_node(Reader *reader, int depth);

/* Whether a no-break space stands where a blank was meant. There it would make an indented key a
 * top one, and `key: value` or `- item` a mere string. */
static bool has_false_blank(const char *text)
{
    return g_str_has_prefix(text, NO_BREAK_SPACE) || g_str_has_prefix(text, "-" NO_BREAK_SPACE) ||
           strstr(text, ":" NO_BREAK_SPACE) || g_str_has_suffix(text, NO_BREAK_SPACE);
}

static Node *read_scalar(Reader *reader)
{
    const char *text = (const char *)reader->event.data.scalar.value;
    const char *tag = (const char *)reader->event.data.scalar.tag;
    if (strlen(text) != reader->event.data.scalar.length) {
        refuse(reader, "a value holds a NUL character; remove it");
        return NULL;
    }
    bool is_plain = reader->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
    if (is_plain && has_false_blank(text)) {
        refuse(reader, NO_BREAK_ADVICE);
        return NULL;
    }
    bool typed = tag ? !streq(tag, YAML_STR_TAG) : is_plain;
    return node_new(reader, typed ? yaml_plain_kind(text) : YAML_STRING, text);
}

static bool read_items(Reader *reader, Node *node, int depth)
{
    node->yaml.items = g_ptr_array_sized_new(USUAL_ITEMS);
    while (advance(reader)) {
        if (reader->event.type == YAML_SEQUENCE_END_EVENT ||
            reader->event.type == YAML_MAPPING_END_EVENT)
            return true;
        Node *item = read_node(reader, depth + 1);
        if (!item)
            return false;
        g_ptr_array_add(node->yaml.items, item);
        node->height = MAX(node->height, item->height + 1);
        node->weight += item->weight;
        node->bytes += item->bytes;
        if (node->bytes > YAML_TEXT_LIMIT_MIB << 20)
            return refuse(reader, "more than the limit of %d MiB of text once aliases are expanded",
                          YAML_TEXT_LIMIT_MIB);
        if (node->weight > YAML_NODE_LIMIT)
            return refuse(reader, "more than %d values once aliases are expanded", YAML_NODE_LIMIT);
    }
    return false;
}

/* A repeated key keeps its first position and takes its last value. `positions` count from 1. */
static void map_set(Yaml *map, GHashTable *positions, Yaml *key, Yaml *value)
{
    guint position = GPOINTER_TO_UINT(g_hash_table_lookup(positions, key->text));
    if (position) {
        map->items->pdata[position - 1] = value;
        return;
    }
    g_ptr_array_add(map->keys, key);
    g_ptr_array_add(map->items, value);
    g_hash_table_insert(positions, key->text, GUINT_TO_POINTER(map->keys->len));
}

static bool merge_mapping(Reader *reader, Yaml *map, GHashTable *positions, const Yaml *source,
                          int line)
{
    if (source->kind != YAML_MAP)
        return fail(reader->error, EINVAL, "%s:%d: << takes a mapping or a list of mappings",
                    source->file, line);
    FOR_EACH (Yaml, key, source->keys)
        map_set(map, positions, key, source->items->pdata[key_index]);
    return true;
}

/* `merged` is the value of a `<<`. A list is merged backwards, so that its earlier mapping wins. */
static bool map_merge(Reader *reader, Yaml *map, GHashTable *positions, const Yaml *merged)
{
    if (merged->kind != YAML_LIST)
        return merge_mapping(reader, map, positions, merged, merged->line);
    for (guint i = merged->items->len; i > 0; i--)
        if (!merge_mapping(reader, map, positions, merged->items->pdata[i - 1], merged->line))
            return false;
    return true;
}

/* Turns the alternating items into keys and values. Explicit keys go last, and so win. */
static bool pair_up(Reader *reader, Yaml *map)
{
    g_autoptr(GPtrArray) flat = map->items;
    g_autoptr(GHashTable) positions = g_hash_table_new(g_str_hash, g_str_equal);
    map->items = g_ptr_array_sized_new(flat->len / 2);
    map->keys = g_ptr_array_sized_new(flat->len / 2);
    for (guint i = 0; i < flat->len; i += 2) {
        const Yaml *key = flat->pdata[i];
        if (!key->text)
            return fail(reader->error, EINVAL, "%s:%d: a key must be a single value", key->file,
                        key->line);
        if (streq(key->text, "<<") && !map_merge(reader, map, positions, flat->pdata[i + 1]))
            return false;
    }
    for (guint i = 0; i < flat->len; i += 2)
        if (!streq(((Yaml *)flat->pdata[i])->text, "<<"))
            map_set(map, positions, flat->pdata[i], flat->pdata[i + 1]);
    return true;
}

static Node *read_collection(Reader *reader, int depth)
{
    bool is_map = reader->event.type == YAML_MAPPING_START_EVENT;
    Node *node = node_new(reader, is_map ? YAML_MAP : YAML_LIST, NULL);
    if (!read_items(reader, node, depth))
        return NULL;
    if (is_map && !pair_up(reader, &node->yaml))
        return NULL;
    return node;
}

static bool check_depth(Reader *reader, int depth)
{
    return depth <= YAML_DEPTH_LIMIT ||
           refuse(reader, "nested deeper than %d levels", YAML_DEPTH_LIMIT);
}

static Node *read_alias(Reader *reader, int depth)
{
    Node *node = g_hash_table_lookup(reader->anchors, reader->event.data.alias.anchor);
    if (!node) {
        refuse(reader, "this alias has no complete anchor before it");
        return NULL;
    }
    return check_depth(reader, depth + node->height) ? node : NULL;
}

/* An anchor is defined only once its node is whole, which rules out cycles. */
static Node *read_node(Reader *reader, int depth)
{
    const yaml_event_t *event = &reader->event;
    if (!check_depth(reader, depth))
        return NULL;
    if (event->type == YAML_ALIAS_EVENT)
        return read_alias(reader, depth);
    /* Every kind of node event begins with its anchor. */
    g_autofree char *anchor = g_strdup((const char *)event->data.scalar.anchor);
    Node *node =
        event->type == YAML_SCALAR_EVENT ? read_scalar(reader) : read_collection(reader, depth);
    if (node && anchor)
        g_hash_table_insert(reader->anchors, g_steal_pointer(&anchor), node);
    return node;
}

static bool read_stream(Reader *reader)
{
    while (advance(reader)) {
        if (reader->event.type == YAML_STREAM_END_EVENT) {
            if (!reader->doc->root)
                reader->doc->root = &node_new(reader, YAML_NULL, NULL)->yaml;
            return true;
        }
        if (reader->event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        if (reader->doc->root)
            return refuse(reader, "a second document begins here; keep one in each file");
        if (!advance(reader))
            return false;
        Node *root = read_node(reader, 0);
        if (!root)
            return false;
        reader->doc->root = &root->yaml;
    }
    return false;
}

YamlDoc *yaml_parse(const char *file, const char *text, size_t size, GError **error)
{
    g_autoptr(YamlDoc) doc = g_atomic_rc_box_new0(YamlDoc);
    doc->file = g_strdup(file);
    doc->source = g_string_new_len(text, (gssize)size);
    doc->nodes = g_ptr_array_new_with_free_func(node_free);
    g_autoptr(GHashTable) anchors = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Reader reader = {.doc = doc, .anchors = anchors, .error = error};
    yaml_parser_initialize(&reader.parser);
    yaml_parser_set_input_string(&reader.parser, (const unsigned char *)text, size);
    bool ok = read_stream(&reader);
    yaml_event_delete(&reader.event);
    yaml_parser_delete(&reader.parser);
    return ok ? g_steal_pointer(&doc) : NULL;
}

YamlDoc *yaml_load(const char *path, GError **error)
{
    g_autoptr(GString) text = file_read(path, YAML_SIZE_LIMIT, error);
    return text ? yaml_parse_once(path, text, error) : NULL;
}

YamlDoc *yaml_parse_once(const char *path, const GString *text, GError **error)
{
    static GHashTable *remembered;
    if (!remembered)
        remembered =
            g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)yaml_doc_unref);
    YamlDoc *doc = g_hash_table_lookup(remembered, path);
    if (!doc || !g_string_equal(doc->source, text)) {
        doc = yaml_parse(path, text->str, text->len, error);
        if (!doc)
            return NULL;
        if (g_hash_table_size(remembered) >= MOST_REMEMBERED)
            g_hash_table_remove_all(remembered);
        g_hash_table_replace(remembered, doc->file, doc);
    }
    return g_atomic_rc_box_acquire(doc);
}

static void doc_clear(void *data)
{
    YamlDoc *doc = data;
    g_ptr_array_unref(doc->nodes);
    g_string_free(doc->source, TRUE);
    g_free(doc->file);
}

void yaml_doc_unref(YamlDoc *doc)
{
    g_atomic_rc_box_release_full(doc, doc_clear);
}

const Yaml *yaml_get(const Yaml *map, const char *key)
{
    if (!map)
        return NULL;
    FOR_EACH (const Yaml, name, map->keys) {
        const Yaml *value = map->items->pdata[name_index];
        if (streq(name->text, key))
            return value->kind == YAML_NULL ? NULL : value;
    }
    return NULL;
}

const Yaml *yaml_find(const Yaml *map, const char *dotted_keys)
{
    g_auto(GStrv) keys = g_strsplit(dotted_keys, ".", -1);
    FOR_EACH_WORD (key, keys)
        map = yaml_get(map, key);
    return map;
}

const char *yaml_text(const Yaml *map, const char *dotted_keys)
{
    const Yaml *node = yaml_find(map, dotted_keys);
    return node ? node->text : NULL;
}

List *yaml_keys(const Yaml *map)
{
    List *names = list_new();
    if (!map)
        return names;
    FOR_EACH (const Yaml, key, map->keys)
        list_add(names, key->text);
    return names;
}

bool yaml_is_true(const Yaml *node)
{
    return node && node->kind == YAML_BOOL && is_true_word(node->text);
}

const char *yaml_kind_name(YamlKind kind)
{
    static const char *const names[] = {
        [YAML_NULL] = "null",      [YAML_BOOL] = "a boolean", [YAML_INT] = "an integer",
        [YAML_FLOAT] = "a number", [YAML_DATE] = "a date",    [YAML_STRING] = "a string",
        [YAML_LIST] = "a list",    [YAML_MAP] = "a mapping"};
    return names[kind];
}

bool yaml_expect(const Yaml *node, YamlKind kind, const char *what, GError **error)
{
    if (!node || node->kind == kind || node->kind == YAML_NULL)
        return true;
    return fail(error, EINVAL, "%s:%d: %s must be %s, not %s%s", node->file, node->line, what,
                yaml_kind_name(kind), yaml_kind_name(node->kind),
                kind == YAML_STRING && node->text ? "; put it in quotes" : "");
}

bool yaml_expect_among(const Yaml *node, const char *kind, const char *name, Words known,
                       GError **error)
{
    if (name && g_strv_contains(known, name))
        return true;
    error_set_unknown(error, kind, name ? name : "", known);
    g_prefix_error(error, "%s:%d: ", node->file, node->line);
    return false;
}

bool yaml_expect_keys(const Yaml *map, Words known, GError **error)
{
    FOR_EACH (const Yaml, key, map->keys)
        if (!yaml_expect_among(key, "key", key->text, known, error))
            return false;
    return true;
}
