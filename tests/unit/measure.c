#include "recipes/run/output/benchmark.h"
#include "recipes/run/output/totals.h"
#include "targets/model/isa.h"

#include <elf.h>

static int below(size_t count)
{
    return g_test_rand_int_range(0, (int)count);
}

static GString *shuffle_of(Words pieces)
{
    GString *text = g_string_new(NULL);
    for (int count = below(12); count--;)
        g_string_append(text, pieces[below(g_strv_length((char **)pieces))]);
    return text;
}

static void names_of_vectors(void)
{
    g_assert_cmpint(isa_vector_bits("rv64imafdc_zicsr_svinval_sv39"), ==, 0);
    g_assert_cmpint(isa_vector_bits("rv64imafdcv_zicsr"), ==, 128);
    g_assert_cmpint(isa_vector_bits("rv64i2p1_v1p0_zvl128b1p0_zvl256b1p0_zvl32b1p0"), ==, 256);
    g_assert_cmpint(isa_vector_bits("+m,+zve32x,-v"), ==, 32);
    Isa isa = isa_of_flags(WORDS("--iree-llvmcpu-target-triple=riscv64-unknown-elf",
                                 "--iree-llvmcpu-target-cpu-features=+v,+zvl512b",
                                 "-iree-llvmcpu-target-cpu-features=+v"));
    g_assert_cmpstr(isa.arch, ==, "riscv64");
    g_assert_cmpint(isa.vector_bits, ==, 128);
}

static void damaged_executables_are_read_safely(void)
{
    struct Image {
        Elf64_Ehdr header;
        Elf64_Shdr section;
        char text[24];
    } whole = {
        .header = {.e_ident = ELFMAG "\2\1\1",
                   .e_machine = EM_RISCV,
                   .e_shoff = sizeof whole.header,
                   .e_shnum = 1},
        .section = {.sh_type = SHT_RISCV_ATTRIBUTES,
                    .sh_offset = offsetof(struct Image, text),
                    .sh_size = 24},
        .text = "riscv rv64i_zvl512b",
    };
    g_assert_cmpint(isa_of_bytes((char *)&whole, sizeof whole).vector_bits, ==, 512);
    for (int round = 0; round < 20000; round++) {
        size_t size = 1 + (size_t)below(sizeof whole);
        g_autofree char *bytes = g_memdup2(&whole, size);
        for (int count = below(4); count--;)
            bytes[below(size)] = (char)below(256);
        g_assert_cmpint(isa_of_bytes(bytes, size).vector_bits, <=, 65536);
    }
}

static void any_lines_give_valid_json(void)
{
    g_autoptr(Totals) totals = totals_new();
    for (int round = 0; round < 20000; round++) {
        g_autoptr(GString) line = shuffle_of(WORDS(
            "[stats]", "Run complete:", "CSV_HEADER,", "CSV_ROW,", ",", " ", "=", "a", "_ms",
            ": count=", " avg=", " target=", " run_avg=", "1.5", "-1", "1.e999", "nan", "\xff"));
        totals_take_line(totals, line->str);
    }
    g_autoptr(Measurements) timings = measurements_new();
    timings_move_to(totals->times, timings);
    timings_move_to(totals->dispatches, timings);
    g_autoptr(Json) all = json_pack("[OOOo]", totals->stats, totals->pairs, totals->reported,
                                    measurements_to_json(timings));
    g_autofree char *text = json_dumps(all, 0);
    g_assert_nonnull(text);
    g_assert_cmpuint(json_object_size(totals->pairs), >, 0);
}

static Json *any_value(void)
{
    static const char *const values[] = {"null", "true", "0",  "-1",   "1e300",
                                         "\"\"", "[]",   "{}", "\"s\""};
    return json_loads(values[g_test_rand_int_range(0, G_N_ELEMENTS(values))], JSON_DECODE_ANY,
                      NULL);
}

static void a_damaged_report_gives_true_samples_or_an_error(void)
{
    static const char *const keys[] = {"name",      "run_type",       "real_time",
                                       "time_unit", "error_occurred", "error_message"};
    for (int round = 0; round < 5000; round++) {
        Json *row = json_pack("{ss ss sf ss}", "name", "BM_f/real_time", "run_type", "iteration",
                              "real_time", 2.0, "time_unit", "us");
        g_autoptr(Json) report = json_pack("{s[o]}", "benchmarks", row);
        for (int count = round ? g_test_rand_int_range(1, 4) : 0; count--;)
            json_object_set_new(row, keys[g_test_rand_int_range(0, G_N_ELEMENTS(keys))],
                                any_value());
        g_autoptr(GString) text = g_string_new("a warning\n");
        json_append(text, report, 0);
        if (round % 5 == 4)
            g_string_truncate(text, (size_t)g_test_rand_int_range(0, (int)text->len));
        g_autoptr(GError) error = NULL;
        g_autoptr(Measurements) found = benchmark_read_report(text->str, &error);
        const Measurement *first = array_item(found, 0);
        g_assert_true((found == NULL) == (error != NULL));
        g_assert_true(!first || first->mean > 0);
        g_assert_true(round || (first && first->mean == 2000));
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/isa/names", names_of_vectors);
    g_test_add_func("/isa/damaged", damaged_executables_are_read_safely);
    g_test_add_func("/totals/any", any_lines_give_valid_json);
    g_test_add_func("/benchmark/damaged", a_damaged_report_gives_true_samples_or_an_error);
    return g_test_run();
}
