/* The readers of users' files give the right answer for good text, and survive any damage to it. */
#include "core/base/text.h"
#include "core/base/yaml.h"
#include "core/ssh/endpoint.h"
#include "targets/model/signature.h"

static const char yaml_sample[] =
    "base: &b {on: yes, n: 1.0}\nuse:\n  <<: *b\n  list: [a, 'b c']\ntext: |\n  x\n";

static const char mlir_sample[] =
    "// func.func @old(%a: i8)\n"
    "func.func private @helper(%a: i32)\n"
    "func.func @\"main\"(%a: !torch.vtensor<[?,10],si64> {x = \"),\"},\n"
    "  %b: tensor<2x?xf16>, %c: !torch.vtensor<[],f32>, %d: i32) -> i32\n"
    "util.func public @other(%a: !hal.buffer_view)\n";

static GString *damaged(const char *sample)
{
    GString *text = g_string_new(sample);
    for (int count = g_test_rand_int_range(1, 5); count > 0 && text->len; count--) {
        int at = g_test_rand_int_range(0, (int)text->len),
            length = g_test_rand_int_range(0, MIN(30, (int)text->len - at) + 1);
        g_autofree char *piece =
            g_strndup(sample + g_test_rand_int_range(0, (int)strlen(sample)), (size_t)length);
        if (g_test_rand_bit())
            g_string_insert(text, at, piece);
        else
            g_string_erase(text, at, g_test_rand_bit() ? length : -1);
    }
    return text;
}

static void yaml(void)
{
    g_autoptr(YamlDoc) good = yaml_parse("f", yaml_sample, strlen(yaml_sample), NULL);
    g_assert_true(yaml_is_true(yaml_find(good->root, "use.on")));
    g_assert_cmpint(yaml_find(good->root, "use.n")->kind, ==, YAML_FLOAT);
    g_assert_cmpint(yaml_find(good->root, "use.list")->line, ==, 4);
    for (int round = 0; round < 5000; round++) {
        g_autoptr(GString) text = damaged(yaml_sample);
        g_autoptr(GError) error = NULL;
        g_autoptr(YamlDoc) doc = yaml_parse("f", text->str, text->len, &error);
        g_assert_true(doc ? !error : g_str_has_prefix(error->message, "f:"));
    }
}

static void yaml_mistakes(void)
{
    static const char *const cases[][2] = {
        {"a:\n\tb: 1\n", "not tabs"},
        {"```yaml\na: 1\n```\n", "remove the ```"},
        {"a:" NO_BREAK_SPACE "1\nb: 2\n", "no-break"},
        {"a:\n" NO_BREAK_SPACE NO_BREAK_SPACE "b: 1\n", "f:2: a no-break"},
        {"a:\n  b:" NO_BREAK_SPACE "1\n", "f:2: a no-break"},
        {"a" NO_BREAK_SPACE ": 1\n", "f:1: a no-break"},
        {"a: Tiny" NO_BREAK_SPACE "MAC\nb: '" NO_BREAK_SPACE "'\n", NULL},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        g_autoptr(YamlDoc) doc = yaml_parse("f", cases[i][0], strlen(cases[i][0]), &error);
        g_assert_true(cases[i][1] ? !doc && strstr(error->message, cases[i][1]) : doc != NULL);
    }
}

static void ssh_settings(void)
{
    static const char sample[] =
        "user ann\nhostname h\nport 22\nidentityagent $A\nidentityfile /k/%r%%@%h\n"
        "identityfile ~/%n%\nuserknownhostsfile ~/a /b\nproxyjump one,two\nproxycommand nc %h %p\n";
    g_autoptr(Workspace) ws = workspace_open("/", NULL);
    const SshAddress address = {.host = "board"};
    g_autoptr(Endpoint) good = endpoint_read(ws, &address, sample, NULL);
    g_assert_cmpstr(good->identities->pdata[0], ==, "/k/ann%@h");
    g_assert_true(good->known_hosts->len == 2 && list_has(good->proxy, "-Jone") &&
                  list_has(good->proxy, "ssh://two"));
    for (int round = 0; round < 5000; round++) {
        g_autoptr(GString) text = damaged(sample);
        g_autoptr(GError) error = NULL;
        g_autoptr(Endpoint) endpoint = endpoint_read(ws, &address, text->str, &error);
        g_assert_true(endpoint ? endpoint->host && endpoint->port && endpoint->user
                               : error != NULL);
    }
}

static void amounts(void)
{
    double seconds = 0;
    int64_t bytes = 0;
    FOR_EACH_WORD (text, WORDS("5400", "90M", "1.5h", "1h30m", "1 hour 30 min", "5400000ms")) {
        g_assert_true(text_parse_duration(text, &seconds, NULL));
        g_assert_cmpfloat_with_epsilon(seconds, 5400, 1e-6);
    }
    FOR_EACH_WORD (text, WORDS("", "h", "-1s", "1h30", "1 30m", "1 month", "1h!", "1e99", "1h s"))
        g_assert_false(text_parse_duration(text, &seconds, NULL));
    FOR_EACH_WORD (text, WORDS("2097152", "2m", "2 MB", "2048KiB"))
        g_assert_true(text_parse_size(text, &bytes, NULL) && bytes == 2 << 20);
    FOR_EACH_WORD (text, WORDS("", "G", "2x", "1G2M", "1e99"))
        g_assert_false(text_parse_size(text, &bytes, NULL));
}

static void far_times(void)
{
    g_autofree char *shown = text_time(text_parse_time("9999-12-31T23:59:59-08:00"));
    g_assert_cmpstr(shown, ==, "9999-12-31T23:59:59.000Z");
}

static void settings(void)
{
    FOR_EACH_WORD (line, WORDS("key a b", "KEY=a b", "key : a b", "key:" NO_BREAK_SPACE "a b",
                               "key" NO_BREAK_SPACE "a b")) {
        const char *value = NULL;
        g_autofree char *key = text_split_setting(line, &value);
        g_assert_cmpstr(key, ==, "key");
        g_assert_cmpstr(value, ==, "a b");
    }
}

static void signatures(void)
{
    g_autoptr(GPtrArray) good = signatures_read(mlir_sample, strlen(mlir_sample));
    g_assert_cmpuint(good->len, ==, 2);
    const Signature *first = good->pdata[0], *second = good->pdata[1];
    g_assert_cmpstr(first->name, ==, "main");
    g_assert_cmpstrv(list_words(first->inputs), WORDS("1x10xi64=1", "2x1xf16=1", "f32=1", "1"));
    g_assert_cmpstr(second->unreadable, ==, "!hal.buffer_view");
    for (int round = 0; round < 20000; round++) {
        g_autoptr(GString) text = damaged(mlir_sample);
        g_autofree char *unterminated = g_memdup2(text->str, MAX(text->len, 1));
        g_autoptr(GPtrArray) found = signatures_read(unterminated, text->len);
        FOR_EACH (const Signature, signature, found)
            g_assert_true(*signature->name && strstr(text->str, signature->name));
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/readers/yaml", yaml);
    g_test_add_func("/readers/yaml-mistakes", yaml_mistakes);
    g_test_add_func("/readers/amounts", amounts);
    g_test_add_func("/readers/far-times", far_times);
    g_test_add_func("/readers/settings", settings);
    g_test_add_func("/readers/signatures", signatures);
    g_test_add_func("/ssh/settings", ssh_settings);
    return g_test_run();
}
