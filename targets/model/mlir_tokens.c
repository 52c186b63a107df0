#include "targets/model/mlir_tokens.h"

/* From the byte after the next such one; or `end`. */
static const char *past(const char *at, const char *end, char byte)
{
    const char *found = memchr(at, byte, (size_t)(end - at));
    return found ? found + 1 : end;
}

static bool begins_pair(const char *at, const char *end, char first, char second)
{
    return end - at >= 2 && at[0] == first && at[1] == second;
}

static const char *end_of_line(const char *at, const char *end)
{
    while (at < end && *at != '\n' && *at != '\r')
        at++;
    return at;
}

static const char *skip_blanks(const char *at, const char *end)
{
    while (at < end) {
        if (g_ascii_isspace(*at))
            at++;
        else if (begins_pair(at, end, '/', '/'))
            at = end_of_line(at, end);
        else
            break;
    }
    return at;
}

static bool is_escaped(const char *opening_quote, const char *at)
{
    const char *first = at;
    while (first > opening_quote && first[-1] == '\\')
        first--;
    return (at - first) % 2 == 1;
}

/* Weights are strings of up to gigabytes, so this looks only at quotes. */
static const char *end_of_string(const char *quote, const char *end)
{
    const char *at = past(quote + 1, end, '"');
    while (at < end && is_escaped(quote, at - 1))
        at = past(at, end, '"');
    return at;
}

static bool is_sigil(char c)
{
    return c == '%' || c == '@' || c == '!' || c == '#' || c == '^';
}

static const char *end_of_word(const char *start, const char *end)
{
    const char *at = start + 1;
    for (; at < end; at++) {
        bool is_plain = g_ascii_isalnum(*at) || *at == '_' || *at == '.' || *at == '$';
        bool is_dash = *at == '-' && is_sigil(*start) && !begins_pair(at, end, '-', '>');
        if (!is_plain && !is_dash)
            break;
    }
    return at;
}

static const char *end_of_number(const char *at, const char *end)
{
    while (at < end && (g_ascii_isdigit(*at) || *at == '.'))
        at++;
    return at;
}

static Token token_between(TokenKind kind, const char *start, const char *end)
{
    return (Token){.kind = kind, .start = start, .length = (size_t)(end - start)};
}

static Token token_at(const char *at, const char *end)
{
    if (at == end)
        return token_between(TOKEN_END, at, end);
    if (g_ascii_isalpha(*at) || *at == '_' || is_sigil(*at))
        return token_between(TOKEN_WORD, at, end_of_word(at, end));
    if (g_ascii_isdigit(*at))
        return token_between(TOKEN_NUMBER, at, end_of_number(at, end));
    switch (*at) {
    case '"':
        return token_between(TOKEN_STRING, at, end_of_string(at, end));
    case '(':
    case '[':
    case '{':
    case '<':
        return token_between(TOKEN_OPEN, at, at + 1);
    case ')':
    case ']':
    case '}':
    case '>':
        return token_between(TOKEN_CLOSE, at, at + 1);
    default:
        return token_between(TOKEN_OTHER, at, begins_pair(at, end, '-', '>') ? at + 2 : at + 1);
    }
}

static void move_to(Tokens *tokens, const char *at)
{
    tokens->token = token_at(skip_blanks(at, tokens->end), tokens->end);
}

Tokens tokens_of(const char *text, size_t size)
{
    Tokens tokens = {.end = text + size};
    move_to(&tokens, text);
    return tokens;
}

void tokens_advance(Tokens *tokens)
{
    move_to(tokens, tokens->token.start + tokens->token.length);
}

bool tokens_take(Tokens *tokens, const char *text)
{
    if (!token_is(tokens->token, text))
        return false;
    tokens_advance(tokens);
    return true;
}

void tokens_skip(Tokens *tokens)
{
    int64_t depth = 0;
    do {
        depth += tokens->token.kind == TOKEN_OPEN;
        depth -= tokens->token.kind == TOKEN_CLOSE;
        tokens_advance(tokens);
    } while (depth > 0 && tokens->token.kind != TOKEN_END);
}

void tokens_skip_past(Tokens *tokens, char byte)
{
    move_to(tokens, past(tokens->token.start, tokens->end, byte));
}

Token token_unquoted(Token token)
{
    if (token.kind != TOKEN_STRING || token.length < 2)
        return token;
    return token_between(TOKEN_STRING, token.start + 1, token.start + token.length - 1);
}

/* Moves past what follows a backslash: two hex digits, or one byte. */
static char take_escaped(const char **at, const char *end)
{
    char first = *(*at)++;
    if (*at < end && g_ascii_isxdigit(first) && g_ascii_isxdigit(**at)) {
        char second = *(*at)++;
        return (char)(g_ascii_xdigit_value(first) * 16 + g_ascii_xdigit_value(second));
    }
    if (first == 'n')
        return '\n';
    if (first == 't')
        return '\t';
    return first;
}

char *token_text(Token token)
{
    Token inside = token_unquoted(token);
    const char *at = inside.start;
    const char *end = at + inside.length;
    GString *text = g_string_new(NULL);
    while (at < end) {
        char byte = *at++;
        if (byte == '\\' && at < end)
            byte = take_escaped(&at, end);
        g_string_append_c(text, byte);
    }
    return g_string_free(text, FALSE);
}
