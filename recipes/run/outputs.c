#include "recipes/run/outputs.h"

#include <math.h>

#define RESULT "result["
#define SEPARATORS " \t\r\n[]:"

typedef struct {
    const char *start;
    int length; /* 0 at the end */
} Token;

/* A type keeps its `=`, as in `1x2xf32=`. */
static Token next_token(const char **text)
{
    const char *start = *text + strspn(*text, SEPARATORS);
    size_t length = strcspn(start, SEPARATORS "=");
    *text = start + length + (start[length] == '=');
    return (Token){start, (int)(*text - start)};
}

static bool read_number(Token token, double *number)
{
    char *end = NULL;
    *number = g_ascii_strtod(token.start, &end);
    return token.length && end == token.start + token.length;
}

static bool are_close(double expected, double actual, double tolerance, Comparison *found)
{
    if (!isfinite(expected) || !isfinite(actual))
        return expected == actual || (isnan(expected) && isnan(actual));
    found->largest_error = MAX(found->largest_error, fabs(expected - actual));
    return tolerance >= 0 && fabs(expected - actual) <= tolerance * (1 + fabs(expected));
}

static void note_difference(Comparison *found, int result, int64_t index, Token want, Token got)
{
    if (!found->wrong++)
        g_snprintf(found->first, sizeof found->first,
                   "result %d, value %" G_GINT64_FORMAT ", is '%.*s' instead of '%.*s'", result,
                   index, MIN(got.length, 40), got.start, MIN(want.length, 40), want.start);
}

Comparison outputs_compare(const char *expected, const char *actual, double tolerance)
{
    Comparison found = {0};
    expected = strstr(expected, RESULT) ? strstr(expected, RESULT) : "";
    actual = strstr(actual, RESULT) ? strstr(actual, RESULT) : "";
    int result = -1;
    int64_t index = 0;
    bool in_values = false, of_floats = false;
    for (;;) {
        Token want = next_token(&expected), got = next_token(&actual);
        bool same = want.length == got.length && !memcmp(want.start, got.start, (size_t)got.length);
        double a = 0, b = 0;
        if (in_values && read_number(want, &a) && read_number(got, &b)) {
            if (!same && !are_close(a, b, of_floats ? tolerance : -1, &found))
                note_difference(&found, result, index, want, got);
            found.values++;
            index++;
        } else if (!same || !want.length) {
            if (!same)
                note_difference(&found, MAX(result, 0), index, want, got);
            break;
        } else if (g_str_has_prefix(want.start, RESULT)) {
            result++;
            index = 0;
            in_values = false;
        } else if (want.start[want.length - 1] == '=') {
            in_values = true;
            of_floats = memchr(want.start, 'f', (size_t)want.length);
        }
    }
    if (!found.values && !found.wrong && ++found.wrong)
        g_strlcpy(found.first, "the function returns nothing to compare", sizeof found.first);
    return found;
}
