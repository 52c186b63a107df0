#include "recipes/run/output/values.h"

#include <math.h>

#define RESULT "result["
#define SEPARATORS " \t\r\n[]:"
#define LONGEST_SHOWN 40

typedef struct {
    const char *start;
    int length; /* 0 at the end */
} Token;

/* Where both texts have been read up to. */
typedef struct {
    int result;
    int64_t index; /* of the value within that result */
    bool is_in_values;
    bool has_floats;
} Position;

/* A type keeps its `=`, as in `1x2xf32=`. */
static Token next_token(const char **text)
{
    const char *start = *text + strspn(*text, SEPARATORS);
    size_t length = strcspn(start, SEPARATORS "=");
    if (start[length] == '=')
        length++;
    *text = start + length;
    return (Token){.start = start, .length = (int)length};
}

static bool tokens_are_same(Token a, Token b)
{
    return a.length == b.length && memcmp(a.start, b.start, (size_t)a.length) == 0;
}

static bool read_number(Token token, double *number)
{
    char *end = NULL;
    *number = g_ascii_strtod(token.start, &end);
    return token.length && end == token.start + token.length;
}

/* With a negative tolerance, finite numbers are never close. */
static bool are_close(double expected, double actual, double tolerance, Comparison *found)
{
    if (!isfinite(expected) || !isfinite(actual))
        return expected == actual || (isnan(expected) && isnan(actual));
    double error = fabs(expected - actual);
    found->largest_error = MAX(found->largest_error, error);
    return tolerance >= 0 && error <= tolerance * (1 + fabs(expected));
}

static void note_difference(Comparison *found, const Position *at, Token want, Token got)
{
    if (!found->wrong)
        g_snprintf(found->first, sizeof found->first,
                   "result %d, value %" G_GINT64_FORMAT ", is '%.*s' instead of '%.*s'",
                   MAX(at->result, 0), at->index, MIN(got.length, LONGEST_SHOWN), got.start,
                   MIN(want.length, LONGEST_SHOWN), want.start);
    found->wrong++;
}

/* False unless both tokens are values. */
static bool compare_values(Token want, Token got, double tolerance, Position *at, Comparison *found)
{
    double expected = 0;
    double actual = 0;
    if (!at->is_in_values || !read_number(want, &expected) || !read_number(got, &actual))
        return false;
    if (!tokens_are_same(want, got) &&
        !are_close(expected, actual, at->has_floats ? tolerance : -1, found))
        note_difference(found, at, want, got);
    found->values++;
    at->index++;
    return true;
}

static void follow_heading(Token token, Position *at)
{
    if (g_str_has_prefix(token.start, RESULT)) {
        *at = (Position){.result = at->result + 1};
    } else if (token.start[token.length - 1] == '=') {
        at->is_in_values = true;
        at->has_floats = memchr(token.start, 'f', (size_t)token.length) != NULL;
    }
}

static const char *from_first_result(const char *text)
{
    const char *first = strstr(text, RESULT);
    return first ? first : "";
}

Comparison values_compare(const char *expected, const char *actual, double tolerance)
{
    Comparison found = {0};
    Position at = {.result = -1};
    expected = from_first_result(expected);
    actual = from_first_result(actual);
    for (;;) {
        Token want = next_token(&expected);
        Token got = next_token(&actual);
        if (compare_values(want, got, tolerance, &at, &found))
            continue;
        if (!tokens_are_same(want, got)) {
            note_difference(&found, &at, want, got);
            break;
        }
        if (!want.length)
            break;
        follow_heading(want, &at);
    }
    if (!found.values && !found.wrong) {
        found.wrong = 1;
        g_strlcpy(found.first, "the function returns nothing to compare", sizeof found.first);
    }
    return found;
}
