/* Random edits of awkward documents change that one value and keep every comment. */
#include "core/base/yaml_edit.h"

static const char *const documents[] = {
    "",
    "# one\n{}\n",
    "{ # one\n}",
    "a: | # one",
    "!!map # one\n{}\n",
    "\xef\xbb\xbf# one \xf0\x9f\x98\x80\r\na:\r\n  b: 1 # two\r\n  # three\r\nc: ",
    "---\na: {b: [1, # one\n  2], c: x} # two\nb:\n- x # three\n# four\n- y\nc:\n...\n",
    "a:\n    b: |\n        text\n\n    c:\n        - only # one\n# two\nb: 'q' # three",
    "base: &base {b: 1}\na:\n  <<: *base # one\nb: *base\nc: ~\nc: 2\n",
};

static const char *const values[] = {
    "1",    "null",     "\"no\"",  "\"010\"",           "\"a: b #c\"", "\"file:///x\"",
    "\"\"", "\"é\\n\"", "[\"x\"]", "[\"x\", \"y, z\"]", "[]",          "1.5",
};

static Json *read_back(const GString *text)
{
    g_autoptr(YamlDoc) doc = yaml_parse("test", text->str, text->len, NULL);
    g_assert_nonnull(doc);
    return yaml_to_json(doc->root);
}

static void expect_comment_kept(const char *before, const GString *after, const char *comment)
{
    g_assert_true(!strstr(before, comment) || strstr(after->str, comment));
}

static void expect_same_but_for(const char *key, Json *old, Json *now)
{
    json_object_del(old, key);
    json_object_del(now, key);
    g_assert_true(json_is_null(old) || json_equal(old, now));
}

static void expect_edited(const char *before, const GString *after, Words path, const Json *value)
{
    g_autoptr(GString) old_text = g_string_new(before);
    g_autoptr(Json) old = read_back(old_text);
    g_autoptr(Json) now = read_back(after);
    g_assert_true(json_equal(json_find(now, path), value));
    expect_same_but_for(path[0], old, now);
    FOR_EACH_WORD (comment, WORDS("# one", "# two", "# three", "# four"))
        expect_comment_kept(before, after, comment);
}

/* False if the editor gave up on an edit that makes sense. */
static bool edit_at_random(GRand *random, GString *text)
{
    static const char *const keys[] = {"a", "b", "c", "yes"};
    const char *path[4] = {0};
    for (int i = 0, depth = g_rand_int_range(random, 1, 4); i < depth; i++)
        path[i] = keys[g_rand_int_range(random, 0, G_N_ELEMENTS(keys))];
    g_autoptr(Json) value = json_loads(values[g_rand_int_range(random, 0, G_N_ELEMENTS(values))],
                                       JSON_DECODE_ANY, NULL);
    g_autofree char *before = g_strdup(text->str);
    g_autoptr(GError) error = NULL;
    if (!yaml_edit(text, "test", path, value, &error)) {
        g_assert_cmpstr(text->str, ==, before);
        return strstr(error->message, "must be a mapping");
    }
    expect_edited(before, text, path, value);
    return true;
}

static void test_edits(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    int given_up = 0, edits = 0;
    for (size_t round = 0; round < 1200; round++) {
        g_autoptr(GString) text = g_string_new(documents[round % G_N_ELEMENTS(documents)]);
        for (int i = 0; i < 4; i++, edits++)
            given_up += !edit_at_random(random, text);
    }
    g_test_message("gave up on %d of %d", given_up, edits);
    g_assert_cmpint(given_up, <, edits / 20);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/yaml/edits", test_edits);
    return g_test_run();
}
