#include "core/base/yaml_edit.h"

#include "core/base/text.h"

#include <math.h>
#include <yaml.h>

#define INDENT 4

/* 1_000, 0x1f, 017, 0b11, 1.5e+3, .inf and the sexagesimal 1:30. */
static Json *number_to_json(const Yaml *node)
{
    gint64 decimal = 0;
    if (*node->text > '0' &&
        g_ascii_string_to_signed(node->text, 10, 0, G_MAXINT64, &decimal, NULL))
        return json_integer(decimal); /* as most are */
    g_autoptr(GString) text = g_string_new(node->text + (strchr("+-", node->text[0]) != NULL));
    g_string_replace(text, "_", "", 0);
    int sign = node->text[0] == '-' ? -1 : 1, binary = g_str_has_prefix(text->str, "0b");
    int base = binary ? 2 : strchr(text->str, ':') ? 10 : 0;
    g_auto(GStrv) places = g_strsplit(text->str + 2 * binary, ":", -1);
    json_int_t whole = 0;
    double real = 0;
    bool fits = true;
    FOR_EACH_WORD (place, places) {
        real = real * 60 + g_ascii_strtod(place + (*place == '.' && place[1] > '9'), NULL);
        fits &= !__builtin_mul_overflow(whole, 60, &whole) &&
                !__builtin_add_overflow(whole, g_ascii_strtoull(place, NULL, base), &whole);
    }
    if (node->kind == YAML_INT)
        return fits ? json_integer(sign * whole) : json_text(node->text);
    return isfinite(real) ? json_real(sign * real) : json_text(node->text);
}

Json *yaml_to_json(const Yaml *node)
{
    if (!node || node->kind == YAML_NULL)
        return json_null();
    if (node->kind == YAML_BOOL)
        return json_boolean(yaml_is_true(node));
    if (node->kind == YAML_INT || node->kind == YAML_FLOAT)
        return number_to_json(node);
    if (node->text)
        return json_string_nocheck(node->text); /* libyaml gives only valid UTF-8 */
    Json *whole = node->keys ? json_object() : json_array();
    FOR_EACH (const Yaml, item, node->items) {
        const Yaml *key = array_item(node->keys, item_index);
        if (key)
            json_object_set_new_nocheck(whole, key->text, yaml_to_json(item));
        else
            json_array_append_new(whole, yaml_to_json(item));
    }
    return whole;
}

Json *json_find(const Json *object, Words path)
{
    FOR_EACH_WORD (key, path)
        object = json_object_get(object, key);
    return (Json *)object;
}

/* YAML 1.1 reads 1e7 as a string: it wants a point and a signed exponent. */
static void append_real(GString *out, double real)
{
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    if (g_ascii_strtod(g_ascii_formatd(text, sizeof text, "%.15g", real), NULL) != real)
        g_ascii_dtostr(text, sizeof text, real);
    int digits = (int)strcspn(text, "e");
    g_string_append_printf(out, "%.*s%s%s", digits, text, strchr(text, '.') ? "" : ".0",
                           text + digits);
}

/* YAML also forbids, or takes for line ends, some characters that JSON leaves as they are. */
static void append_scalar(GString *out, const Json *value)
{
    g_autofree char *dumped = json_dumps(value, JSON_ENCODE_ANY);
    for (const char *at = dumped; *at; at = g_utf8_next_char(at)) {
        gunichar c = g_utf8_get_char(at);
        if (g_unichar_iscntrl(c) || c == 0x2028 || c == 0x2029 || c == 0xfffe || c == 0xffff)
            g_string_append_printf(out, "\\u%04x", c);
        else
            g_string_append_unichar(out, c);
    }
}

static void append_json(GString *out, const Json *value)
{
    const char *key = NULL, *comma = "";
    Json *item = NULL;
    size_t index = 0;
    if (json_is_real(value)) {
        append_real(out, json_real_value(value));
    } else if (json_is_array(value)) {
        g_string_append_c(out, '[');
        json_array_foreach (value, index, item)
            append_json(g_string_append(out, index ? ", " : ""), item);
        g_string_append_c(out, ']');
    } else if (json_is_object(value)) {
        g_string_append_c(out, '{');
        json_object_foreach ((Json *)value, key, item) {
            g_autoptr(Json) name = json_text(key);
            append_scalar(g_string_append(out, comma), name);
            append_json(g_string_append(out, ": "), item);
            comma = ", ";
        }
        g_string_append_c(out, '}');
    } else {
        append_scalar(out, value);
    }
}

/* On one line. JSON is YAML, but people prefer their strings bare. */
static void append_inline(GString *out, const Json *value, bool in_flow)
{
    const char *text = json_string_value(value);
    const char *bare = in_flow ? "._/-" : "._/-:+=@";
    bool is_bare = text && (g_ascii_isalnum(*text) || *text == '/') &&
                   !g_str_has_suffix(text, ":") && yaml_plain_kind(text) == YAML_STRING;
    for (const char *at = text; is_bare && *at; at++)
        is_bare = g_ascii_isalnum(*at) || strchr(bare, *at);
    if (is_bare)
        g_string_append(out, text);
    else
        append_json(out, value);
}

static void append_key(GString *out, const char *key, bool in_flow)
{
    g_autoptr(Json) name = json_text(key);
    append_inline(out, name, in_flow);
    g_string_append_c(out, ':');
}

static void append_items(GString *out, int column, const Json *list)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        g_string_append_printf(out, "%*s- ", column, "");
        append_inline(out, json_array_get(list, i), false);
        g_string_append_c(out, '\n');
    }
}

void yaml_append_entry(GString *out, int column, const char *key, const Json *value)
{
    g_string_append_printf(out, "%*s", column, "");
    append_key(out, key, false);
    if (!json_object_size(value) && !json_array_size(value))
        append_inline(g_string_append_c(out, ' '), value, false);
    g_string_append_c(out, '\n');
    append_items(out, column + INDENT, value);
    const char *name = NULL;
    Json *member = NULL;
    json_object_foreach ((Json *)value, name, member)
        yaml_append_entry(out, column + INDENT, name, member);
}

/* Where a node is written. Marks count characters, and begin after any BOM. */
typedef struct {
    yaml_event_type_t type;
    bool is_block; /* a mapping or list without brackets */
    bool in_flow;
    guint depth; /* how many keys of the path lead to it */
    guint count; /* of its items, or of its keys and values */
    yaml_mark_t start, opened, end;
    yaml_mark_t first, first_end; /* of its first item */
    yaml_mark_t next;             /* the token that follows a block */
} Span;

typedef struct {
    yaml_parser_t parser;
    yaml_event_t event;
    Words path;
    Span found; /* the last node on the path */
} Search;

static yaml_event_type_t advance(Search *search)
{
    yaml_event_delete(&search->event);
    return yaml_parser_parse(&search->parser, &search->event) ? search->event.type : YAML_NO_EVENT;
}

static bool has_more_items(Search *search)
{
    yaml_event_type_t type = advance(search);
    return type != YAML_NO_EVENT && type != YAML_MAPPING_END_EVENT &&
           type != YAML_SEQUENCE_END_EVENT;
}

/* Reads the node that begins with the current event. `depth` is negative off the path. */
static Span read_span(Search *search, int depth, bool in_flow)
{
    const yaml_event_t *event = &search->event;
    bool is_map = event->type == YAML_MAPPING_START_EVENT;
    bool is_list = event->type == YAML_SEQUENCE_START_EVENT;
    Span span = {event->type,
                 is_map ? event->data.mapping_start.style != YAML_FLOW_MAPPING_STYLE
                        : is_list && event->data.sequence_start.style != YAML_FLOW_SEQUENCE_STYLE,
                 in_flow,
                 (guint)depth,
                 .start = event->start_mark,
                 .opened = event->end_mark,
                 .end = event->end_mark};
    bool leads_on = false, went_on = false;
    while ((is_map || is_list) && has_more_items(search)) {
        bool is_the_key = is_map && depth >= 0 && span.count % 2 == 0 &&
                          event->type == YAML_SCALAR_EVENT &&
                          streq((const char *)event->data.scalar.value, search->path[depth]);
        Span item = read_span(search, leads_on ? depth + 1 : -1, !span.is_block);
        went_on |= leads_on;
        leads_on = is_the_key;
        span.end = item.end;
        if (!span.count++) {
            span.first = item.start;
            span.first_end = item.end;
        }
    }
    span.next = event->start_mark;
    if (!span.is_block)
        span.end = event->end_mark;
    if (depth >= 0 && !went_on)
        search->found = span;
    return span;
}

static Span find_span(const GString *text, Words path)
{
    Search search = {.path = path};
    yaml_parser_initialize(&search.parser);
    yaml_parser_set_input_string(&search.parser, (const unsigned char *)text->str, text->len);
    advance(&search);
    if (advance(&search) == YAML_DOCUMENT_START_EVENT && advance(&search))
        read_span(&search, 0, false);
    yaml_event_delete(&search.event);
    yaml_parser_delete(&search.parser);
    return search.found;
}

static size_t offset_of(const GString *text, yaml_mark_t mark)
{
    const char *start = text->str + text_bom_length(text->str);
    return (size_t)(g_utf8_offset_to_pointer(start, (glong)mark.index) - text->str);
}

/* Inserts whole lines after the one that `offset` is in, with the file's own line ends. */
static void insert_lines(GString *text, size_t offset, GString *lines)
{
    if (offset && text->str[offset - 1] != '\n') {
        offset += strcspn(text->str + offset, "\n");
        if (offset == text->len)
            g_string_prepend_c(lines, '\n');
        else
            offset++;
    }
    if (strstr(text->str, "\r\n"))
        g_string_replace(lines, "\n", "\r\n", 0);
    g_string_insert(text, (gssize)offset, lines->str);
}

/* Turns every line from `start` to `end` into a comment, unless it is one. */
static void comment_out(GString *text, size_t start, size_t end)
{
    for (size_t at = start; at < end; at += strcspn(text->str + at, "\n") + 1) {
        at += strspn(text->str + at, " \t");
        if (!strchr("#\r\n", text->str[at])) {
            g_string_insert(text, (gssize)at, "# ");
            end += 2;
        }
    }
}

static void replace_inline(GString *text, yaml_mark_t from, yaml_mark_t to, bool in_flow,
                           const Json *value)
{
    size_t start = offset_of(text, from), end = offset_of(text, to);
    g_autoptr(GString) written = g_string_new(start == end ? " " : "");
    append_inline(written, value, in_flow);
    if (from.line != to.line || (end == text->len && strchr(text->str + start, '#'))) {
        g_autoptr(GString) new_line = g_string_new(strstr(text->str, "\r\n") ? "\r\n" : "\n");
        g_string_append_printf(new_line, "%*s", (int)from.column, "");
        g_string_insert(text, (gssize)end, in_flow ? new_line->str : ""); /* for what follows */
        comment_out(text, start, end);
        g_string_append_c(written, ' ');
    } else {
        g_string_erase(text, (gssize)start, (gssize)(end - start));
    }
    g_string_insert(text, (gssize)start, written->str);
}

static void replace_block_list(GString *text, const Span *span, const Json *list)
{
    if (span->count == 1 && json_array_size(list) == 1 &&
        span->first.line == span->first_end.line) {
        replace_inline(text, span->first, span->first_end, false, json_array_get(list, 0));
        return;
    }
    size_t start = offset_of(text, span->start), end = offset_of(text, span->end);
    g_autoptr(GString) lines = g_string_new(NULL);
    append_items(lines, (int)span->start.column, list);
    insert_lines(text, end, lines);
    comment_out(text, start, end);
}

static void add_entry(GString *text, const Span *span, const char *key, const Json *value)
{
    g_autoptr(GString) entry = g_string_new(NULL);
    if (span->is_block) {
        yaml_append_entry(entry, (int)span->first.column, key, value);
        insert_lines(text, offset_of(text, span->depth ? span->end : span->next), entry);
    } else if (span->depth || span->count || span->start.line != span->end.line) {
        append_key(entry, key, true);
        append_inline(g_string_append_c(entry, ' '), value, true);
        g_string_append(entry, span->count ? ", " : "");
        g_string_insert(text, (gssize)offset_of(text, span->opened), entry->str);
    } else { /* a file that has nothing yet, or only {} */
        size_t start = offset_of(text, span->start);
        g_string_erase(text, (gssize)start, (gssize)(offset_of(text, span->end) - start));
        yaml_append_entry(entry, 0, key, value);
        insert_lines(text, text->len, entry);
    }
}

/* `wanted` is the whole document as it should become. */
static void rewrite(GString *text, Words path, const Json *wanted)
{
    Span span = find_span(text, path);
    for (guint i = 0; i < span.depth; i++)
        wanted = json_object_get(wanted, path[i]);
    const char *missing = path[span.depth];
    if (missing && (span.type == YAML_MAPPING_START_EVENT || !span.depth))
        add_entry(text, &span, missing, json_object_get(wanted, missing));
    else if (span.is_block && span.type == YAML_SEQUENCE_START_EVENT && json_array_size(wanted))
        replace_block_list(text, &span, wanted);
    else
        replace_inline(text, span.start, span.end, span.in_flow, wanted);
}

static Json *read_whole(const GString *text, const char *file, GError **error)
{
    g_autoptr(YamlDoc) doc = yaml_parse(file, text->str, text->len, error);
    if (!doc || !yaml_expect(doc->root, YAML_MAP, "the file", error))
        return NULL;
    if (g_utf8_validate_len(text->str, text->len, NULL))
        return doc->root->kind == YAML_MAP ? yaml_to_json(doc->root) : json_object();
    fail(error, EINVAL, "%s is UTF-16; save it as UTF-8", file);
    return NULL;
}

static bool put(Json *map, const char *file, Words path, const Json *value, GError **error)
{
    if (!path[1])
        return json_object_set_new(map, *path, json_deep_copy(value)) == 0;
    const Json *below = json_object_get(map, *path);
    if (!below || json_is_null(below))
        json_object_set_new(map, *path, json_object());
    else if (!json_is_object(below))
        return fail(error, EINVAL, "%s: %s must be a mapping", file, *path);
    return put(json_object_get(map, *path), file, path + 1, value, error);
}

bool yaml_edit(GString *text, const char *file, Words path, const Json *value, GError **error)
{
    g_autoptr(Json) wanted = read_whole(text, file, error);
    if (!wanted)
        return false;
    if (json_equal(json_find(wanted, path), value))
        return true;
    if (!put(wanted, file, path, value, error))
        return false;
    g_autoptr(GString) edited = g_string_new(text->str);
    rewrite(edited, path, wanted);
    g_autoptr(Json) got = read_whole(edited, file, NULL);
    if (json_equal(got, wanted))
        return g_string_assign(text, edited->str);
    g_autofree char *name = g_strjoinv(".", (char **)path);
    g_autofree char *shown = json_dumps(value, JSON_ENCODE_ANY);
    return fail(error, EINVAL,
                "%s: %s cannot be changed without changing more, perhaps because of an anchor; "
                "set it to %s by hand",
                file, name, shown);
}
