/* A player's report gives what it says, and a damaged one gives less but nothing else. */
#include "recipes/player/report/report.h"

#include "recipes/player/program/image.h"
#include "targets/tensor/tensor.h"

#include <inttypes.h>

#define ROUNDS 3000
#define HEAD "begin 1\nmodel layer\nvariant RVV\nfunction main\nshape 1x32xf32\nmemory 1000\n"
#define RISCV HEAD "uses 1\nunit instructions\n"
#define PLACE " 1 2 0 dispatch_3 layer.mlir:12\n"
#define IN_PLACE " in dispatch_3, line 12 of layer.mlir, at offset 0x1a2c, workgroup 1,2,0"
#define NOWHERE " ffffffffffffffff 0"
#define STEPS "step 0 1 4 0 - encode\nstep 1 1 0 0 - fill\nstep 2 4 1 c layer.mlir dispatch_3\n"
#define COUNTS                                                                  \
    "started 64\nsample 2 c8 320\nsample 2 12c 4b0\nspent 0 5000\nspent 1 78\n" \
    "spent 2 140\nend\n"

/* Puts the mark before each line. */
static Report *read_report(const char *text)
{
    Report *report = report_new();
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    FOR_EACH_WORD (line, lines) {
        g_autofree char *marked = g_strconcat("[ 1.5] " PLAYER_MARK, line, "\r\r", NULL);
        if (*line)
            report_take_line(report, marked);
        g_assert_false(report_take_line(report, "other text"));
    }
    return report;
}

static Result *describe(const char *text)
{
    g_autoptr(Report) report = read_report(text);
    Result *result = result_new();
    report_describe(report, result);
    return result;
}

static void test_counts(void)
{
    const char *text = HEAD "uses 1\nprocessor 11\n" STEPS "unit cycles\n" COUNTS;
    g_autoptr(Result) result = describe(text);
    g_assert_true(result_is_players(result));
    g_assert_null(result->fault);
    g_assert_cmpstrv(list_words(result->shapes), WORDS("1x32xf32"));
    g_assert_cmpint(result->memory, ==, 4096);
    g_assert_cmpint(result->processor_word, ==, 17);
    g_assert_cmpint(result->start_up, ==, 100);
    g_assert_cmpint(result->vector, ==, STATED_YES);
    g_assert_cmpint(result->accelerator, ==, UNSTATED);
    const Measurement *call = result->measurements->pdata[0];
    g_assert_cmpstr(call->name, ==, "main");
    g_assert_cmpstr(call->unit, ==, UNIT_CYCLES);
    g_assert_cmpfloat(call->mean, ==, 125);
    g_assert_cmpfloat(g_array_index(call->samples, double, 1), ==, 150);

    g_assert_cmpuint(result->dispatches->len, ==, 2);
    const Measurement *hottest = result->dispatches->pdata[0];
    g_assert_cmpstr(hottest->file, ==, "layer.mlir");
    g_assert_cmpint(hottest->line, ==, 12);
    g_assert_cmpint(hottest->calls, ==, 4);
    g_assert_cmpfloat(hottest->total, ==, 80);
    g_assert_cmpfloat(hottest->mean, ==, 20);
    g_assert_cmpint(hottest->vector, ==, STATED_YES);

    g_autoptr(Report) report = read_report(text);
    g_assert_cmpuint(report_start_up(report), ==, 100);
    g_assert_cmpuint(report_longest_task(report), ==, 80);
}

static void test_ticks_become_nanoseconds(void)
{
    g_autoptr(Report) report = read_report(HEAD STEPS "unit ticks\n" COUNTS);
    g_autoptr(Result) result = result_new();
    report_describe_own_pass(report, result);
    g_assert_cmpstr(result->profile, ==, PROFILE_OWN_PASS);
    g_assert_null(result->runtime);
    g_assert_cmpuint(result->measurements->len, ==, 0);

    report_describe(report, result);
    const Measurement *call = result->measurements->pdata[0];
    const Measurement *hottest = result->dispatches->pdata[0];
    g_assert_cmpstr(call->unit, ==, UNIT_NS);
    g_assert_cmpfloat(call->mean, ==, 500);
    g_assert_cmpfloat(hottest->total, ==, 320);
    g_assert_cmpint(hottest->vector, ==, UNSTATED);
    g_assert_cmpint(result->start_up, ==, 400);
}

static void test_what_measures_nothing(void)
{
    const char *const reports[] = {
        HEAD "unit none\nsample 1 0 500\nend\n",
        RISCV "sample 1 64 0\n",
        RISCV "sample 1 64 0\nend\nbegin 1\n",
        RISCV "sample 1 64 0\nsample 1 6[ 2.5] eth0\nend\n",
        RISCV "sample 0 64 0\nend\n",
        RISCV "sample 1 64 0\nstack 0 0\nend\n",
        RISCV "sample 1 ffffffffffffffff 0\nsample 1 2 0\nend\n",
        RISCV "sample 1 10000000000000064 0\nend\n",
        HEAD STEPS "unit cycles\nsample 1 64 0\nspent 0 1\nspent 1 1\nend\n",
        HEAD STEPS "unit cycles\nsample 1 64 0\nspent 0 1\nspent 1 1\nspent 2 64\nend\n",
        "begin 2\nfunction main\nunit cycles\nsample 1 64 0\nend\n",
        NULL,
    };
    FOR_EACH_WORD (text, reports) {
        g_autoptr(Result) result = describe(text);
        g_assert_cmpuint(result->measurements->len, ==, 0);
        g_assert_null(result->dispatches);
    }
}

static const struct {
    const char *report;
    const char *fault;
} faults[] = {
    {RISCV "trap 2 b 1a2c b" PLACE, "illegal instruction 0x0000000b (an accelerator's)" IN_PLACE},
    {RISCV "signal 4 0 1a2c cd027057" PLACE,
     "illegal instruction 0xcd027057 (a vector unit's)" IN_PLACE},
    {HEAD "signal 4 0 1a2c 90900b0f" PLACE,
     "illegal instruction at the bytes 0f 0b 90 90" IN_PLACE},
    {RISCV "trap 5 10 1a2c ffff6108" PLACE,
     "load access fault at address 0x10" IN_PLACE ", instruction 0x6108"},
    {RISCV "signal b 8" NOWHERE " 1 2 0 fill\n",
     "segmentation fault (SIGSEGV) at address 0x8 in fill"},
    {RISCV "trap 8000000000000003 0\n", "interrupt 3"},
    {RISCV "failed ffffffff 0" NOWHERE " 1 2 0 d\n",
     "failure with status -1 in d, workgroup 1,2,0"},
    {RISCV "stuck 99 0 1a2c a001" PLACE, "a hang" IN_PLACE ", instruction 0xa001"},
    {RISCV "vectors 80 100\n", "the code needs vectors of 256 bits, but the processor's have 128; "
                               "compile it for that length"},
    {RISCV "busy 9 0 1a2c a001" PLACE, "the run ended while busy" IN_PLACE ", instruction 0xa001"},
    {RISCV "entered 0 0" NOWHERE PLACE, "the run ended in dispatch_3, line 12 of layer.mlir"},
    {RISCV "busy 9 0 1a2c a001" PLACE "left 0 0\n", NULL},
    {RISCV "entered 0 0" NOWHERE PLACE "sample 1 64 0\n", NULL},
    {RISCV "trap 2 0\n" RISCV, NULL},
};

static void test_faults(void)
{
    for (size_t i = 0; i < G_N_ELEMENTS(faults); i++) {
        g_autoptr(Result) result = describe(faults[i].report);
        g_assert_cmpstr(result->fault, ==, faults[i].fault);
        if (!result->fault)
            g_assert_null(result->last_dispatch);
        else if (strstr(result->fault, "dispatch_3"))
            g_assert_cmpstr(result->last_dispatch, ==, "dispatch_3");
    }
    g_autoptr(Report) report = read_report(RISCV "busy 9 0 1a2c a001" PLACE);
    g_autofree char *busy = report_busy(report);
    g_assert_cmpstr(busy, ==, "dispatch_3");
}

/* A report with two outputs, whose values are appended to `values`. */
static GString *random_report(GRand *random, GByteArray *values, bool prints_data)
{
    guint sizes[] = {(guint)g_rand_int_range(random, 0, 600), 4 * (g_rand_int(random) % 100)};
    GString *text = g_string_new(HEAD);
    g_string_append_printf(text, "output 0 %uxi8\noutput 1 %uxf32\n" STEPS "unit cycles\n",
                           sizes[0], sizes[1] / 4);
    for (guint number = 0; number < G_N_ELEMENTS(sizes); number++) {
        uint8_t bytes[600];
        for (guint i = 0; i < sizes[number]; i++) {
            bytes[i] = (uint8_t)g_rand_int(random);
            if (prints_data && i % BYTES_IN_A_LINE == 0)
                g_string_append_printf(text, "\ndata %x ", number);
            if (prints_data)
                g_string_append_printf(text, "%02x", bytes[i]);
        }
        g_string_append_printf(text, "\nhash %x %" PRIx64 "\n", number,
                               image_hash(bytes, sizes[number]));
        g_byte_array_append(values, bytes, sizes[number]);
    }
    return g_string_append(text, COUNTS);
}

/* Asserts that any outputs are the first of these values. */
static bool has_outputs(const Report *report, const GByteArray *values)
{
    g_autoptr(GPtrArray) outputs = report_outputs(report);
    size_t offset = 0;
    FOR_EACH (const Tensor, tensor, outputs) {
        size_t size = 0;
        const void *bytes = g_bytes_get_data(tensor->bytes, &size);
        g_assert_cmpuint((uintptr_t)bytes % element_size(tensor->type.element), ==, 0);
        g_assert_cmpuint(offset + size, <=, values->len);
        g_assert_true(!size || memcmp(bytes, values->data + offset, size) == 0);
        offset += size;
    }
    return outputs && outputs->len == 2 && offset == values->len;
}

static void test_saved_outputs(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < ROUNDS / 10; round++) {
        g_autoptr(GByteArray) values = g_byte_array_new();
        g_autoptr(GString) text = random_report(random, values, false);
        g_autoptr(Report) report = read_report(text->str);
        if (!values->len)
            continue;
        g_autoptr(GBytes) cut = g_bytes_new(values->data, values->len - 1);
        report_take_saved(report, cut);
        g_assert_false(has_outputs(report, values));

        values->data[values->len - 1] ^= 1;
        g_autoptr(GBytes) wrong = g_bytes_new(values->data, values->len);
        values->data[values->len - 1] ^= 1;
        report_take_saved(report, wrong);
        g_assert_false(has_outputs(report, values));

        g_autoptr(GBytes) file = g_bytes_new(values->data, values->len);
        report_take_saved(report, file);
        g_assert_true(has_outputs(report, values));
    }
}

/* Whatever a report says can be stored, and read again. */
static void check_is_well_formed(const Result *result)
{
    g_autoptr(Json) stored = result_to_json(result);
    g_autoptr(Result) again = result_from_json(stored);
    g_autoptr(Json) stored_again = result_to_json(again);
    g_assert_true(json_equal(stored, stored_again));
}

static void test_outputs_are_never_wrong(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    int lost = 0;
    for (int round = 0; round < ROUNDS; round++) {
        g_autoptr(GByteArray) values = g_byte_array_new();
        g_autoptr(GString) text = random_report(random, values, true);
        g_autoptr(Report) whole = read_report(text->str);
        g_assert_true(has_outputs(whole, values));

        gssize at = g_rand_int_range(random, 0, (int)text->len);
        if (round % 2)
            text->str[at] = (char)g_rand_int(random);
        else
            g_string_erase(text, at, MIN((gssize)text->len - at, 1 + round % 40));
        g_autoptr(Report) damaged = read_report(text->str);
        lost += !has_outputs(damaged, values);
        g_autoptr(Result) result = describe(text->str);
        check_is_well_formed(result);
    }
    g_assert_cmpint(lost, >, ROUNDS / 2);
}

/* A kernel's message lands in the middle of a line, or a line is lost. */
static void test_counts_are_never_wrong(void)
{
    const char *whole = HEAD STEPS "unit cycles\n" COUNTS;
    int lost = 0;
    for (gssize at = 0; whole[at]; at++) {
        g_autoptr(GString) cut_into = g_string_new(whole);
        g_autoptr(GString) shorter = g_string_new(whole);
        g_string_insert(cut_into, at, "[    2.500000] eth0: link up\n");
        if (!at || whole[at - 1] == '\n')
            g_string_erase(shorter, at, (gssize)strcspn(whole + at, "\n"));
        FOR_EACH_WORD (text, WORDS(cut_into->str, shorter->str)) {
            g_autoptr(Result) result = describe(text);
            const Measurement *call = array_item(result->measurements, 0);
            const Measurement *hottest = array_item(result->dispatches, 0);
            g_assert_true(!call || (call->mean == 125 && hottest && hottest->total == 80));
            lost += !call;
        }
    }
    g_assert_cmpint(lost, >, 200);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/report/counts", test_counts);
    g_test_add_func("/report/ticks", test_ticks_become_nanoseconds);
    g_test_add_func("/report/nothing", test_what_measures_nothing);
    g_test_add_func("/report/faults", test_faults);
    g_test_add_func("/report/saved", test_saved_outputs);
    g_test_add_func("/report/damaged/outputs", test_outputs_are_never_wrong);
    g_test_add_func("/report/damaged/counts", test_counts_are_never_wrong);
    return g_test_run();
}
