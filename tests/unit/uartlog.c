/* However a log is damaged or arrives in pieces, its results are the same and well formed. */
#include "recipes/run/output/uartlog.h"

#include "core/hash/hash.h"
#include "recipes/run/output/markers.h"

static const char *const pieces[] = {
    "Script started on 2026-04-15 12:43:02-07:00 [\n",
    "Script done on x [COMMAND_EXIT_CODE=\"137\"]\n",
    "CSV, m, v, 1, 2, 0, 0, 0, 2\r\r\n",
    "CSV, 1x1x1, u, 5, 1.50\n",
    "CSV, a, b, k=1.0, =, j\n",
    "CYC, 0, d, 9, 1\n",
    "BM_f/real_time 1e308 s\n",
    "BM_f/real_time 2 ms\n",
    "Model: m, Variant: v\n",
    "[dn] o=0 sym=",
    GUEST_BEGIN "\n",
    GUEST_END " 1\n",
    GUEST_NEXT "\n",
    GUEST_OUTPUT "\n",
    GUEST_OUTPUT_END " 0 ",
    GUEST_FILE "\n",
    GUEST_FILE_END " 0 ",
    GUEST_TOO_LARGE " 99999999999999999999\n",
    GUEST_PEAK " 9007199254740993 KiB\n",
    GUEST_PEAK " 5",
    "[    1.500000] ok\r\n",
    "Run complete:\ntotal_ms=2\n",
    "*** PASSED *** after 99999999999999999999 cycles\n",
    "*** FAILED *** (code = 1) after ",
    "Assertion failed: stall\n",
    "- TestDriver.v:158: Verilog $finish\n",
    "Commencing simulation.\n",
    "\033[0;32m",
    "CSV,",
    "\n",
};

static GString *random_log(GRand *random)
{
    GString *text = g_string_new(NULL);
    for (int i = g_rand_int_range(random, 1, 30); i; i--)
        g_string_append(text, pieces[g_rand_int_range(random, 0, G_N_ELEMENTS(pieces))]);
    for (int i = g_rand_int_range(random, 0, 6); i; i--)
        text->str[g_rand_int_range(random, 0, (int)text->len)] = (char)g_rand_int(random);
    return text;
}

static Json *finish_as_json(Uartlog *log)
{
    g_autoptr(GPtrArray) outcomes = uartlog_finish(log);
    Json *results = json_array();
    FOR_EACH (const Outcome, outcome, outcomes)
        json_array_append_new(results, result_to_json(outcome->result));
    return results;
}

static void check_result(const Json *result)
{
    g_assert_true(g_strv_contains(WORDS("passed", "failed", "timeout", "killed", "unknown"),
                                  json_get_text(result, "verdict")));
    const Json *measurements = json_object_get(result, "measurements");
    g_assert_true(json_is_array(measurements));
    for (size_t i = 0; i < json_array_size(measurements); i++) {
        const Json *measurement = json_array_get(measurements, i);
        g_assert_nonnull(json_get_text(measurement, "name"));
        g_assert_true(json_is_number(json_object_get(measurement, "mean")));
        g_assert_cmpuint(json_array_size(json_object_get(measurement, "samples")), >, 0);
    }
}

static void test_pieces(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 5000; round++) {
        g_autoptr(GString) text = random_log(random);
        g_autoptr(Uartlog) whole = uartlog_new();
        g_autoptr(Uartlog) bytewise = uartlog_new();
        uartlog_feed(whole, text->str, text->len);
        for (size_t i = 0; i < text->len; i++)
            uartlog_feed(bytewise, text->str + i, 1);
        g_autoptr(Json) results = finish_as_json(whole);
        g_autoptr(Json) from_bytes = finish_as_json(bytewise);
        g_assert_true(json_equal(results, from_bytes));
        for (size_t i = 0; i < json_array_size(results); i++)
            check_result(json_array_get(results, i));
    }
}

/* Wherever a line of death comes among good ones, the simulation has not passed. */
static void test_deaths(void)
{
    static const char *const good[] = {"CSV, m, v, 1, 2, 0, 0, 0, 2\n", "no end of line",
                                       "*** PASSED *** after 9 cycles\n",
                                       "$finish called from file \"TestDriver.v\", line 158.\n"};
    static const char *const deaths[] = {
        "Assertion failed: stall\n",       "Fatal: \"x.sv\", 9: at time 5 ps\n",
        "%Error: x.sv:9: Verilog $stop\n", "- x.sv:9: Verilog $finish\n",
        "*** FAILED *** (tohost = -1)\n",  "*** FAILED *** (timeout) after 9 simulation cycles\n"};
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    for (int round = 0; round < 2000; round++) {
        g_autoptr(Uartlog) log = uartlog_new();
        int count = g_rand_int_range(random, 1, 8);
        int fatal = g_rand_int_range(random, 0, count);
        for (int i = 0; i < count; i++) {
            const char *line = i == fatal ? deaths[g_rand_int(random) % G_N_ELEMENTS(deaths)]
                                          : good[g_rand_int(random) % G_N_ELEMENTS(good)];
            uartlog_feed(log, line, strlen(line));
        }
        g_autoptr(Json) results = finish_as_json(log);
        g_assert_cmpuint(json_array_size(results), ==, 1);
        g_assert_true(g_strv_contains(WORDS("failed", "timeout"),
                                      json_get_text(json_array_get(results, 0), "verdict")));
    }
}

/* As base64(1) and sha256sum(1) print it for the staged script. */
static void append_encoded(GString *text, GBytes *bytes, bool is_file, int number)
{
    gsize size = 0;
    const guchar *data = g_bytes_get_data(bytes, &size);
    g_autofree char *encoded = g_base64_encode(data, size);
    g_string_append_printf(text, "%s\r\n", is_file ? GUEST_FILE : GUEST_OUTPUT);
    for (size_t at = 0; at < strlen(encoded); at += 76)
        g_string_append_printf(text, "%.76s\r\n", encoded + at);
    g_string_append_printf(text, "\r\n%s %d %s  -\r\n", is_file ? GUEST_FILE_END : GUEST_OUTPUT_END,
                           number, hash_bytes(data, size).hex);
}

/* Some are empty. */
static GBytes *random_bytes(GRand *random)
{
    int size = g_rand_int_range(random, 0, 8) ? g_rand_int_range(random, 1, 400) : 0;
    guchar *data = g_malloc(size + 1);
    for (int i = 0; i < size; i++)
        data[i] = (guchar)g_rand_int(random);
    return g_bytes_new_take(data, size);
}

/* Each of them comes once as an output and once as a file. */
static GString *random_run(GRand *random, GPtrArray *sent)
{
    GString *text = g_string_new(GUEST_BEGIN "\r\n" GUEST_PEAK " 5120 KiB\r\n");
    for (int number = 0; number < 3; number++) {
        g_ptr_array_add(sent, random_bytes(random));
        append_encoded(text, sent->pdata[number], false, number);
        append_encoded(text, sent->pdata[number], true, number);
    }
    return g_string_append(text, GUEST_END " 0\r\n");
}

/* Asserts that what arrived is what was sent, and gives how many of those there are. */
static guint count_arrived(const Outcome *outcome, const GPtrArray *sent)
{
    FOR_EACH (const GBytes, file, outcome->files)
        g_assert_true(g_bytes_equal(file, sent->pdata[file_index]));
    FOR_EACH (const GString, output, outcome->outputs) {
        g_autoptr(GBytes) bytes = g_bytes_new(output->str, output->len);
        g_assert_true(g_bytes_equal(bytes, sent->pdata[output_index]));
    }
    return outcome->files->len + outcome->outputs->len;
}

static Outcome *read_run(const GString *text)
{
    g_autoptr(Uartlog) log = uartlog_new();
    uartlog_feed(log, text->str, text->len);
    g_autoptr(GPtrArray) outcomes = uartlog_finish(log);
    g_assert_cmpuint(outcomes->len, ==, 1);
    return g_ptr_array_steal_index(outcomes, 0);
}

static void test_bytes_survive_the_kernel(void)
{
    static const char *const messages[] = {"[    1.500000] random: crng init done\r\n",
                                           "[12345.600000] ok\r\r\n", "[    0.000001] [drm]\n"};
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    for (int round = 0; round < 2000; round++) {
        g_autoptr(GPtrArray) sent = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
        g_autoptr(GString) text = random_run(random, sent);
        /* From the end backwards, since one message never cuts into another. */
        for (int at = (int)text->len - 1; at > 0; at -= g_rand_int_range(random, 0, 300))
            g_string_insert(text, at, messages[round % G_N_ELEMENTS(messages)]);
        g_autoptr(Outcome) outcome = read_run(text);
        g_assert_cmpuint(count_arrived(outcome, sent), ==, 2 * sent->len);
        g_assert_cmpint(outcome->result->guest_reported, ==, STATED_YES);
        g_assert_cmpint(outcome->result->peak_memory, ==, 5 << 20);
    }
}

/* What is damaged is missing, and nothing later stands in for it. */
static void test_bytes_are_never_wrong(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(4);
    int lost = 0;
    for (int round = 0; round < 2000; round++) {
        g_autoptr(GPtrArray) sent = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
        g_autoptr(GString) text = random_run(random, sent);
        int at = g_rand_int_range(random, (int)strlen(GUEST_BEGIN "\r\n"), (int)text->len);
        int length = g_rand_int_range(random, 1, 600);
        if (round % 2)
            text->str[at] = 'A';
        else
            g_string_erase(text, at, MIN(length, (int)text->len - at));
        g_autoptr(Outcome) outcome = read_run(text);
        lost += count_arrived(outcome, sent) < 2 * sent->len;
    }
    g_assert_cmpint(lost, >, 1500);
}

static bool has_crashed(const char *console)
{
    g_autoptr(GString) text = g_string_new(console);
    g_autoptr(Outcome) outcome = read_run(text);
    return outcome_has_crashed(outcome);
}

static void test_crashes(void)
{
    g_assert_true(has_crashed(GUEST_BEGIN "\n" GUEST_END " 139\n"));
    g_assert_true(has_crashed(GUEST_BEGIN "\n" GUEST_END " 134\n"));
    g_assert_false(has_crashed(GUEST_BEGIN "\n" GUEST_END " 132\n"));
    g_assert_false(has_crashed(GUEST_BEGIN "\n" GUEST_END " 137\n"));
    g_assert_false(has_crashed(GUEST_BEGIN "\n" GUEST_END " 11\n"));
    g_assert_false(has_crashed("*** FAILED *** (tohost = 139)\n"));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/uartlog/pieces", test_pieces);
    g_test_add_func("/uartlog/deaths", test_deaths);
    g_test_add_func("/uartlog/bytes/kernel", test_bytes_survive_the_kernel);
    g_test_add_func("/uartlog/bytes/damaged", test_bytes_are_never_wrong);
    g_test_add_func("/uartlog/crashes", test_crashes);
    return g_test_run();
}
