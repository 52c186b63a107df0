/* The tokens of MLIR's text, which need not end with a NUL. Blanks and comments are skipped. */
#pragma once

#include "core/base/base.h"

typedef enum {
    TOKEN_END,
    TOKEN_WORD,   /* with its sigil, if it has one: func.func, %arg0, @main, !torch.int */
    TOKEN_NUMBER, /* `2x3xf32` is the number 2 and the word x3xf32 */
    TOKEN_STRING, /* with its quotes */
    TOKEN_OPEN,   /* one of ( [ { < */
    TOKEN_CLOSE,
    TOKEN_OTHER, /* `->`, or any one byte */
} TokenKind;

typedef struct {
    TokenKind kind;
    const char *start;
    size_t length;
} Token;

/* A copy reads ahead without moving the original. */
typedef struct {
    Token token; /* the present one */
    const char *end;
} Tokens;

Tokens tokens_of(const char *text, size_t size);
void tokens_advance(Tokens *tokens);

/* Advances if the present token is that text. */
bool tokens_take(Tokens *tokens, const char *text);

/* Advances by one token, or from an opening bracket to just past its closing one. */
void tokens_skip(Tokens *tokens);

/* Advances to just past the next such byte. That is much quicker than reading tokens. */
void tokens_skip_past(Tokens *tokens, char byte);

/* These are inline so that the lengths of literals are known when compiling. */
static inline bool token_begins(Token token, const char *text)
{
    return token.length >= strlen(text) && memcmp(token.start, text, strlen(text)) == 0;
}

static inline bool token_is(Token token, const char *text)
{
    return token.length == strlen(text) && token_begins(token, text);
}

/* A string without its quotes; any other token as it is. */
Token token_unquoted(Token token);

/* Likewise as a copy, with a string's escapes undone. */
char *token_text(Token token);
