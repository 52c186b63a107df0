/* Options that no table declares. With `--undeclared NAME...`, it prints those among the names. */
#include "core/op/parse.h"
#include "fs/subjects.h"

#include <stdio.h>

static const Option own_options[] = {{"ratio", OPTION_REAL, .value = "X", .fallback = "0.5"}, {0}};
static const Operation example = {.name = "example", .options = {own_options}};

static void declared_names_may_be_asked_for(void)
{
    g_autoptr(Args) args = args_new(NULL, &example, "/");
    g_assert_cmpfloat(arg_real(args, "ratio"), ==, 0.5);
    g_assert_false(arg_flag(args, "dry-run"));
    g_assert_null(arg_text(args, "older-than")); /* which only another command takes */
}

static void ask_text(Args *args)
{
    arg_text(args, "ratoi");
}

static void ask_given(Args *args)
{
    arg_given(args, "ratoi");
}

static void ask_words(Args *args)
{
    arg_words(args, "ratoi");
}

static void set_value(Args *args)
{
    arg_set(args, "ratoi", "1");
}

typedef struct {
    const char *path;
    void (*misuse)(Args *args);
} Misuse;

static void an_undeclared_name_aborts(const void *data)
{
    const Misuse *row = data;
    if (g_test_subprocess()) {
        g_autoptr(Args) args = args_new(NULL, &example, "/");
        row->misuse(args);
        return;
    }
    g_test_trap_subprocess(NULL, 0, G_TEST_SUBPROCESS_DEFAULT);
    g_test_trap_assert_failed();
    g_test_trap_assert_stderr("*no table declares the option 'ratoi'*");
}

static void a_real_is_a_finite_number_and_nothing_more(void)
{
    g_autoptr(Args) begun = args_new(NULL, &example, "/");
    g_autoptr(Args) good = parse_rest(begun, WORDS("--ratio", "-1e-3"), NULL);
    g_assert_cmpfloat(arg_real(good, "ratio"), ==, -1e-3);
    FOR_EACH_WORD (value, WORDS("", "nan", "inf", "1e999", "0.1x", "0,1")) {
        g_autoptr(GError) error = NULL;
        g_assert_null(parse_rest(begun, WORDS("--ratio", value), &error));
        g_assert_error(error, BAD_SYNTAX, EINVAL);
    }
}

static int print_undeclared(Words names)
{
    FOR_EACH_WORD (name, names)
        if (!operation_declares(&(Operation){0}, name) && !program_declares(name))
            puts(name);
    return 0;
}

int main(int argc, char **argv)
{
    static const Misuse misuses[] = {{"/options/undeclared/text", ask_text},
                                     {"/options/undeclared/given", ask_given},
                                     {"/options/undeclared/words", ask_words},
                                     {"/options/undeclared/set", set_value}};
    this_program = &merlinfs_program;
    if (streq(argv[1], "--undeclared"))
        return print_undeclared((Words)argv + 2);
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/options/declared", declared_names_may_be_asked_for);
    g_test_add_func("/options/real", a_real_is_a_finite_number_and_nothing_more);
    for (size_t i = 0; i < G_N_ELEMENTS(misuses); i++)
        g_test_add_data_func(misuses[i].path, &misuses[i], an_undeclared_name_aborts);
    return g_test_run();
}
