/* Flag files and wrapper scripts are read as their real readers do, and no named file is missed. */
#include "core/base/files.h"
#include "targets/compile/flag_parser.h"
#include "targets/compile/path_search.h"
#include "targets/iree/script.h"

static char *random_text(Words pieces, int least, int most)
{
    GString *text = g_string_new(NULL);
    int choices = (int)g_strv_length((char **)pieces);
    for (int count = g_test_rand_int_range(least, most + 1); count--;)
        g_string_append(text, pieces[g_test_rand_int_range(0, choices)]);
    return g_string_free(text, FALSE);
}

static const char *random_quote(void)
{
    return WORDS("", "'", "\"")[g_test_rand_int_range(0, 3)];
}

static void write_file(const char *path, const char *text)
{
    unlink(path);
    bool written =
        directory_make_parent(path, NULL) && file_create(path, text, strlen(text), 0600, NULL);
    g_assert_true(written);
}

static void a_file_is_found_among_any_pieces(void)
{
    for (int round = 0; round < 300; round++) {
        g_autofree char *middle = random_text(WORDS("a", ",", "=", "@", ";", " ", "x/y"), 0, 6);
        g_autofree char *path = g_strdup_printf("%d%s.bc", round, middle);
        write_file(path, "");
        g_autofree char *before = random_text(WORDS("scope=", "b.bc,", "/no/such;"), 0, 3);
        g_autofree char *after = random_text(WORDS("@main", ",c.bc", ",", "=/"), 0, 3);
        g_autofree char *value = g_strconcat(before, path, after, NULL);
        g_autoptr(PathSearch) search = path_search_new();
        g_autoptr(List) found = path_search_find(search, value, true);
        g_assert_true(list_has(found, path));
    }
}

static void append_quoted(GString *text, const char *word, const char *quote)
{
    const char *special = *quote ? quote : " \n'\"";
    g_string_append(text, quote);
    for (const char *at = word; *at; at++) {
        if (*at == '\\' || strchr(special, *at))
            g_string_append_c(text, '\\');
        g_string_append_c(text, *at);
    }
    g_string_append(text, quote);
}

static void check_round_trip(const char *word)
{
    g_autoptr(GString) text = g_string_new("--first\r\n");
    append_quoted(text, word, random_quote());
    write_file("flags", text->str);
    g_autoptr(ParsedFlags) parsed = flags_parse(WORDS("@flags"), NULL);
    g_assert_cmpuint(parsed->flags->len, ==, 2);
    const Flag *flag = parsed->flags->pdata[1];
    g_assert_cmpstr(flag->name, ==, "first");
    g_assert_cmpstr(flag->value, ==, word);
}

static void words_of_a_flag_file_round_trip(void)
{
    for (int round = 0; round < 300; round++) {
        g_autofree char *word = random_text(WORDS("a", " ", "'", "\"", "\\", "#", "é", "\n"), 1, 6);
        check_round_trip(word);
    }
}

static void check_shell_reads(const char *text, const char *word)
{
    g_autofree char *command = g_strconcat("printf %s ", text, NULL);
    g_autofree char *printed = NULL;
    g_assert_true(g_spawn_sync(NULL, (char **)WORDS("/bin/bash", "-c", command), NULL,
                               G_SPAWN_DEFAULT, NULL, NULL, &printed, NULL, NULL, NULL));
    g_assert_cmpstr(printed, ==, word);
}

static void a_plain_word_is_what_the_shell_makes_of_it(void)
{
    int plain = 0;
    for (int round = 0; round < 600; round++) {
        g_autofree char *inside = random_text(
            WORDS("a", "/", "é", "f", " ", "'", "\"", "\\", "$x", "*", "~", "#", "{a,b}"), 1, 3);
        const char *quote = random_quote();
        g_autofree char *text = g_strconcat(quote, inside, quote, NULL);
        g_autofree char *word = script_plain_word(text);
        if (!word)
            continue;
        check_shell_reads(text, word);
        plain++;
    }
    g_assert_cmpint(plain, >, 100);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_autofree char *directory = g_dir_make_tmp("merlinfs-XXXXXX", NULL);
    g_assert_cmpint(chdir(directory), ==, 0);
    g_test_add_func("/flags/pieces", a_file_is_found_among_any_pieces);
    g_test_add_func("/flags/file", words_of_a_flag_file_round_trip);
    g_test_add_func("/flags/word", a_plain_word_is_what_the_shell_makes_of_it);
    int status = g_test_run();
    file_remove_tree(directory, NULL);
    return status;
}
