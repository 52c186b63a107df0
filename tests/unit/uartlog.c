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
static GString *encode_output(const char *output, int number)
{
    g_autofree char *encoded = g_base64_encode((const guchar *)output, strlen(output));
    GString *text = g_string_new(GUEST_OUTPUT "\n");
    for (size_t at = 0; at < strlen(encoded); at += 76)
        g_string_append_printf(text, "%.76s\r\n", encoded + at);
    g_string_append_printf(text, GUEST_OUTPUT_END " %d %s  -\n", number, hash_text(output).hex);
    return text;
}

static GPtrArray *read_run(const char *console)
{
    g_autofree char *text = g_strconcat(GUEST_BEGIN "\n", console, GUEST_END " 0\n", NULL);
    g_autoptr(Uartlog) log = uartlog_new();
    uartlog_feed(log, text, strlen(text));
    g_autoptr(GPtrArray) outcomes = uartlog_finish(log);
    const Outcome *outcome = array_item(outcomes, 0);
    g_assert_nonnull(outcome);
    return g_ptr_array_ref(outcome->outputs);
}

static char *random_output(GRand *random)
{
    GString *output = g_string_new("result[0]: hal.buffer_view\n9xf32=[");
    for (int i = g_rand_int_range(random, 1, 200); i; i--)
        g_string_append_printf(output, "%g ", g_rand_double(random));
    return g_string_free(output, FALSE);
}

static void test_outputs_survive_the_kernel(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    for (int round = 0; round < 1000; round++) {
        g_autofree char *output = random_output(random);
        g_autoptr(GString) text = encode_output(output, 0);
        int first = (int)strlen(GUEST_OUTPUT "\n");
        int last = (int)(strstr(text->str, GUEST_OUTPUT_END) - text->str);
        g_string_insert(text, g_rand_int_range(random, first, last),
                        round % 2 ? "[    1.5] random: crng init done\r\n" : "[12345.6] ok\r\n");
        g_autoptr(GPtrArray) outputs = read_run(text->str);
        g_assert_cmpuint(outputs->len, ==, 1);
        g_assert_cmpstr(((GString *)outputs->pdata[0])->str, ==, output);
    }
}

/* A damaged output is missing or whole, and a later one never stands in for it. */
static void test_outputs_are_never_wrong(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(4);
    int lost = 0;
    for (int round = 0; round < 1000; round++) {
        g_autofree char *output = random_output(random);
        g_autoptr(GString) text = encode_output(output, 0);
        g_autoptr(GString) later = encode_output("timings", 1);
        text->str[g_rand_int_range(random, 0, (int)text->len)] = 'A';
        g_string_append(text, later->str);
        g_autoptr(GPtrArray) outputs = read_run(text->str);
        const GString *first = array_item(outputs, 0);
        g_assert_true(!first || streq(first->str, output));
        lost += !first;
    }
    g_assert_cmpint(lost, >, 500);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/uartlog/pieces", test_pieces);
    g_test_add_func("/uartlog/deaths", test_deaths);
    g_test_add_func("/uartlog/outputs/kernel", test_outputs_survive_the_kernel);
    g_test_add_func("/uartlog/outputs/damaged", test_outputs_are_never_wrong);
    return g_test_run();
}
