#include "targets/compile/onnx_operator.h"

#include "core/base/text.h"
#include "targets/tensor/protobuf.h"

#define TYPE_PREFIX "\"onnx."
#define NO_TYPE ") -> !torch.none"
#define LONGEST_NAME 200
#define MOST_ALIASES 4 /* between a name and its operator, as in loc(callsite(#loc1 at #loc2)) */

/* The numbers of fields in onnx.proto. */
enum { MODEL_GRAPH = 7, GRAPH_NODE = 1, NODE_NAME = 3, NODE_TYPE = 4, NODE_DOMAIN = 7 };

/* A part of a mapped file, which has no NUL at its end. `start` is NULL for none. */
typedef struct {
    const char *start;
    const char *end;
} Span;

static Span map_span(GMappedFile *file)
{
    const char *start = file ? g_mapped_file_get_contents(file) : NULL;
    return start ? (Span){.start = start, .end = start + g_mapped_file_get_length(file)}
                 : (Span){0};
}

static const char *find(const char *start, const char *end, const char *text)
{
    return start ? memmem(start, (size_t)(end - start), text, strlen(text)) : NULL;
}

static Span rest_of_line(Span mlir, const char *start)
{
    const char *end = find(start, mlir.end, "\n");
    return (Span){.start = start, .end = end ? end : mlir.end};
}

static Span whole_line(Span mlir, const char *inside)
{
    const char *before = memrchr(mlir.start, '\n', (size_t)(inside - mlir.start));
    return rest_of_line(mlir, before ? before + 1 : mlir.start);
}

/* From `"onnx.TYPE"` to the end of the line, if that is an operator's. A constant does not count:
 * it is never at fault, but leads the locations of whatever was fused with it. */
static Span operator_in(Span line)
{
    const char *operation = find(line.start, line.end, "torch.operator");
    const char *type = find(operation, line.end, TYPE_PREFIX);
    if (!type || find(type, line.end, TYPE_PREFIX "Constant\"") == type)
        return (Span){0};
    return (Span){.start = type, .end = line.end};
}

static Span operator_at(Span mlir, const char *line_number, const char *column_number)
{
    Span line = rest_of_line(mlir, mlir.start);
    for (guint64 left = g_ascii_strtoull(line_number, NULL, 10); left > 1; left--) {
        if (line.end == mlir.end)
            return (Span){0};
        line = rest_of_line(mlir, line.end + 1);
    }
    guint64 column = g_ascii_strtoull(column_number, NULL, 10);
    if (!column || column > (guint64)(line.end - line.start))
        return (Span){0};
    line.start += column - 1;
    return operator_in(line);
}

/* The first line that has the location, and does not merely define it as an alias. */
static Span line_with_location(Span mlir, const char *location)
{
    size_t length = strlen(location);
    for (const char *at = mlir.start; (at = find(at, mlir.end, location)); at += length) {
        bool is_whole = at + length < mlir.end && !g_ascii_isalnum(at[length]);
        if (is_whole && at > mlir.start && at[-1] != '\n')
            return whole_line(mlir, at);
    }
    return (Span){0};
}

/* In MLIR with debug information, an operator ends with `loc("NODE")`, or with `loc(#loc3)` for a
 * line `#loc3 = loc("NODE")`. */
static Span operator_with_location(Span mlir, const char *location)
{
    Span line = line_with_location(mlir, location);
    for (int aliases = 0; aliases < MOST_ALIASES && line.start && *line.start == '#'; aliases++) {
        const char *end = find(line.start, line.end, " ");
        g_autofree char *alias = g_strndup(line.start, (size_t)((end ?: line.end) - line.start));
        line = line_with_location(mlir, alias);
    }
    return operator_in(line);
}

/* A message begins with `FILE:LINE:COLUMN: `; within loc(...), FILE is in quotes. */
static Span operator_at_place(const ImportedModel *model, Span mlir, const char *line)
{
    g_auto(GStrv) place =
        text_match("^(?|(.+?):(\\d+):(\\d+): |.*?loc\\([^\"]*\"([^\"]+)\":(\\d+):(\\d+))", line);
    if (!place)
        return (Span){0};
    if (streq(place[1], model->named))
        return operator_at(mlir, place[2], place[3]);
    g_autofree char *location = g_strdup_printf("\"%s\":%s:%s", place[1], place[2], place[3]);
    return operator_with_location(mlir, location);
}

/* A location without a file is printed as it is: `loc("NODE")`, `loc(fused["A", "B"])`. */
static Span operator_of_node(Span mlir, const char *line, char **node)
{
    g_auto(GStrv) location = text_match("\\bloc\\((.*?[\"\\])])\\)(: |$)", line);
    g_auto(GStrv) parts = g_strsplit(location ? location[1] : "", "\"", -1);
    for (guint i = 1; i + 1 < g_strv_length(parts); i += 2) {
        g_autofree char *quoted = g_strdup_printf("\"%s\"", parts[i]);
        Span found = *parts[i] ? operator_with_location(mlir, quoted) : (Span){0};
        if (found.start) {
            *node = text_one_line(parts[i], LONGEST_NAME);
            return found;
        }
    }
    return (Span){0};
}

static guint count_operators(const char *start, const char *end, const char *type)
{
    g_autofree char *text = g_strdup_printf(TYPE_PREFIX "%s\"", type);
    guint count = 0;
    for (const char *at = find(start, end, text); at; at = find(at + 1, end, text))
        count++;
    return count;
}

/* A copy of a string field of a message; "" if it has none. */
static char *text_field(ProtoBytes message, uint32_t number)
{
    for (ProtoField field; proto_next(&message, &field);)
        if (proto_is_bytes(&field, number))
            return proto_text(&field);
    return g_strdup("");
}

static void add_nodes_of_type(ProtoBytes graph, const char *type, GArray *nodes)
{
    for (ProtoField field; proto_next(&graph, &field);) {
        if (!proto_is_bytes(&field, GRAPH_NODE))
            continue;
        g_autofree char *its_type = text_field(field.bytes, NODE_TYPE);
        if (streq(its_type, type))
            g_array_append_val(nodes, field.bytes);
    }
}

/* The importer writes no names, but keeps the nodes' order. So an operator is the node of the same
 * position among those of its type, unless a conversion or a subgraph has changed their number. */
static void name_from_model(OnnxOperator *found, const char *path, guint position, guint count)
{
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, NULL);
    Span content = map_span(file);
    ProtoBytes model = {.data = (const uint8_t *)content.start,
                        .size = (size_t)(content.end - content.start)};
    g_autoptr(GArray) nodes = g_array_new(FALSE, FALSE, sizeof(ProtoBytes));
    for (ProtoField field; proto_next(&model, &field);)
        if (proto_is_bytes(&field, MODEL_GRAPH))
            add_nodes_of_type(field.bytes, found->type, nodes);
    if (nodes->len != count || position >= count)
        return;
    ProtoBytes node = g_array_index(nodes, ProtoBytes, position);
    g_autofree char *name = text_field(node, NODE_NAME);
    if (*name)
        found->node = text_one_line(name, LONGEST_NAME);
    g_autofree char *domain = text_field(node, NODE_DOMAIN);
    if (*domain && !streq(domain, "ai.onnx")) {
        g_autofree char *full = g_strconcat(domain, ".", found->type, NULL);
        g_free(found->type);
        found->type = text_one_line(full, LONGEST_NAME);
    }
}

/* `text` is from operator_in(). */
static OnnxOperator *operator_new(Span text)
{
    const char *start = text.start + strlen(TYPE_PREFIX);
    g_autofree char *type = g_strndup(start, MIN((size_t)(text.end - start), LONGEST_NAME));
    type[strcspn(type, "\"")] = '\0';
    OnnxOperator *found = g_new0(OnnxOperator, 1);
    found->type = text_one_line(type, LONGEST_NAME);
    found->is_dynamic = find(text.start, text.end, "?") != NULL;
    return found;
}

/* An operator whose result has no type breaks those that use it, and they get the blame. */
static Span first_without_type(Span mlir, Span blamed)
{
    if (!find(blamed.start, blamed.end, "!torch.none"))
        return (Span){0};
    const char *at = find(mlir.start, blamed.end, NO_TYPE);
    return at ? operator_in(whole_line(mlir, at)) : (Span){0};
}

static OnnxOperator *operator_of_line(const ImportedModel *model, Span mlir, const char *line)
{
    g_autofree char *node = NULL;
    Span text = operator_at_place(model, mlir, line);
    if (!text.start)
        text = operator_of_node(mlir, line, &node);
    if (!text.start)
        return NULL;
    Span untyped = first_without_type(mlir, text);
    if (untyped.start) {
        text = untyped;
        g_clear_pointer(&node, g_free);
    }
    OnnxOperator *found = operator_new(text);
    found->lacks_type = untyped.start != NULL;
    found->node = g_steal_pointer(&node);
    if (model->onnx && !found->node) {
        guint before = count_operators(mlir.start, text.start, found->type);
        guint others = count_operators(text.start, mlir.end, found->type);
        name_from_model(found, model->onnx, before, before + others);
    }
    return found;
}

OnnxOperator *onnx_operator_find(const ImportedModel *model, const List *lines)
{
    g_autoptr(GMappedFile) file = g_mapped_file_new(model->mlir, FALSE, NULL);
    Span mlir = map_span(file);
    bool is_from_onnx = find(mlir.start, mlir.end, "torch.onnx") != NULL;
    FOR_EACH (const char, line, lines) {
        OnnxOperator *found = is_from_onnx ? operator_of_line(model, mlir, line) : NULL;
        if (found)
            return found;
    }
    /* Bytecode has no lines to look up, but a message may quote the operator. */
    FOR_EACH (const char, line, lines) {
        Span quoted = operator_in((Span){.start = line, .end = line + strlen(line)});
        if (quoted.start)
            return operator_new(quoted);
    }
    return NULL;
}

void onnx_operator_free(OnnxOperator *found)
{
    g_free(found->type);
    g_free(found->node);
    g_free(found);
}
