/* Errors are told from what only quotes one. */
#include "targets/compile/diagnostics.h"
#include "targets/compile/onnx_operator.h"

static bool is_believed(const char *line)
{
    g_autoptr(Diagnostics) diagnostics = diagnostics_new(FROM_COMPILER);
    diagnostics_add_line(diagnostics, line);
    return !diagnostics_despite_success(diagnostics, true).symptom;
}

static const char *const errors[] = {
    "error: Failed to initialize IREE compiler plugins",
    "ERROR: failed to parse textual pass pipeline `x`",
    "ERROR:root:no such tensor",
    "FATAL ERROR: Not initialized",
    "LLVM ERROR: out of memory",
    "internal error: InputDialect::type::plugin extension not found",
    "Error opening iree-stream-dump-statistics output file 'x'",
    "[IREE Dynamic Plugin ERROR]: could not load plugin library 'a.so'",
    "iree-lld: error: undefined symbol: f",
    "/usr/bin/ld: fatal error: no input",
    "ValueError: bad shape",
    "<unknown>:0: error: no device",
    "spec.mlir:0:0: error: failed to open transform file",
    "my specs//a.mlir:1:1: error: no such op",
    "/my \"models\": v2/m (1).mlir:8:11: error: Failed to load",
    "loc(\"a.py\":1:2): error: no such op",
    "loc(callsite(\"a\" at \"b\")): error: no such op",
    NULL,
};

static void errors_are_found(void)
{
    FOR_EACH_WORD (line, errors)
        if (is_believed(line))
            g_error("passed: %s", line);
}

static void others_pass(void)
{
    FOR_EACH_WORD (
        line, WORDS("/a/error: b/m.mlir:1:2: warning: odd", "error/m.mlir:1:2: remark: tiled",
                    "iree-lld: warning: error: is a strange name", "warning: error: twice",
                    "error:                                            ; preds = %0", "error:",
                    "^error:", "%error: i32, %Error: f32) {", "func.func @Error(%a: i32) {",
                    "max error: 0.1", "0 errors generated", "WARNING: ConvertTypesPass changed it",
                    "ERROR: ld.so: object 'x.so' from LD_PRELOAD cannot be preloaded: ignored.",
                    "/v/onnx/a.py:12: DeprecationWarning: error: is deprecated"))
        if (!is_believed(line))
            g_error("failed: %s", line);
}

static const char *pick(Words words)
{
    return words[g_test_rand_int_range(0, (int)g_strv_length((char **)words))];
}

static void quoted_errors_pass(void)
{
    for (int round = 0; round < 3000; round++) {
        const char *quoting = pick(WORDS("// ", "//", "  %0 = a.b %x : i32 // ", "#loc = loc(\"",
                                         "  a.b {note = \"", "/m.mlir:1:1: warning: "));
        g_autofree char *line = g_strconcat(quoting, pick(errors), pick(WORDS("", "\")")), NULL);
        if (!is_believed(line))
            g_error("failed: %s", line);
    }
}

static void any_line_can_be_read(void)
{
    for (int round = 0; round < 20000; round++) {
        g_autoptr(GString) line = g_string_new(NULL);
        for (int count = g_test_rand_int_range(0, 8); count--;)
            g_string_append(line, pick(WORDS(":", ": ", "1", "loc(", ")", "[", "]", "\"", "/", " ",
                                             "fatal ", "warning", "`", "\xff")));
        g_assert_true(is_believed(line->str));
    }
}

static char *random_text(Words pieces, int most)
{
    GString *text = g_string_new(NULL);
    for (int count = g_test_rand_int_range(0, most); count--;)
        g_string_append(text, pick(pieces));
    return g_string_free(text, FALSE);
}

/* The MLIR stands for the ONNX file too, which makes that a damaged one. */
static void any_location_can_be_looked_up(void)
{
    g_autofree char *path = NULL;
    close(g_file_open_tmp(NULL, &path, NULL));
    ImportedModel model = {.mlir = path, .named = "m", .onnx = path};
    int found_count = 0;
    for (int round = 0; round < 3000; round++) {
        g_autofree char *mlir = random_text(
            WORDS("torch.operator \"onnx.Pad\" torch.onnx ", "torch.operator", "\"onnx.", "\n",
                  "\n#loc1 = ", "loc(\"a\")", "loc(#loc1)", "\"a\":1:1", "#", "?", "\xff"),
            12);
        unlink(path);
        g_assert_true(file_create(path, mlir, strlen(mlir), 0600, NULL));
        g_autofree char *line =
            random_text(WORDS("m:1:1: ", "m:2:0: ", "m:1:99999999999999999999: ", "a:1:1: ",
                              "loc(\"a\"): ", "loc(", "\"", ")"),
                        4);
        g_autoptr(List) lines = list_of(WORDS(line));
        g_autoptr(OnnxOperator) found = onnx_operator_find(&model, lines);
        if (!found)
            continue;
        found_count++;
        g_assert_nonnull(strstr(mlir, "torch.operator"));
        g_assert_true(g_utf8_validate(found->type, -1, NULL));
    }
    g_assert_cmpint(found_count, >, 30);
    unlink(path);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/diagnostics/errors", errors_are_found);
    g_test_add_func("/diagnostics/others", others_pass);
    g_test_add_func("/diagnostics/quoted", quoted_errors_pass);
    g_test_add_func("/diagnostics/any", any_line_can_be_read);
    g_test_add_func("/diagnostics/locations", any_location_can_be_looked_up);
    return g_test_run();
}
