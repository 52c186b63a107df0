#include "targets/model/signature.h"

#define LONGEST_DECLARATION (1 << 20)
#define NAME_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_$.-"

static void signature_free(void *data)
{
    Signature *signature = data;
    g_ptr_array_unref(signature->inputs);
    g_free(signature->unreadable);
    g_free(signature->name);
    g_free(signature);
}

/* The length up to the first of `stops` that is outside all brackets and strings. */
static size_t span_until(const char *text, const char *stops)
{
    int depth = 0;
    bool quoted = false;
    const char *at = text;
    for (; *at && (depth > 0 || quoted || !strchr(stops, *at)); at++) {
        if (quoted && *at == '\\' && at[1])
            at++;
        else if (*at == '"')
            quoted = !quoted;
        else if (!quoted)
            depth += strchr("<([{", *at) ? 1 : strchr(">)]}", *at) ? -1 : 0;
    }
    return (size_t)(at - text);
}

/* The run-time knows integers only by their width. */
static char *element_type(const char *type)
{
    const char *plain =
        g_str_has_prefix(type, "si") || g_str_has_prefix(type, "ui") ? type + 1 : type;
    static const char *const known[] = {"i1",  "i8",   "i16", "i32", "i64",
                                        "f16", "bf16", "f32", "f64", NULL};
    return g_strv_contains(known, plain) ? g_strdup(plain) : NULL;
}

/* `dimensions` ends with the element type, as in `?x10xf32`. */
static char *tensor_input(const char *dimensions)
{
    g_autoptr(GString) input = g_string_new(NULL);
    for (size_t length;
         (length = strspn(dimensions, G_CSET_DIGITS "?")) && dimensions[length] == 'x';
         dimensions += length + 1)
        g_string_append_printf(input, "%.*sx", (int)length, *dimensions == '?' ? "1" : dimensions);
    g_autofree char *name = g_strndup(dimensions, strcspn(dimensions, ",>"));
    g_autofree char *element = element_type(name);
    const char *one = streq(element, "i1") ? "=01" : "=1"; /* IREE reads booleans as hex bytes */
    return element ? g_strconcat(input->str, element, one, NULL) : NULL;
}

static char *input_for(const char *spaced)
{
    g_autoptr(GString) type = g_string_new(spaced);
    g_string_replace(type, " ", "", 0);
    if (g_str_has_prefix(type->str, "tensor<"))
        return tensor_input(type->str + strlen("tensor<"));
    if (g_str_has_prefix(type->str, "!torch.vtensor<[")) {
        g_string_replace(g_string_erase(type, 0, (gssize)strlen("!torch.vtensor<[")), "]", "", 1);
        return tensor_input(g_strdelimit(type->str + (type->str[0] == ','), ",", 'x'));
    }
    g_autofree char *scalar = element_type(type->str);
    return scalar || g_strv_contains(WORDS("index", "!torch.int", "!torch.float", "!torch.bool"),
                                     type->str)
               ? g_strdup("1")
               : NULL;
}

static void read_arguments(const char *text, Signature *signature)
{
    while (*(text += strspn(text, " \t\r\n,")) == '%' || g_str_has_prefix(text, "//")) {
        if (*text == '/') {
            text += strcspn(text, "\n");
            continue;
        }
        text += strcspn(text, ":");
        text += strspn(text, ": \t\r\n");
        g_autofree char *type = g_strndup(text, span_until(text, ",){ \t\r\n"));
        char *input = input_for(type);
        signature->arguments += !streq(type, "!hal.fence");
        if (input)
            g_ptr_array_add(signature->inputs, input);
        else if (!signature->unreadable)
            signature->unreadable = g_steal_pointer(&type);
        text += span_until(text, ",)");
    }
}

/* MLIR writes a backslash twice, and a quote or a byte outside ASCII as one and two hex digits. */
static char *unescape(const char *text, size_t length)
{
    GString *name = g_string_new(NULL);
    for (const char *at = text; at < text + length; at++) {
        bool is_hex = *at == '\\' && g_ascii_isxdigit(at[1]) && g_ascii_isxdigit(at[2]);
        int byte = is_hex ? g_ascii_xdigit_value(at[1]) * 16 + g_ascii_xdigit_value(at[2]) : *at;
        g_string_append_c(name, (char)byte);
        at += is_hex ? 2 : *at == '\\';
    }
    return g_string_free(name, FALSE);
}

/* `text` follows the keyword. */
static Signature *read_declaration(const char *text)
{
    text += strspn(text, " ");
    text += g_str_has_prefix(text, "public ") ? strlen("public ") : 0;
    if (*text++ != '@')
        return NULL;
    bool quoted = *text == '"';
    size_t length = quoted ? strcspn(text + 1, "\"") : strspn(text, NAME_CHARACTERS);
    const char *rest = text + length + (quoted ? 1 + (text[length + 1] != '\0') : 0);
    rest += strspn(rest, " ");
    if (!length || *rest != '(')
        return NULL;
    Signature *signature =
        g_memdup2(&(Signature){unescape(text + quoted, length), list_new()}, sizeof *signature);
    read_arguments(rest + 1, signature);
    return signature;
}

static bool is_commented_out(const char *start, const char *at)
{
    const char *line = memrchr(start, '\n', (size_t)(at - start));
    line = line ? line + 1 : start;
    return at - line < 200 && memmem(line, (size_t)(at - line), "//", 2);
}

static bool is_wanted(const GPtrArray *signatures, const Signature *signature)
{
    FOR_EACH (const Signature, earlier, signatures)
        if (streq(earlier->name, signature->name))
            return false;
    return !g_str_has_prefix(signature->name, "__") && !g_str_has_suffix(signature->name, "$async");
}

GPtrArray *signatures_read(const char *text, size_t size)
{
    GPtrArray *signatures = g_ptr_array_new_with_free_func(signature_free);
    const char *end = text + size, *previous = text;
    for (const char *at = text;
         size && signatures->len < 1000 && (at = memmem(at, (size_t)(end - at), "func ", 5));
         previous = at += 5) {
        bool declares =
            at - text >= 5 && (!memcmp(at - 5, "func.", 5) || !memcmp(at - 5, "util.", 5) ||
                               !memcmp(at - 5, "sync ", 5));
        if (!declares || is_commented_out(previous, at) ||
            (end - at > 13 && !memcmp(at, "func private ", 13)))
            continue;
        g_autofree char *declaration =
            g_strndup(at + 5, MIN((size_t)(end - at - 5), LONGEST_DECLARATION));
        Signature *signature = read_declaration(declaration);
        if (signature && is_wanted(signatures, signature))
            g_ptr_array_add(signatures, signature);
        else if (signature)
            signature_free(signature);
    }
    return signatures;
}
