#include "targets/model/mlir_types.h"

#define LONGEST_TYPE 4096 /* which also bounds aliases of aliases */

typedef struct {
    const char *name;
    Element element;
} Scalar;

static const Scalar named_scalars[] = {
    {"index", ELEMENT_I64},
    {"!torch.int", ELEMENT_I64},
    {"!torch.float", ELEMENT_F64},
    {"!torch.bool", ELEMENT_BOOL},
    {0},
};

static void append_token(GString *text, Token token, GHashTable *aliases)
{
    g_autofree char *written = g_strndup(token.start, MIN(token.length, LONGEST_TYPE));
    const char *meant = aliases && *written == '!' ? g_hash_table_lookup(aliases, written) : NULL;
    g_string_append(text, meant ? meant : written);
}

char *mlir_take_type(Tokens *tokens, GHashTable *aliases)
{
    const char *start = tokens->token.start;
    if (tokens->token.kind == TOKEN_WORD)
        tokens_advance(tokens);
    if (token_is(tokens->token, "<"))
        tokens_skip(tokens);

    Tokens inside = tokens_of(start, (size_t)(tokens->token.start - start));
    GString *text = g_string_new(NULL);
    const char *previous_end = start;
    while (inside.token.kind != TOKEN_END && text->len < LONGEST_TYPE) {
        if (inside.token.start != previous_end)
            g_string_append_c(text, ' ');
        append_token(text, inside.token, aliases);
        previous_end = inside.token.start + inside.token.length;
        tokens_advance(&inside);
    }
    return g_string_free(g_string_truncate(text, LONGEST_TYPE), FALSE);
}

static bool take_text(const char **at, const char *text)
{
    if (!g_str_has_prefix(*at, text))
        return false;
    *at += strlen(text);
    return true;
}

/* Reads `?` or a number. Torch also takes -1 for the first. */
static bool take_dim(const char **at, TensorType *type)
{
    if (type->rank == MOST_AXES)
        return false;
    if (take_text(at, "?") || take_text(at, "-1")) {
        type->dims[type->rank++] = DYNAMIC;
        return true;
    }
    if (!g_ascii_isdigit(**at))
        return false;
    char *end = NULL;
    type->dims[type->rank++] = g_ascii_strtoll(*at, &end, 10);
    *at = end;
    return true;
}

/* The name that ends a tensor's type, before any encoding. */
static char *element_at(const char *at)
{
    size_t length = strcspn(at, ",>");
    bool has_brackets = g_str_has_prefix(at, "complex<") && at[length] == '>';
    return g_strndup(at, length + has_brackets);
}

/* Each of these reads what follows `<`, and gives the element's name. */
static char *read_builtin_shape(const char *at, Port *port)
{
    port->is_unranked = take_text(&at, "*x");
    while (take_dim(&at, &port->type))
        take_text(&at, "x");
    return element_at(at);
}

static char *read_torch_shape(const char *at, Port *port)
{
    port->is_unranked = take_text(&at, "*");
    take_text(&at, "[");
    while (take_dim(&at, &port->type))
        take_text(&at, ",");
    take_text(&at, "]");
    take_text(&at, ",");
    return element_at(at);
}

/* NULL if the type is not a tensor's. */
static char *read_shape(const char *declared, Port *port)
{
    g_autoptr(GString) compact = g_string_new(declared);
    g_string_replace(compact, " ", "", 0);
    const char *at = compact->str;
    if (take_text(&at, "tensor<"))
        return read_builtin_shape(at, port);
    if (take_text(&at, "!torch.vtensor<") || take_text(&at, "!torch.tensor<"))
        return read_torch_shape(at, port);
    return NULL;
}

static Element scalar_element(const char *declared)
{
    FOR_EACH_ROW (Scalar, scalar, named_scalars, name)
        if (streq(scalar->name, declared))
            return scalar->element;
    return g_str_has_prefix(declared, "complex") ? ELEMENT_UNKNOWN : element_from_name(declared);
}

void mlir_type_port(Port *port, const char *declared)
{
    port->declared = g_strdup(declared);
    g_autofree char *element = read_shape(declared, port);
    port->type.element = element ? element_from_name(element) : scalar_element(declared);
    port->is_scalar = !element && port->type.element != ELEMENT_UNKNOWN;
}

/* The names of types that have no Element, such as si4 and f4E2M1FN, begin with their width. */
static int bits_of(const char *name)
{
    Element element = element_from_name(name);
    if (element != ELEMENT_UNKNOWN)
        return (int)element_size(element) * CHAR_BIT;
    if (streq(name, "index"))
        return sizeof(int64_t) * CHAR_BIT;
    guint64 width = g_ascii_strtoull(name + strcspn(name, G_CSET_DIGITS), NULL, 10);
    return (int)MIN(width, INT_MAX);
}

int64_t mlir_type_count(const char *declared, int *bits)
{
    Port port = {0};
    g_autofree char *element = read_shape(declared, &port);
    if (!element)
        return -1;
    *bits = bits_of(element);
    port.type.element = ELEMENT_U8;
    return tensor_type_count(&port.type);
}
