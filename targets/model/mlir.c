#include "targets/model/mlir.h"

#include "targets/model/mlir_function.h"
#include "targets/model/mlir_types.h"
#include "targets/model/reading.h"

#define RESOURCES_START "{-#"
#define RESOURCES_END "#-}"
#define ELIDED "__elided__"
#define LONGEST_WORD 200 /* of those that say something here */

/* Operations that quantize, by how their names begin. */
static const char *const quantizing[] = {
    "quant.qcast",
    "stablehlo.uniform_quantize",
    "torch.aten.fake_quantize",
    "torch.aten.quantize_per",
    "torch.quantized_decomposed.quantize_per",
    NULL,
};

/* In other dialects, that takes one of each of these. */
static const char *const rounding[] = {"math.round", "stablehlo.round_", "tosa.rescale", NULL};
static const char *const converting[] = {"arith.fpto", "stablehlo.convert", "tosa.cast", NULL};

/* Operations whose numbers differ from one run-time to the next. */
static const char *const drawing[] = {
    "torch.aten.bernoulli", "torch.aten.multinomial", "torch.aten.rand", "torch.aten.uniform", NULL,
};

static const char *const convolving[] = {
    "linalg.conv_",          "linalg.depthwise_conv_",
    "stablehlo.convolution", "torch.aten._convolution",
    "torch.aten.conv",       "tosa.conv",
    "tosa.depthwise_conv",   NULL,
};

typedef struct {
    Interface *interface;
    Tokens tokens;
    Token previous, before_previous;
    int64_t depth;          /* in braces */
    int64_t open_lists;     /* parentheses and square brackets */
    int64_t function_depth; /* 1 inside a module, else 0; deeper functions are in executables */
    /* How far the scan has looked ahead. Never doing so twice keeps its time linear. */
    const char *functions_end, *values_end;
    GHashTable *aliases;
    GHashTable *resources; /* that have been counted */
    bool rounds, converts;
} Scan;

static bool begins_with_any(Token token, Words beginnings)
{
    FOR_EACH_WORD (beginning, beginnings)
        if (token.start[0] == beginning[0] && token_begins(token, beginning))
            return true;
    return false;
}

static void read_function(Scan *scan, Tokens *ahead)
{
    if (scan->depth > scan->function_depth)
        return;
    if (scan->depth < scan->function_depth)
        g_ptr_array_set_size(scan->interface->functions, 0);
    scan->function_depth = scan->depth;
    Function *function = mlir_take_function(ahead, scan->aliases);
    if (function)
        g_ptr_array_add(scan->interface->functions, function);
}

static void read_alias(Scan *scan, Token name, Tokens *ahead)
{
    if (!tokens_take(ahead, "="))
        return;
    char *type = mlir_take_type(ahead, scan->aliases);
    g_hash_table_insert(scan->aliases, token_text(name), type);
}

/* Reads `: TYPE`. A splat has one value, whatever its type says. */
static void read_weights(Scan *scan, Tokens *ahead, bool is_splat)
{
    if (!tokens_take(ahead, ":"))
        return;
    g_autofree char *type = mlir_take_type(ahead, scan->aliases);
    int bits = 0;
    int64_t count = mlir_type_count(type, &bits);
    interface_note_weights(scan->interface, is_splat ? MIN(count, 1) : count, bits);
}

/* Reads `<VALUES> : TYPE`. The scan jumps over the values, which may be millions of tokens. */
static void read_dense(Scan *scan, Tokens *ahead)
{
    Token key = scan->before_previous;
    Tokens first = *ahead;
    if (!tokens_take(&first, "<"))
        return;
    bool is_splat = first.token.kind != TOKEN_STRING && !token_is(first.token, "[");
    while (token_is(first.token, "["))
        tokens_advance(&first);
    if (first.token.kind == TOKEN_STRING)
        tokens_skip(ahead);
    else
        tokens_skip_past(ahead, '>');
    scan->tokens = *ahead;
    if (!token_is(key, "strides") && !token_is(key, "dilations"))
        read_weights(scan, ahead, is_splat);
}

/* Reads `<NAME> : TYPE`. Several constants may share a resource. */
static void read_resource(Scan *scan, Tokens *ahead)
{
    if (!tokens_take(ahead, "<"))
        return;
    Token name = ahead->token;
    tokens_advance(ahead);
    bool is_new = token_is(name, ELIDED) || g_hash_table_add(scan->resources, token_text(name));
    if (is_new && tokens_take(ahead, ">"))
        read_weights(scan, ahead, false);
}

/* Reads `<"SCOPE"::"KEY"> : TYPE`, which may lack the scope. */
static void read_parameter(Scan *scan, Tokens *ahead)
{
    Tokens inside = *ahead;
    if (!tokens_take(&inside, "<"))
        return;
    Token first = inside.token;
    tokens_advance(&inside);
    bool has_scope = token_is(inside.token, ":");
    g_ptr_array_add(scan->interface->scopes, has_scope ? token_text(first) : g_strdup(""));
    scan->interface->needs_parameters = true;
    tokens_skip(ahead);
    read_weights(scan, ahead, false);
}

static void read_opset(Scan *scan, Tokens *ahead)
{
    if (!tokens_take(ahead, "=") || ahead->token.kind != TOKEN_NUMBER)
        return;
    g_autofree char *number = token_text(ahead->token);
    guint64 opset = g_ascii_strtoull(number, NULL, 10);
    if (!scan->interface->opset)
        scan->interface->opset = (int)MIN(opset, INT_MAX);
}

/* `ahead` is at the token after `word`. */
static void read_value(Scan *scan, Token word, Tokens *ahead)
{
    if (token_is(word, "dense"))
        read_dense(scan, ahead);
    else if (token_is(word, "dense_resource"))
        read_resource(scan, ahead);
    else if (token_is(word, "#flow.parameter.named") || token_is(word, "#stream.parameter.named"))
        read_parameter(scan, ahead);
    else if (token_is(word, "torch.onnx_meta.opset_version"))
        read_opset(scan, ahead);
    else if (scan->depth == 0 && token_begins(word, "!"))
        read_alias(scan, word, ahead);
}

static void note_operation(Scan *scan, Token name)
{
    Interface *interface = scan->interface;
    if (token_begins(name, "onnx."))
        interface_note_operator(interface, name.start + strlen("onnx."),
                                name.length - strlen("onnx."));
    interface->is_quantized |= begins_with_any(name, quantizing);
    interface->is_random |= begins_with_any(name, drawing);
    interface->has_convolutions |= begins_with_any(name, convolving);
    interface->has_expectations |= token_begins(name, "check.expect_");
    scan->rounds |= begins_with_any(name, rounding);
    scan->converts |= begins_with_any(name, converting);
}

/* A float's name is a word of its own, or ends one such as x3xf16. The type of a lone number, as in
 * `epsilon = 1.0e-5 : f32`, says nothing of what is computed. */
static void note_element(Scan *scan, Token word)
{
    bool types_a_number =
        token_is(scan->previous, ":") && scan->before_previous.kind == TOKEN_NUMBER;
    const char *name = word.start;
    if (*name == 'x')
        name = (const char *)memrchr(word.start, 'x', word.length) + 1;
    size_t length = word.length - (size_t)(name - word.start);
    if (types_a_number || length < strlen("f16") || (*name != 'f' && *name != 'b'))
        return;
    char text[LONGEST_WORD + 1] = {0};
    memcpy(text, name, length);
    interface_note_element(scan->interface, element_from_name(text));
}

/* Reads what a word says. The generic form has the names of operations as strings. */
static void read_word(Scan *scan, Token token)
{
    Token word = token_unquoted(token);
    if (!word.length || word.length > LONGEST_WORD || *word.start == '%')
        return;
    note_operation(scan, word);
    if (token.kind == TOKEN_WORD)
        note_element(scan, word);
    Tokens ahead = scan->tokens;
    bool is_function = token_is(word, "func.func") || token_is(word, "util.func");
    if (is_function && token.start >= scan->functions_end) {
        read_function(scan, &ahead);
        scan->functions_end = ahead.token.start;
    } else if (token.start >= scan->values_end) {
        read_value(scan, word, &ahead);
        scan->values_end = ahead.token.start;
    }
}

static bool ends_with_resources(const char *text, size_t size)
{
    while (size && g_ascii_isspace(text[size - 1]))
        size--;
    size_t length = strlen(RESOURCES_END);
    return size >= length && memcmp(text + size - length, RESOURCES_END, length) == 0;
}

static bool is_at_resources(const Scan *scan)
{
    const char *at = scan->tokens.token.start;
    Token rest = {.start = at, .length = (size_t)(scan->tokens.end - at)};
    return scan->depth == 0 && token_begins(rest, RESOURCES_START);
}

static void read_tokens(Scan *scan, bool stops_at_resources)
{
    while (scan->tokens.token.kind != TOKEN_END) {
        if (stops_at_resources && is_at_resources(scan))
            return;
        Token token = scan->tokens.token;
        tokens_advance(&scan->tokens);
        if (token.kind == TOKEN_WORD || token.kind == TOKEN_STRING)
            read_word(scan, token);
        scan->depth += token_is(token, "{") - token_is(token, "}");
        scan->open_lists += token_is(token, "(") + token_is(token, "[");
        scan->open_lists -= token_is(token, ")") + token_is(token, "]");
        scan->before_previous = scan->previous;
        scan->previous = token;
    }
}

Interface *mlir_read(const char *path, const char *text, size_t size, GError **error)
{
    g_autoptr(Interface) interface = interface_new(FORMAT_MLIR);
    g_autoptr(GHashTable) aliases = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autoptr(GHashTable) resources = text_set_new();
    Scan scan = {.interface = interface,
                 .tokens = tokens_of(text, size),
                 .function_depth = 1,
                 .functions_end = text,
                 .values_end = text,
                 .aliases = aliases,
                 .resources = resources};
    read_tokens(&scan, ends_with_resources(text, size));
    if (scan.depth > 0 || scan.open_lists > 0) {
        fail(error, EINVAL,
             "%s is not whole MLIR, since a bracket is never closed; if it was cut short, download "
             "or export it again",
             path);
        return NULL;
    }
    interface->is_quantized |= scan.rounds && scan.converts;
    list_sort(interface->scopes);
    interface_note_ports(interface);
    return g_steal_pointer(&interface);
}

bool mlir_is_short(const char *text, size_t size, size_t limit)
{
    if (size <= limit)
        return true;
    const char *start = "\n" RESOURCES_START;
    return ends_with_resources(text, size) && memmem(text, limit, start, strlen(start));
}
