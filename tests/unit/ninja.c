/* Reading a build's progress and its first error from Ninja's output. */
#include "targets/merlin/toolchain/build/ninja.h"

static void expect_progress(const NinjaLog *log, double time_s, const char *expected)
{
    g_autofree char *progress = ninja_progress(log, time_s);
    g_assert_cmpstr(progress, ==, expected);
}

static void the_time_left_follows_the_recent_pace(void)
{
    NinjaLog log = {0};
    ninja_read_line(&log, "[1/9000] Building", 0);
    expect_progress(&log, 0, "1/9000 (0%)");
    ninja_read_line(&log, "[4000/9000] ccache had these", 1);
    for (int second = 1; second <= 1400; second++) {
        g_autofree char *line = g_strdup_printf("[%d/9000] Building", 4000 + second);
        g_assert_true(ninja_read_line(&log, line, 1 + second));
    }
    expect_progress(&log, 1401, "5400/9000 (60%), about 1h00m left");
}

/* Reads up to three lines that are no error. Only the first of the choices reports progress. */
static void read_other_lines(NinjaLog *log, double time_s)
{
    Words others =
        WORDS("[3/7] Linking", "[9/2]", "[-1/4]", "[1/0]", "[99999999999999999999/5]", "[",
              "a.c:1:1: warning: b: error: c", "  12 | puts(\"x: error: y\");", "\xff");
    for (int count = g_test_rand_int_range(0, 4); count--;) {
        int which = g_test_rand_int_range(0, (int)g_strv_length((char **)others));
        g_assert_cmpint(ninja_read_line(log, others[which], time_s), ==, which == 0);
    }
}

static void the_first_error_survives_other_lines(void)
{
    Words lines = WORDS("x.c:1:1: error: from a command that succeeded", "FAILED: a.o",
                        "a.c:2:3: error: first", "a.c:4:5: error: second", "CMake Error");
    for (int round = 0; round < 2000; round++) {
        NinjaLog log = {0};
        FOR_EACH_WORD (line, lines) {
            ninja_read_line(&log, line, round);
            if (log.expects_command)
                ninja_read_line(&log, "cc -DX=': error: ' a.c", round);
            read_other_lines(&log, round);
        }
        g_assert_cmpstr(log.first_error, ==, "a.c:2:3: error: first");
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/ninja/time-left", the_time_left_follows_the_recent_pace);
    g_test_add_func("/ninja/first-error", the_first_error_survives_other_lines);
    return g_test_run();
}
