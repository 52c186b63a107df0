/* An edit first works out, as JSON, what the whole document should become. It then finds where the
 * last existing node on the path is written, changes only that text, and parses the result to see
 * that it is the wanted document. */
#include "core/base/yaml_edit.h"

#include "core/base/text.h"

#include <yaml.h>

#define OFF_THE_PATH (-1)

/* Where a node is written. Marks count characters, and begin after any BOM. */
typedef struct {
    yaml_event_type_t type;
    bool is_block; /* a mapping or list without brackets */
    bool in_flow;
    guint depth; /* how many keys of the path lead to it */
    guint count; /* of its items, or of its keys and values */
    yaml_mark_t start, end;
    yaml_mark_t opened;           /* the end of its opening bracket */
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

static bool begins_block(const yaml_event_t *event)
{
    if (event->type == YAML_MAPPING_START_EVENT)
        return event->data.mapping_start.style != YAML_FLOW_MAPPING_STYLE;
    if (event->type == YAML_SEQUENCE_START_EVENT)
        return event->data.sequence_start.style != YAML_FLOW_SEQUENCE_STYLE;
    return false;
}

/* Whether the current event, which begins an item of `parent`, is the next key of the path. */
static bool is_next_key(const Search *search, const Span *parent, int depth)
{
    bool is_key = parent->type == YAML_MAPPING_START_EVENT && parent->count % 2 == 0;
    if (depth == OFF_THE_PATH || !is_key || search->event.type != YAML_SCALAR_EVENT)
        return false;
    return streq((const char *)search->event.data.scalar.value, search->path[depth]);
}

static Span read_span(Search *search, int depth, bool in_flow);

/* Reads the items of a mapping or list. True if the path goes on through one of them. */
static bool read_items(Search *search, Span *span, int depth)
{
    bool path_goes_on = false;
    bool follows_key = false;
    while (has_more_items(search)) {
        int item_depth = follows_key ? depth + 1 : OFF_THE_PATH;
        path_goes_on |= follows_key;
        follows_key = is_next_key(search, span, depth);
        Span item = read_span(search, item_depth, !span->is_block);
        if (span->count == 0) {
            span->first = item.start;
            span->first_end = item.end;
        }
        span->end = item.end;
        span->count++;
    }
    return path_goes_on;
}

/* Reads the node that begins with the current event. */
static Span read_span(Search *search, int depth, bool in_flow)
{
    const yaml_event_t *event = &search->event;
    Span span = {.type = event->type,
                 .is_block = begins_block(event),
                 .in_flow = in_flow,
                 .depth = (guint)depth,
                 .start = event->start_mark,
                 .opened = event->end_mark,
                 .end = event->end_mark};
    bool path_goes_on = false;
    if (span.type == YAML_MAPPING_START_EVENT || span.type == YAML_SEQUENCE_START_EVENT)
        path_goes_on = read_items(search, &span, depth);
    span.next = event->start_mark;
    if (!span.is_block)
        span.end = event->end_mark;
    if (depth != OFF_THE_PATH && !path_goes_on)
        search->found = span;
    return span;
}

static Span find_span(const GString *text, Words path)
{
    Search search = {.path = path};
    yaml_parser_initialize(&search.parser);
    yaml_parser_set_input_string(&search.parser, (const unsigned char *)text->str, text->len);
    advance(&search); /* to the start of the stream */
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

static const char *line_end_of(const GString *text)
{
    return strstr(text->str, "\r\n") ? "\r\n" : "\n";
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
    g_string_replace(lines, "\n", line_end_of(text), 0);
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

/* An old value that spans lines, or may hold a comment, stays as a comment after the new one. */
static void replace_inline(GString *text, yaml_mark_t from, yaml_mark_t to, bool in_flow,
                           const Json *value)
{
    size_t start = offset_of(text, from);
    size_t end = offset_of(text, to);
    g_autoptr(GString) written = g_string_new(start == end ? " " : "");
    yaml_append_inline(written, value, in_flow);
    bool ends_file_in_comment = end == text->len && strchr(text->str + start, '#');
    if (from.line == to.line && !ends_file_in_comment) {
        g_string_erase(text, (gssize)start, (gssize)(end - start));
    } else {
        if (in_flow) { /* what follows it on its last line must not become a comment too */
            g_autofree char *new_line =
                g_strdup_printf("%s%*s", line_end_of(text), (int)from.column, "");
            g_string_insert(text, (gssize)end, new_line);
        }
        comment_out(text, start, end);
        g_string_append_c(written, ' ');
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
    size_t start = offset_of(text, span->start);
    size_t end = offset_of(text, span->end);
    g_autoptr(GString) lines = g_string_new(NULL);
    yaml_append_items(lines, (int)span->start.column, list);
    insert_lines(text, end, lines);
    comment_out(text, start, end);
}

static void add_entry(GString *text, const Span *span, const char *key, const Json *value)
{
    g_autoptr(GString) entry = g_string_new(NULL);
    if (span->is_block) {
        yaml_append_entry(entry, (int)span->first.column, key, value);
        insert_lines(text, offset_of(text, span->depth ? span->end : span->next), entry);
    } else if (span->depth || span->count || span->start.line != span->end.line) { /* in braces */
        yaml_append_key(entry, key, true);
        g_string_append_c(entry, ' ');
        yaml_append_inline(entry, value, true);
        if (span->count)
            g_string_append(entry, ", ");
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
    if (!g_utf8_validate_len(text->str, text->len, NULL)) {
        fail(error, EINVAL, "%s is UTF-16; save it as UTF-8", file);
        return NULL;
    }
    return doc->root->kind == YAML_MAP ? yaml_to_json(doc->root) : json_object();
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
    if (json_equal(got, wanted)) {
        g_string_assign(text, edited->str);
        return true;
    }
    g_autofree char *name = g_strjoinv(".", (char **)path);
    g_autofree char *shown = json_dumps(value, JSON_ENCODE_ANY);
    return fail(error, EINVAL,
                "%s: %s cannot be changed without changing more, perhaps because of an anchor; "
                "set it to %s by hand",
                file, name, shown);
}
