#include "targets/model/signature.h"

#define LONGEST_DECLARATION (1 << 20)
#define LONGEST_COMMENT 200
#define MOST_FUNCTIONS 1000
#define KEYWORD "func "
#define TENSOR "tensor<"
#define TORCH_TENSOR "!torch.vtensor<["
#define BLANKS " \t\r\n"
#define NAME_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_$.-"

static const char *const element_types[] = {
    "i1", "i8", "i16", "i32", "i64", "f16", "bf16", "f32", "f64", NULL,
};

static const char *const other_scalar_types[] = {
    "index", "!torch.int", "!torch.float", "!torch.bool", NULL,
};

static void signature_free(void *data)
{
    Signature *signature = data;
    g_ptr_array_unref(signature->inputs);
    g_free(signature->unreadable);
    g_free(signature->name);
    g_free(signature);
}

/* From a string's opening quote to just past its closing one, or to the end of the text. */
static const char *skip_string(const char *quote)
{
    const char *at = quote + 1;
    while (*at && *at != '"')
        at += at[0] == '\\' && at[1] ? 2 : 1;
    return *at ? at + 1 : at;
}

/* The length up to the first of `stops` that is outside all brackets and strings. */
static size_t span_until(const char *text, const char *stops)
{
    int depth = 0;
    const char *at = text;
    while (*at && (depth > 0 || !strchr(stops, *at))) {
        if (strchr("<([{", *at))
            depth++;
        else if (strchr(">)]}", *at))
            depth--;
        at = *at == '"' ? skip_string(at) : at + 1;
    }
    return (size_t)(at - text);
}

/* The type as IREE's run-time spells it, which knows integers only by their width; or NULL. */
static const char *element_type(const char *type)
{
    if (g_str_has_prefix(type, "si") || g_str_has_prefix(type, "ui"))
        type++;
    return g_strv_contains(element_types, type) ? type : NULL;
}

/* `dimensions` ends with the element type, as in `?x10xf32`. A dynamic dimension becomes 1. */
static char *tensor_input(const char *dimensions)
{
    g_autoptr(GString) sizes = g_string_new(NULL);
    const char *at = dimensions;
    while (true) {
        size_t length = strspn(at, G_CSET_DIGITS "?");
        if (!length || at[length] != 'x')
            break;
        g_string_append_printf(sizes, "%.*sx", (int)length, *at == '?' ? "1" : at);
        at += length + 1;
    }
    g_autofree char *name = g_strndup(at, strcspn(at, ",>"));
    const char *element = element_type(name);
    if (!element)
        return NULL;
    const char *one = streq(element, "i1") ? "=01" : "=1"; /* IREE reads booleans as hex bytes. */
    return g_strconcat(sizes->str, element, one, NULL);
}

/* Torch writes `?,10],f32>` for `?x10xf32>`, and `],f32>` for a tensor without dimensions. */
static char *torch_tensor_input(const char *dimensions)
{
    g_autoptr(GString) plain = g_string_new(dimensions);
    g_string_replace(plain, "]", "", 1);
    if (plain->str[0] == ',')
        g_string_erase(plain, 0, 1);
    return tensor_input(g_strdelimit(plain->str, ",", 'x'));
}

/* An input of that type whose values are all 1, or NULL if none can be made up. */
static char *input_for(const char *written_type)
{
    g_autoptr(GString) compact = g_string_new(written_type);
    g_string_replace(compact, " ", "", 0);
    const char *type = compact->str;
    if (g_str_has_prefix(type, TENSOR))
        return tensor_input(type + strlen(TENSOR));
    if (g_str_has_prefix(type, TORCH_TENSOR))
        return torch_tensor_input(type + strlen(TORCH_TENSOR));
    if (element_type(type) || g_strv_contains(other_scalar_types, type))
        return g_strdup("1");
    return NULL;
}

static void add_argument(Signature *signature, const char *type)
{
    if (!streq(type, "!hal.fence"))
        signature->arguments++;
    char *input = input_for(type);
    if (input)
        g_ptr_array_add(signature->inputs, input);
    else if (!signature->unreadable)
        signature->unreadable = g_strdup(type);
}

/* Skips blanks, commas and comments. */
static const char *skip_to_argument(const char *at)
{
    at += strspn(at, BLANKS ",");
    while (g_str_has_prefix(at, "//")) {
        at += strcspn(at, "\n");
        at += strspn(at, BLANKS ",");
    }
    return at;
}

/* Each argument is `%NAME: TYPE`, perhaps with attributes and a location after it. */
static void read_arguments(const char *text, Signature *signature)
{
    const char *at = skip_to_argument(text);
    while (*at == '%') {
        at += strcspn(at, ":");
        at += strspn(at, ":" BLANKS);
        g_autofree char *type = g_strndup(at, span_until(at, ",){" BLANKS));
        add_argument(signature, type);
        at = skip_to_argument(at + span_until(at, ",)"));
    }
}

/* MLIR writes a backslash twice, and a quote or a byte outside ASCII as one and two hex digits. */
static char *unescape(const char *text, size_t length)
{
    GString *name = g_string_new(NULL);
    const char *at = text;
    while (at < text + length) {
        if (at[0] == '\\' && g_ascii_isxdigit(at[1]) && g_ascii_isxdigit(at[2])) {
            int byte = g_ascii_xdigit_value(at[1]) * 16 + g_ascii_xdigit_value(at[2]);
            g_string_append_c(name, (char)byte);
            at += 3;
        } else {
            g_string_append_c(name, *at);
            at += *at == '\\' ? 2 : 1;
        }
    }
    return g_string_free(name, FALSE);
}

/* Reads `NAME` or `"NAME"`, and moves past it. Gives NULL if the name is empty. */
static char *take_name(const char **at)
{
    bool is_quoted = **at == '"';
    const char *start = is_quoted ? *at + 1 : *at;
    size_t length = is_quoted ? strcspn(start, "\"") : strspn(start, NAME_CHARACTERS);
    *at = start + length;
    if (is_quoted && **at == '"')
        ++*at;
    return length ? unescape(start, length) : NULL;
}

/* Reads `[public] @NAME(ARGUMENTS`, which follows the keyword. Gives NULL for anything else. */
static Signature *read_declaration(const char *at)
{
    at += strspn(at, " ");
    if (g_str_has_prefix(at, "public "))
        at += strlen("public ");
    if (*at != '@')
        return NULL;
    at++;
    g_autofree char *name = take_name(&at);
    at += strspn(at, " ");
    if (!name || *at != '(')
        return NULL;
    Signature *signature = g_new0(Signature, 1);
    signature->name = g_steal_pointer(&name);
    signature->inputs = list_new();
    read_arguments(at + 1, signature);
    return signature;
}

/* MLIR declares with `func.func` or `util.func`, and a .vmfb with `sync func` or `async func`. */
static bool begins_declaration(const char *text, const char *keyword)
{
    FOR_EACH_WORD (before, WORDS("func.", "util.", "sync ")) {
        size_t length = strlen(before);
        if ((size_t)(keyword - text) >= length && memcmp(keyword - length, before, length) == 0)
            return true;
    }
    return false;
}

/* This looks back no further than `start`, so that reading a file takes linear time. */
static bool is_commented_out(const char *start, const char *at)
{
    const char *newline = memrchr(start, '\n', (size_t)(at - start));
    const char *line = newline ? newline + 1 : start;
    return at - line < LONGEST_COMMENT && memmem(line, (size_t)(at - line), "//", 2);
}

static bool is_private(const char *declaration, const char *end)
{
    size_t length = strlen("private ");
    return (size_t)(end - declaration) > length && memcmp(declaration, "private ", length) == 0;
}

/* IREE adds functions of its own, such as `__init` and `main$async`. */
static bool is_new_and_the_users(const GPtrArray *signatures, const char *name)
{
    FOR_EACH (const Signature, earlier, signatures)
        if (streq(earlier->name, name))
            return false;
    return !g_str_has_prefix(name, "__") && !g_str_has_suffix(name, "$async");
}

static void add_declaration(GPtrArray *signatures, const char *start, const char *end)
{
    g_autofree char *declaration =
        g_strndup(start, MIN((size_t)(end - start), LONGEST_DECLARATION));
    Signature *signature = read_declaration(declaration);
    if (!signature)
        return;
    if (is_new_and_the_users(signatures, signature->name))
        g_ptr_array_add(signatures, signature);
    else
        signature_free(signature);
}

GPtrArray *signatures_read(const char *text, size_t size)
{
    GPtrArray *signatures = g_ptr_array_new_with_free_func(signature_free);
    if (!size)
        return signatures;
    const char *end = text + size;
    const char *rest = text;
    while (signatures->len < MOST_FUNCTIONS) {
        const char *keyword = memmem(rest, (size_t)(end - rest), KEYWORD, strlen(KEYWORD));
        if (!keyword)
            break;
        bool declares = begins_declaration(text, keyword) && !is_commented_out(rest, keyword);
        rest = keyword + strlen(KEYWORD);
        if (declares && !is_private(rest, end))
            add_declaration(signatures, rest, end);
    }
    return signatures;
}
