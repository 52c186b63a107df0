/* A backend's config keeps the value that was meant, and accepts what it shows. */
#include "recipes/run/config.h"

static const ConfigKey keys[] = {{"key", "any text"}, {0}};

static void assert_stores(const Args *args, const char *text, const char *value, GString *shown)
{
    g_assert_true(config_store(args, "b", keys, text, NULL));
    g_autoptr(Json) config = config_load(args->ws, "b");
    g_assert_cmpstr(json_get_text(config, "key"), ==, value);
    config_show(config, keys, shown);
}

static void values(void)
{
    static const char *const cases[][2] = {
        {"key /my dir  # checked", "/my dir"},
        {"key = 'a #b' # c", "a #b"},
        {"key a#b", "a#b"},
        {"key \"my tool\" -n 5", "\"my tool\" -n 5"},
        {"key sh -c 'a #b'", "sh -c 'a #b'"},
        {"key /ann's", "/ann's"},
        {"key \"'a'\"", "'a'"},
        {"key '=a '", "=a "},
    };
    g_autofree char *root = g_dir_make_tmp(NULL, NULL);
    g_unsetenv("MERLINFS_STATE");
    g_autoptr(Workspace) ws = workspace_open(root, NULL);
    g_autoptr(Args) args = args_new(ws, NULL, root);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GString) shown = g_string_new(NULL);
        assert_stores(args, cases[i][0], cases[i][1], shown);
        assert_stores(args, shown->str, cases[i][1], shown);
    }
    g_assert_true(file_remove_tree(root, NULL));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/config/values", values);
    return g_test_run();
}
