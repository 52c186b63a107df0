#include "targets/merlin/targetgen/notation.h"

static bool refuse(const Yaml *node, const char *problem, GError **error)
{
    return fail(error, EINVAL, "%s:%d: %s", node->file, node->line, problem);
}

static const Yaml **member_for(Keywords *keywords, const char *key)
{
    if (streq(key, "if"))
        return &keywords->condition;
    if (streq(key, "for"))
        return &keywords->loop;
    if (streq(key, "template"))
        return &keywords->template;
    if (streq(key, "then"))
        return &keywords->then;
    if (streq(key, "else"))
        return &keywords->otherwise;
    return NULL;
}

bool notation_is_keyword(const char *key)
{
    Keywords unused;
    return member_for(&unused, key) != NULL;
}

static bool check_combination(const Yaml *map, const Keywords *keywords, bool has_ordinary_key,
                              GError **error)
{
    bool takes_body = keywords->condition || keywords->loop;
    if (keywords->template && (map->keys->len > 1 || !keywords->template->text))
        return refuse(map, "`template` takes a file's name, and no other key", error);
    if (keywords->condition && keywords->loop)
        return refuse(map, "put one of `if` and `for` in the `then` of the other", error);
    if (keywords->otherwise && !keywords->condition)
        return refuse(map, "`else` needs an `if`", error);
    if (keywords->then && !takes_body)
        return refuse(map, "`then` needs an `if` or a `for`", error);
    if (takes_body && has_ordinary_key == (keywords->then != NULL))
        return refuse(map, "the body must be either `then` or ordinary keys", error);
    return true;
}

bool notation_read_keywords(const Yaml *map, Keywords *keywords, GError **error)
{
    *keywords = (Keywords){0};
    bool has_ordinary_key = false;
    FOR_EACH (const Yaml, key, map->keys) {
        const Yaml **member = member_for(keywords, key->text);
        if (member)
            *member = map->items->pdata[key_index];
        else
            has_ordinary_key = true;
    }
    return check_combination(map, keywords, has_ordinary_key, error);
}

static void test_free(void *data)
{
    Test *test = data;
    g_free(test->path);
    g_ptr_array_unref(test->words);
    g_free(test);
}

/* NULL if the text is no test. */
static Test *read_test(const char *text)
{
    g_auto(GStrv) words = g_strsplit(text, " ", -1);
    guint count = g_strv_length(words);
    TestKind kind;
    if (count == 1)
        kind = TEST_TRUE;
    else if (count >= 3 && streq(words[1], "is"))
        kind = TEST_IS;
    else if (count == 3 && streq(words[1], "begins"))
        kind = TEST_BEGINS;
    else
        return NULL;
    Test *test = g_new(Test, 1);
    test->kind = kind;
    test->path = g_strdup(words[0]);
    test->words = kind == TEST_TRUE ? list_new() : list_of((Words)words + 2);
    return test;
}

GPtrArray *notation_read_tests(const Yaml *condition, GError **error)
{
    g_autoptr(GPtrArray) tests = g_ptr_array_new_with_free_func(test_free);
    g_auto(GStrv) texts = g_strsplit(condition->text ? condition->text : "", " or ", -1);
    FOR_EACH_WORD (text, texts) {
        Test *test = read_test(text);
        if (test)
            g_ptr_array_add(tests, test);
    }
    if (tests->len && tests->len == g_strv_length(texts))
        return g_steal_pointer(&tests);
    refuse(condition, "a test is `PATH`, `PATH is A B` or `PATH begins A`", error);
    return NULL;
}

bool notation_read_loop(const Yaml *loop, char **name, char **path, GError **error)
{
    g_auto(GStrv) words = g_strsplit(loop->text ? loop->text : "", " ", -1);
    if (g_strv_length(words) != 3 || !streq(words[1], "in"))
        return refuse(loop, "a loop is `for: NAME in PATH`", error);
    *name = g_strdup(words[0]);
    *path = g_strdup(words[2]);
    return true;
}
