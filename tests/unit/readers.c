/* The readers of users' files give the right answer for good text, and survive any damage to it. */
#include "core/base/text.h"
#include "core/base/yaml.h"
#include "core/ssh/endpoint.h"

static const char yaml_sample[] =
    "base: &b {on: yes, n: 1.0}\nuse:\n  <<: *b\n  list: [a, 'b c']\ntext: |\n  x\n";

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

static void expect_kind(const YamlDoc *doc, const char *keys, YamlKind kind)
{
    g_assert_cmpint(yaml_find(doc->root, keys)->kind, ==, kind);
}

static void good_yaml(void)
{
    g_autoptr(YamlDoc) good = yaml_parse("f", yaml_sample, strlen(yaml_sample), NULL);
    g_assert_true(yaml_is_true(yaml_find(good->root, "use.on")));
    expect_kind(good, "use.n", YAML_FLOAT);
    g_assert_cmpint(yaml_find(good->root, "use.list")->line, ==, 4);
}

static void damaged_yaml(void)
{
    for (int round = 0; round < 5000; round++) {
        g_autoptr(GString) text = damaged(yaml_sample);
        g_autoptr(GError) error = NULL;
        g_autoptr(YamlDoc) doc = yaml_parse("f", text->str, text->len, &error);
        bool is_answered = doc ? !error : g_str_has_prefix(error->message, "f:");
        g_assert_true(is_answered);
    }
}

static void expect_refusal(const char *yaml, const char *part_of_message)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(YamlDoc) doc = yaml_parse("f", yaml, strlen(yaml), &error);
    g_assert_true(!doc && strstr(error->message, part_of_message));
}

static void yaml_mistakes(void)
{
    expect_refusal("a:\n\tb: 1\n", "not tabs");
    expect_refusal("```yaml\na: 1\n```\n", "remove the ```");
    expect_refusal("a:" NO_BREAK_SPACE "1\nb: 2\n", "no-break");
    expect_refusal("a:\n" NO_BREAK_SPACE NO_BREAK_SPACE "b: 1\n", "f:2: a no-break");
    expect_refusal("a:\n  b:" NO_BREAK_SPACE "1\n", "f:2: a no-break");
    expect_refusal("a" NO_BREAK_SPACE ": 1\n", "f:1: a no-break");
    const char *meant = "a: Tiny" NO_BREAK_SPACE "MAC\nb: '" NO_BREAK_SPACE "'\n";
    g_autoptr(YamlDoc) doc = yaml_parse("f", meant, strlen(meant), NULL);
    g_assert_nonnull(doc);
}

static const char ssh_sample[] =
    "user ann\nhostname h\nport 22\nidentityagent $A\nidentityfile /k/%r%%@%h\n"
    "identityfile ~/%n%\nuserknownhostsfile ~/a /b\nproxyjump one,two\nproxycommand nc %h %p\n";
static const SshAddress board = {.host = "board"};

static void good_ssh_settings(void)
{
    g_autoptr(Workspace) ws = workspace_open("/", NULL);
    g_autoptr(Endpoint) good = endpoint_read(ws, &board, ssh_sample, NULL);
    g_assert_cmpstr(good->identities->pdata[0], ==, "/k/ann%@h");
    g_assert_cmpuint(good->known_hosts->len, ==, 2);
    bool jumps_twice = list_has(good->proxy, "-Jone") && list_has(good->proxy, "ssh://two");
    g_assert_true(jumps_twice);
}

static void damaged_ssh_settings(void)
{
    g_autoptr(Workspace) ws = workspace_open("/", NULL);
    for (int round = 0; round < 5000; round++) {
        g_autoptr(GString) text = damaged(ssh_sample);
        g_autoptr(GError) error = NULL;
        g_autoptr(Endpoint) to = endpoint_read(ws, &board, text->str, &error);
        bool is_answered = to ? to->host && to->port && to->user : error != NULL;
        g_assert_true(is_answered);
    }
}

/* These give -1 for a text that is refused. */
static double seconds_in(const char *text)
{
    double seconds = 0;
    return text_parse_duration(text, &seconds, NULL) ? seconds : -1;
}

static int64_t bytes_in(const char *text)
{
    int64_t bytes = 0;
    return text_parse_size(text, &bytes, NULL) ? bytes : -1;
}

static void expect_seconds(double seconds, Words texts)
{
    FOR_EACH_WORD (text, texts)
        g_assert_cmpfloat_with_epsilon(seconds_in(text), seconds, 1e-6);
}

static void expect_bytes(int64_t bytes, Words texts)
{
    FOR_EACH_WORD (text, texts)
        g_assert_cmpint(bytes_in(text), ==, bytes);
}

static void amounts(void)
{
    expect_seconds(5400, WORDS("5400", "90M", "1.5h", "1h30m", "1 hour 30 min", "5400000ms"));
    expect_seconds(-1, WORDS("", "h", "-1s", "1h30", "1 30m", "1 month", "1h!", "1e99", "1h s"));
    expect_bytes(2 << 20, WORDS("2097152", "2m", "2 MB", "2048KiB"));
    expect_bytes(-1, WORDS("", "G", "2x", "1G2M", "1e99"));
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

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/readers/yaml", good_yaml);
    g_test_add_func("/readers/damaged-yaml", damaged_yaml);
    g_test_add_func("/readers/yaml-mistakes", yaml_mistakes);
    g_test_add_func("/readers/amounts", amounts);
    g_test_add_func("/readers/far-times", far_times);
    g_test_add_func("/readers/settings", settings);
    g_test_add_func("/ssh/settings", good_ssh_settings);
    g_test_add_func("/ssh/damaged-settings", damaged_ssh_settings);
    return g_test_run();
}
