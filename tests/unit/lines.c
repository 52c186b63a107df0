#include "fs/tree/lines.h"

#include "core/base/text.h"

/* Gives how many bytes were accepted. */
static size_t feed(Lines *lines, const char *bytes, size_t size, List *taken, GError **error)
{
    size_t at = 0;
    for (char *line; (line = lines_next(lines, bytes, size, &at, error));)
        g_ptr_array_add(taken, line);
    return at;
}

static void assert_accepts(size_t count, Lines *lines, const char *bytes, size_t size, List *taken)
{
    size_t accepted = feed(lines, bytes, size, taken, NULL);
    g_assert_cmpuint(accepted, ==, count);
}

/* Takes the last line, as a close does, and compares all that were taken. */
static void close_and_expect(Lines *lines, List *taken, Words expected)
{
    g_autofree char *line = lines_unended(lines);
    if (line)
        list_add(taken, line);
    lines_clear(lines);
    g_assert_true(g_strv_equal(list_words(taken), expected));
}

static const char *pick(Words words)
{
    return words[g_test_rand_int_range(0, (int)g_strv_length((char **)words))];
}

/* Adds the lines that the text should give to `expected`. */
static GString *random_text(List *expected)
{
    GString *text = g_string_new(pick(WORDS("", BOM)));
    for (int left = g_test_rand_int_range(1, 8); left; left--) {
        const char *line = pick(WORDS("a.mlir", "b c --hw RVV", "é.onnx", "", "# note"));
        bool is_last = left == 1;
        g_string_append(text, pick(WORDS("", " ")));
        g_string_append(text, line);
        g_string_append(text, pick(WORDS("", "\t")));
        g_string_append(text, pick(WORDS("\n", "\r\n", "\r", is_last ? "" : "\n")));
        if (*line && *line != '#')
            list_add(expected, line);
    }
    return text;
}

static void any_split_gives_the_same_lines(void)
{
    for (int round = 0; round < 2000; round++) {
        g_autoptr(List) expected = list_new();
        g_autoptr(List) taken = list_new();
        g_autoptr(GString) text = random_text(expected);
        Lines lines = {0};
        for (size_t at = 0, size = 0; at < text->len; at += size) {
            size = (size_t)g_test_rand_int_range(1, (int)(text->len - at) + 1);
            assert_accepts(size, &lines, text->str + at, size, taken);
        }
        close_and_expect(&lines, taken, list_words(expected));
    }
}

static void stops_before_a_bad_line(void)
{
    g_autoptr(List) taken = list_new();
    Lines lines = {0};
    const char text[] = "one\nb\0d\ntwo\n";
    assert_accepts(4, &lines, text, sizeof text - 1, taken);
    assert_accepts(0, &lines, text + 4, sizeof text - 5, taken);
    close_and_expect(&lines, taken, WORDS("one"));
}

static void drops_all_of_a_long_line(void)
{
    g_autoptr(List) taken = list_new();
    g_autoptr(GError) error = NULL;
    g_autofree char *text = g_strnfill(LINE_LIMIT + 1, 'x');
    Lines lines = {0};
    g_assert_cmpuint(feed(&lines, text, strlen(text), taken, &error), ==, 0);
    g_assert_error(error, FAILURE, E2BIG);
    assert_accepts(10, &lines, "tail\nnext\n", 10, taken);
    close_and_expect(&lines, taken, WORDS("next"));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/lines/any-split", any_split_gives_the_same_lines);
    g_test_add_func("/lines/bad", stops_before_a_bad_line);
    g_test_add_func("/lines/long", drops_all_of_a_long_line);
    return g_test_run();
}
