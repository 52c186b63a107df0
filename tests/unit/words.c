/* What is stored of a command must read back as the same command, whatever was typed. */
#include "core/base/text.h"
#include "core/op/parse.h"
#include "fs/subjects.h"

static char *random_text(Words pieces, int most)
{
    GString *text = g_string_new(NULL);
    for (int count = g_test_rand_int_range(0, most + 1); count--;)
        g_string_append(text,
                        pieces[g_test_rand_int_range(0, (int)g_strv_length((char **)pieces))]);
    return g_string_free(text, FALSE);
}

static void quoting_round_trips(void)
{
    for (int round = 0; round < 5000; round++) {
        g_autoptr(List) words = list_new();
        for (int count = g_test_rand_int_range(1, 5); count--;)
            g_ptr_array_add(words, random_text(WORDS("a", " ", "'", "\"", "\\", "$x", "#", "é",
                                                     "\t", "*", "-", "\n"),
                                               5));
        g_autofree char *line = text_join_words(list_words(words));
        g_autoptr(List) again = text_split_words(line, NULL);
        g_assert_cmpstrv(list_words(again), list_words(words));
    }
}

static void commands_round_trip(void)
{
    g_autoptr(Workspace) ws = workspace_open("/", NULL);
    g_autoptr(Args) begun = args_new(ws, NULL, "/");
    int accepted = 0;
    for (int round = 0; round < 10000; round++) {
        g_autofree char *rest =
            random_text(WORDS(" m.mlir", " 'a b.onnx'", " --hw", " --hw=RVV", " --qu", " --dump",
                              " --", " -x", " -1", " --label", " '", " --iree-compile-arg=--o=1",
                              " --sweep a=1,2", " --timeout 5m", " --no-cache", " ''", "="),
                        6);
        g_autofree char *line = g_strconcat("compile --target host", rest, NULL);
        g_autoptr(GError) error = NULL;
        g_autoptr(Args) args = parse_line(begun, line, &error);
        g_assert_true(!args != !error);
        if (!args)
            continue;
        g_autoptr(List) words = args_to_words(args, false);
        g_autoptr(Args) again = parse_command(ws, "/tmp", list_words(words), &error);
        g_assert_no_error(error);
        g_autoptr(List) words_again = args_to_words(again, false);
        g_assert_cmpstrv(list_words(words_again), list_words(words));
        accepted++;
    }
    g_assert_cmpint(accepted, >, 300);
}

int main(int argc, char **argv)
{
    this_program = &merlinfs_program;
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/words/quoting", quoting_round_trips);
    g_test_add_func("/words/commands", commands_round_trip);
    return g_test_run();
}
