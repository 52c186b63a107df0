#include "targets/model/mlir_function.h"

#include "targets/model/mlir_types.h"
#include "targets/model/reading.h"

#define FENCE "!hal.fence"

/* The attributes in which IREE and the exporters name an input or an output. */
static const char *const naming_attributes[] = {
    "iree.abi.name", "iree.identifier",           "ml_program.identifier",
    "onnx.name",     "tf_saved_model.index_path", NULL,
};

static bool ends_list(Token token)
{
    return token.kind == TOKEN_END || token.kind == TOKEN_CLOSE;
}

/* Moves to the next item of a list. At its end, moves past the bracket and gives false. */
static bool next_item(Tokens *tokens)
{
    while (!ends_list(tokens->token) && !token_is(tokens->token, ","))
        tokens_skip(tokens);
    bool has_more = !ends_list(tokens->token);
    tokens_advance(tokens);
    return has_more;
}

/* Moves into a list that `bracket` opens. False if there is none, or it is empty. */
static bool first_item(Tokens *tokens, const char *bracket)
{
    if (!tokens_take(tokens, bracket))
        return false;
    return !ends_list(tokens->token) || next_item(tokens);
}

/* Finds a key in the dictionary at `tokens`, and sets `value` to what follows its `=`. */
static bool find_attribute(Tokens tokens, const char *key, Tokens *value)
{
    for (bool more = first_item(&tokens, "{"); more; more = next_item(&tokens)) {
        if (!token_is(token_unquoted(tokens.token), key))
            continue;
        *value = tokens;
        tokens_advance(value);
        return tokens_take(value, "=");
    }
    return false;
}

/* A string, or the first of a list of them; else NULL. */
static char *find_text(Tokens dictionary, const char *key)
{
    Tokens value;
    if (!find_attribute(dictionary, key, &value))
        return NULL;
    tokens_take(&value, "[");
    return value.token.kind == TOKEN_STRING ? token_text(value.token) : NULL;
}

static char *find_name(Tokens dictionary)
{
    FOR_EACH_WORD (key, naming_attributes) {
        char *name = find_text(dictionary, key);
        if (name)
            return name;
    }
    return NULL;
}

/* Whether a tool has only numbered it, as in arg0. */
static bool is_numbered(const char *name, const char *prefix)
{
    if (!g_str_has_prefix(name, prefix))
        return false;
    const char *number = name + strlen(prefix);
    return *number && !number[strspn(number, G_CSET_DIGITS)];
}

/* Moves past `%NAME:`, if that is there. Gives the name if a person chose it. */
static char *take_value_name(Tokens *tokens)
{
    Token token = tokens->token;
    if (!token_begins(token, "%"))
        return NULL;
    tokens_advance(tokens);
    tokens_take(tokens, ":");
    g_autofree char *name = g_strndup(token.start + 1, token.length - 1);
    return is_numbered(name, "arg") || is_numbered(name, "") ? NULL : g_steal_pointer(&name);
}

static void add_port(GPtrArray *ports, const char *name, const char *type)
{
    if (!streq(type, FENCE))
        mlir_type_port(port_add(ports, g_strdup(name)), type);
}

/* Reads `(%NAME: TYPE {ATTRIBUTES}, ...)`, where only the type must be there. The generic form has
 * the attributes in a list apart, whose first item `apart` is at; otherwise that is NULL. */
static void take_port_list(Tokens *tokens, GHashTable *aliases, Tokens *apart, GPtrArray *ports)
{
    for (bool more = first_item(tokens, "("); more; more = next_item(tokens)) {
        g_autofree char *value_name = take_value_name(tokens);
        g_autofree char *type = mlir_take_type(tokens, aliases);
        g_autofree char *name = find_name(apart ? *apart : *tokens);
        add_port(ports, name ? name : value_name, type);
        if (apart && !next_item(apart))
            apart = NULL;
    }
}

/* A util.func may tie a result to an argument, as in `%x as TYPE`, which is then left unread. */
static void take_results(Tokens *tokens, GHashTable *aliases, Tokens *apart, GPtrArray *ports)
{
    if (!tokens_take(tokens, "->"))
        return;
    if (token_is(tokens->token, "(")) {
        take_port_list(tokens, aliases, apart, ports);
        return;
    }
    g_autofree char *type = mlir_take_type(tokens, aliases);
    g_autofree char *name = apart ? find_name(*apart) : NULL;
    add_port(ports, name, type);
}

/* A function that IREE has wrapped takes buffers, and keeps the types that it had in a string. */
static Function *read_reflection(Tokens attributes, const char *name)
{
    Tokens reflection;
    if (!find_attribute(attributes, "iree.reflection", &reflection))
        return NULL;
    g_autofree char *declaration = find_text(reflection, ABI_DECLARATION);
    return declaration ? mlir_read_abi_declaration(name, declaration) : NULL;
}

static bool is_public(Tokens attributes)
{
    g_autofree char *visibility = find_text(attributes, "sym_visibility");
    return !visibility || streq(visibility, "public");
}

static char *take_symbol(Tokens *tokens)
{
    Token symbol = tokens->token;
    if (!token_begins(symbol, "@"))
        return NULL;
    tokens_advance(tokens);
    if (symbol.length > 1)
        return g_strndup(symbol.start + 1, symbol.length - 1);
    if (tokens->token.kind != TOKEN_STRING)
        return NULL;
    char *name = token_text(tokens->token);
    tokens_advance(tokens);
    return name;
}

static Function *take_usual_form(Tokens *tokens, GHashTable *aliases)
{
    tokens_take(tokens, "public");
    g_autofree char *name = take_symbol(tokens);
    if (!name || !token_is(tokens->token, "("))
        return NULL;
    g_autoptr(Function) function = function_new(g_steal_pointer(&name));
    take_port_list(tokens, aliases, NULL, function->inputs);
    take_results(tokens, aliases, NULL, function->outputs);
    if (!tokens_take(tokens, "attributes"))
        return g_steal_pointer(&function);
    Tokens attributes = *tokens;
    tokens_skip(tokens);
    if (!is_public(attributes))
        return NULL;
    Function *unwrapped = read_reflection(attributes, function->name);
    return unwrapped ? unwrapped : g_steal_pointer(&function);
}

/* Gives `list`, at the first item of that property; or NULL. */
static Tokens *find_list(Tokens properties, const char *key, Tokens *list)
{
    return find_attribute(properties, key, list) && first_item(list, "[") ? list : NULL;
}

/* Reads `() <{function_type = ..., sym_name = ...}>`. Older MLIR has those after the body. */
static Function *take_generic_form(Tokens *tokens, GHashTable *aliases)
{
    tokens_skip(tokens);
    if (!tokens_take(tokens, "<"))
        tokens_skip(tokens);
    Tokens properties = *tokens;
    tokens_skip(tokens);
    g_autofree char *name = find_text(properties, "sym_name");
    Tokens type;
    if (!name || !is_public(properties) || !find_attribute(properties, "function_type", &type))
        return NULL;
    Function *function = function_new(g_steal_pointer(&name));
    Tokens list;
    take_port_list(&type, aliases, find_list(properties, "arg_attrs", &list), function->inputs);
    take_results(&type, aliases, find_list(properties, "res_attrs", &list), function->outputs);
    return function;
}

Function *mlir_take_function(Tokens *tokens, GHashTable *aliases)
{
    g_autoptr(Function) function = token_is(tokens->token, "(") ? take_generic_form(tokens, aliases)
                                                                : take_usual_form(tokens, aliases);
    if (!function || !*function->name || function_is_added_by_iree(function->name))
        return NULL;
    return g_steal_pointer(&function);
}

/* IREE writes names bare, whatever is in them. So a name ends where a type first follows `: `. */
static char *take_abi_port(Tokens *tokens, char **type)
{
    const char *name = tokens->token.start + 1;
    for (const char *colon = strstr(name, ": "); colon; colon = strstr(colon + 1, ": ")) {
        *tokens = tokens_of(colon + 1, (size_t)(tokens->end - colon - 1));
        g_autofree char *text = mlir_take_type(tokens, NULL);
        Token after = tokens->token;
        if (*text && (token_is(after, ",") || token_is(after, ")") || token_is(after, "{"))) {
            *type = g_steal_pointer(&text);
            return g_strndup(name, (size_t)(colon - name));
        }
        colon = MAX(colon, after.start - 1);
    }
    return NULL;
}

static bool take_abi_ports(Tokens *tokens, const char *unnamed, GPtrArray *ports)
{
    for (bool more = first_item(tokens, "("); more; more = next_item(tokens)) {
        g_autofree char *type = NULL;
        g_autofree char *name =
            token_begins(tokens->token, "%") ? take_abi_port(tokens, &type) : NULL;
        if (!name)
            return false;
        add_port(ports, is_numbered(name, unnamed) ? NULL : name, type);
    }
    return true;
}

Function *mlir_read_abi_declaration(const char *name, const char *declaration)
{
    g_autofree char *opening = g_strconcat("func @", name, "(", NULL);
    const char *found = strstr(declaration, opening);
    if (!found)
        return NULL;
    const char *ports = found + strlen(opening) - 1;
    Tokens tokens = tokens_of(ports, strlen(ports));
    g_autoptr(Function) function = function_new(g_strdup(name));
    bool is_whole = take_abi_ports(&tokens, "input", function->inputs) &&
                    tokens_take(&tokens, "->") &&
                    take_abi_ports(&tokens, "output", function->outputs);
    return is_whole ? g_steal_pointer(&function) : NULL;
}
