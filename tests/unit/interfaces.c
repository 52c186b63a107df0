/* The readers of models give the right Interface, and survive any damage. Only IREE can make a
 * module, so one is tested if the command line names it. */
#include "core/base/files.h"
#include "targets/model/dims.h"
#include "targets/model/mlir.h"
#include "targets/model/onnx.h"
#include "targets/model/vmfb.h"

#define ROUNDS 5000

typedef Interface *(*ReadFunc)(const char *path, const char *bytes, size_t size, GError **error);

/* The copy has nothing after its end, so a sanitizer sees any read beyond that. */
static Interface *read_copy(ReadFunc reader, const GString *bytes, GError **error)
{
    g_autofree char *copy = g_memdup2(bytes->str, MAX(bytes->len, 1));
    return reader("m", copy, bytes->len, error);
}

static Interface *read_mlir(const char *text)
{
    return mlir_read("m", text, strlen(text), NULL);
}

static void append_ports(GString *text, const GPtrArray *ports)
{
    FOR_EACH (const Port, port, ports) {
        bool is_known = port->type.element != ELEMENT_UNKNOWN && !port->is_unranked;
        g_autofree char *type = is_known ? tensor_type_text(&port->type) : g_strdup(port->declared);
        g_string_append_printf(text, "%s%s=%s%s", port_index ? " " : "", port->name,
                               port->is_scalar ? "scalar " : "", type);
    }
}

static char *functions_text(const Interface *interface)
{
    GString *text = g_string_new(NULL);
    FOR_EACH (const Function, function, interface->functions) {
        g_string_append_printf(text, "%s(", function->name);
        append_ports(text, function->inputs);
        g_string_append(text, ")(");
        append_ports(text, function->outputs);
        g_string_append(text, ")");
    }
    return g_string_free(text, FALSE);
}

static void expect_functions(const Interface *interface, const char *expected)
{
    g_autofree char *text = functions_text(interface);
    g_assert_cmpstr(text, ==, expected);
}

static void expect_traits(const Interface *interface, const char *expected)
{
    bool has_float = interface->narrowest != ELEMENT_UNKNOWN;
    g_autofree char *text = g_strdup_printf(
        "opset %d, %" G_GINT64_FORMAT " bytes, %s%s%s%s%s%s", interface->opset,
        interface->weights_size, has_float ? element_name(interface->narrowest) : "no float",
        interface->has_f64 ? ", has f64" : "", interface->uses_f64 ? ", uses f64" : "",
        interface->is_quantized ? ", quantized" : "", interface->is_random ? ", random" : "",
        interface->has_expectations ? ", expects" : "");
    g_assert_cmpstr(text, ==, expected);
}

static void damage(GString *bytes, const GString *sample)
{
    int at = g_test_rand_int_range(0, (int)bytes->len);
    int length = g_test_rand_int_range(0, MIN(30, (int)bytes->len - at) + 1);
    int from = g_test_rand_int_range(0, (int)sample->len);
    switch (g_test_rand_int_range(0, 8)) {
    case 0:
        g_string_truncate(bytes, (size_t)at);
        break;
    case 1:
        g_string_erase(bytes, at, length);
        break;
    case 2:
        g_string_insert_len(bytes, at, sample->str + from, MIN(length, (int)sample->len - from));
        break;
    default:
        bytes->str[at] = (char)g_test_rand_int_range(0, 256);
    }
}

/* Gives whether the reader took it. */
static bool read_damaged(ReadFunc reader, const GString *sample)
{
    g_autoptr(GString) bytes = g_string_new_len(sample->str, (gssize)sample->len);
    for (int count = g_test_rand_int_range(1, 5); count > 0 && bytes->len; count--)
        damage(bytes, sample);
    g_autoptr(GError) error = NULL;
    g_autoptr(Interface) interface = read_copy(reader, bytes, &error);
    if (interface)
        g_free(functions_text(interface));
    bool is_answered = interface ? !error && interface->weights_size >= 0
                                 : error->code == EINVAL && g_str_has_prefix(error->message, "m ");
    g_assert_true(is_answered);
    return interface != NULL;
}

static void survive_damage(ReadFunc reader, const GString *sample)
{
    int taken = 0;
    for (int round = 0; round < ROUNDS; round++)
        taken += read_damaged(reader, sample);
    g_assert_true(taken > 0 && taken < ROUNDS);
}

static void expect_refusal_when_cut(ReadFunc reader, const GString *sample, size_t from, size_t to)
{
    for (size_t size = from; size < to; size++) {
        g_autoptr(GString) start = g_string_new_len(sample->str, (gssize)size);
        g_autoptr(Interface) interface = read_copy(reader, start, NULL);
        g_assert_null(interface);
    }
}

static const char mlir_sample[] =
    "!real = f16\n!row = tensor<2x?x!real>\n"
    "// func.func @old(%a: i8) { f64\n"
    "module attributes {a = \"}\\\"\\\\\"} {\n"
    "flow.executable private @e { builtin.module { func.func @dispatch() { return } } }\n"
    "util.global private @w = #flow.parameter.named<\"s\"::\"w\"> : tensor<3xi4>\n"
    "func.func private @helper(%a: i32)\n"
    "func.func @hidden() attributes {sym_visibility = \"private\"} { return }\n"
    "func.func @\"m\\C3\\A9\"(%arg0: !torch.vtensor<[?, 10],si64> {x = \"),\"} loc(\"a\"), // (\n"
    "  %b: !row, %c: !torch.vtensor<[],f32> {iree.abi.name = \"in\"}, %0: !torch.int,\n"
    "  %wait: !hal.fence) -> i32 attributes {torch.onnx_meta.opset_version = 17 : si64} {\n"
    "  %1 = arith.constant dense<[[1.0, 2.0]]> : tensor<1x2xf32>\n"
    "  %2 = arith.constant dense<0.0> : tensor<1000xf32>\n"
    "  %3 = arith.constant dense<\"0x0102\"> : tensor<2xi8>\n"
    "  %4 = x.y dense_resource<r> : tensor<25xf32>, dense_resource<r> : tensor<25xf32>\n"
    "  x.conv {strides = dense<[1, 2]> : tensor<2xi64>, epsilon = 1.0e-5 : f64}\n"
    "}\n"
    "util.func public @other(%a: !hal.buffer_view, %u: tensor<*xf32>) ->\n"
    "  (tensor<4xcomplex<f32>, #e> {iree.abi.name = \"z\"}, tensor<0xi1>) { }\n"
    "util.func public @other$async() { }\n"
    "}\n"
    "{-# dialect_resources: { builtin: { r: \"0x00\" } } #-}\n";

static void good_mlir(void)
{
    g_autoptr(Interface) interface = read_mlir(mlir_sample);
    expect_functions(interface, "mé(0=?x10xi64 b=2x?xf16 in=f32 3=scalar i64)(0=scalar i32)"
                                "other(a=!hal.buffer_view u=tensor<*xf32>)(z=4xcf64 1=0xi1)");
    expect_traits(interface, "opset 17, 116 bytes, f16");
    g_assert_true(list_has(interface->scopes, "s"));
}

static void expect_mlir_functions(const char *text, const char *expected)
{
    g_autoptr(Interface) interface = read_mlir(text);
    expect_functions(interface, expected);
}

static void other_forms_of_mlir(void)
{
    expect_mlir_functions("hal.executable @e { builtin.module { func.func @dispatch() {} } }", "");
    expect_mlir_functions(
        "\"func.func\"() <{arg_attrs = [{}, {iree.abi.name = \"b\"}],\n"
        "function_type = (f32, tensor<2xi8>) -> tensor<i8>, sym_name = \"f\"}> ({})",
        "f(0=scalar f32 b=2xi8)(0=i8)");
    expect_mlir_functions("\"func.func\"() ({}) {function_type = (i8) -> (), sym_name = \"f\"}",
                          "f(0=scalar i8)()");
    expect_mlir_functions("util.func @f(%a: !hal.buffer_view) attributes {iree.reflection = {\n"
                          "iree.abi.declaration = \"sync func @f(%a: b/c: tensor<4xf32>) -> "
                          "(%output0: i32)\"}} {}",
                          "f(a: b/c=4xf32)(0=scalar i32)");
}

static void expect_mlir_traits(const char *text, const char *expected)
{
    g_autoptr(Interface) interface = read_mlir(text);
    expect_traits(interface, expected);
}

static void traits_of_mlir(void)
{
    expect_mlir_traits("func.func @f(%a: tensor<2xf64>) {}",
                       "opset 0, 0 bytes, f64, has f64, uses f64");
    expect_mlir_traits("x %f16 : f64 to tensor<2x3xbf16>", "opset 0, 0 bytes, bf16, uses f64");
    expect_mlir_traits("torch.operator \"onnx.QLinearConv\"",
                       "opset 0, 0 bytes, no float, quantized");
    expect_mlir_traits("torch.operator \"onnx.MatMulInteger\"", "opset 0, 0 bytes, no float");
    expect_mlir_traits("math.roundeven arith.fptosi", "opset 0, 0 bytes, no float, quantized");
    expect_mlir_traits("arith.fptosi check.expect_eq", "opset 0, 0 bytes, no float, expects");
    expect_mlir_traits("\"onnx.RandomUniformLike\"", "opset 0, 0 bytes, no float, random");
}

static void damaged_mlir(void)
{
    g_autoptr(GString) sample = g_string_new(mlir_sample);
    survive_damage(mlir_read, sample);
    size_t resources = (size_t)(strstr(mlir_sample, "{-#") - mlir_sample);
    size_t body = (size_t)(strstr(mlir_sample, "flow.executable") - mlir_sample);
    expect_refusal_when_cut(mlir_read, sample, body, resources - strlen("}\n"));
    expect_refusal_when_cut(mlir_read, sample, resources + 1, sample->len - strlen("}\n"));
}

/* Looking ahead from each of these to the end of the text would take minutes. */
static void unclosed_mlir_takes_linear_time(void)
{
    FOR_EACH_WORD (piece, WORDS("func.func @f(", "dense_resource<r> : tensor<", "!a = tensor<",
                                "#flow.parameter.named<", "\"func.func\"() (")) {
        g_autoptr(GString) text = g_string_new(NULL);
        for (int i = 0; i < 100000; i++)
            g_string_append(text, piece);
        clock_t start = clock();
        interface_free(read_copy(mlir_read, text, NULL));
        g_assert_true(clock() - start < 5 * CLOCKS_PER_SEC);
    }
}

/* These write ONNX, and each takes the fields that it is given. */
enum { FLOAT = 1, INT64 = 7, STRING = 8, FLOAT16 = 10, DOUBLE = 11, INT4 = 22 };
#define ALL(...) join((GString *[]){__VA_ARGS__, NULL})

static GString *append_varint(GString *bytes, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        g_string_append_c(bytes, (char)(value | 0x80));
    return g_string_append_c(bytes, (char)value);
}

static GString *join(GString **fields)
{
    GString *bytes = g_string_new(NULL);
    for (; *fields; fields++) {
        g_string_append_len(bytes, (*fields)->str, (gssize)(*fields)->len);
        g_string_free(*fields, TRUE);
    }
    return bytes;
}

static GString *number(uint64_t field, int64_t value)
{
    return append_varint(append_varint(g_string_new(NULL), field << 3), (uint64_t)value);
}

static GString *message(uint64_t field, GString *content)
{
    GString *header = append_varint(g_string_new(NULL), field << 3 | 2);
    return ALL(append_varint(header, content->len), content);
}

static GString *text(uint64_t field, const char *content)
{
    return message(field, g_string_new(content));
}

static GString *fixed(int64_t size)
{
    return message(1, number(1, size));
}

static GString *named(const char *name)
{
    return message(1, text(2, name));
}

static GString *value(const char *name, int element, GString *dims)
{
    return ALL(text(1, name), message(2, message(1, ALL(number(1, element), message(2, dims)))));
}

static GString *weights(const char *name, int element, int64_t count)
{
    return ALL(number(1, count), number(2, element), text(8, name));
}

static GString *node(const char *name, GString *attribute)
{
    return message(1, ALL(message(5, attribute), text(4, name)));
}

static GString *model(GString *graph)
{
    return ALL(number(1, 8), message(7, ALL(text(2, "g"), graph)),
               message(8, ALL(text(1, "ai.onnx.ml"), number(2, 3))),
               message(8, ALL(text(1, "ai.onnx"), number(2, 20))));
}

static GString *onnx_sample(void)
{
    GString *branch = ALL(node("Constant", message(5, weights("", INT64, 2))),
                          node("Cast", ALL(text(1, "to"), number(3, DOUBLE))));
    return model(ALL(
        node("If", message(6, branch)), node("DequantizeLinear", text(1, "axis")),
        message(5, weights("w", FLOAT16, 1LL << 32)), message(5, weights("q", INT4, 3)),
        message(11, value("w", FLOAT16, fixed(1LL << 32))),
        message(11, value("x", FLOAT, ALL(named("n"), fixed(-1), named("?"), fixed(0), fixed(3)))),
        message(11, value("in.1", STRING, ALL(named("n"), named("a=b"), named("?")))),
        message(12, value("y", FLOAT, ALL(named("n"), named("m")))),
        message(12, ALL(text(1, "s"), message(2, text(4, ""))))));
}

static Interface *read_onnx(GString *taken, GError **error)
{
    g_autoptr(GString) bytes = taken;
    return read_copy(onnx_read, bytes, error);
}

static void good_onnx(void)
{
    g_autoptr(Interface) interface = read_onnx(onnx_sample(), NULL);
    expect_functions(interface, "g(x=?x?x?x0x3xf32 in.1=string[n,a=b,?])(y=?x?xf32 s=sequence)");
    expect_traits(interface, "opset 20, 8589934610 bytes, f16, uses f64");
    g_assert_true(interface->first_opset == 3);
}

static void expect_onnx_traits(GString *graph, const char *expected)
{
    g_autoptr(Interface) interface = read_onnx(model(graph), NULL);
    expect_traits(interface, expected);
}

static void traits_of_onnx(void)
{
    FOR_EACH_WORD (name, WORDS("QuantizeLinear", "DynamicQuantizeLinear", "QLinearAdd", "QGemm"))
        expect_onnx_traits(node(name, text(1, "a")), "opset 20, 0 bytes, no float, quantized");
    expect_onnx_traits(node("MatMulInteger", text(1, "a")), "opset 20, 0 bytes, no float");
    expect_onnx_traits(node("Bernoulli", text(1, "a")), "opset 20, 0 bytes, no float, random");
    expect_onnx_traits(message(12, value("y", DOUBLE, fixed(1))),
                       "opset 20, 0 bytes, f64, has f64, uses f64");
    expect_onnx_traits(message(13, value("t", FLOAT16, fixed(1))), "opset 20, 0 bytes, f16");
}

static void damaged_onnx(void)
{
    g_autoptr(GString) sample = onnx_sample();
    survive_damage(onnx_read, sample);
    const char *first_opset = memmem(sample->str, sample->len, "ai.onnx.ml", strlen("ai.onnx.ml"));
    expect_refusal_when_cut(onnx_read, sample, 0, (size_t)(first_opset - sample->str));

    GString *graph = g_string_new(NULL);
    for (int depth = 0; depth < 1000; depth++)
        graph = node("If", message(6, graph));
    g_autoptr(GError) error = NULL;
    g_autoptr(Interface) nested = read_onnx(model(graph), &error);
    g_assert_true(!nested && strstr(error->message, "limit of 64"));
}

/* Gives the types of x and y, or the error. */
static char *with_dims(Words settings)
{
    g_autoptr(Interface) interface = read_onnx(onnx_sample(), NULL);
    Function *function = interface->functions->pdata[0];
    g_autoptr(GError) error = NULL;
    if (!dims_apply(function, settings, &error))
        return g_strdup(error->message);
    g_autofree char *x = tensor_type_text(&((Port *)function->inputs->pdata[0])->type);
    g_autofree char *y = tensor_type_text(&((Port *)function->outputs->pdata[0])->type);
    return g_strconcat(x, " ", y, NULL);
}

static void expect_dims(Words settings, const char *part)
{
    g_autofree char *answer = with_dims(settings);
    if (!strstr(answer, part))
        g_error("'%s' lacks '%s'", answer, part);
}

static void dims(void)
{
    expect_dims(WORDS("n=2", "x.1=0", "x.2=7"), "2x0x7x0x3xf32 2x?xf32");
    expect_dims(WORDS("in.1.0=5", "n=5", "x.4=3"), "5x?x?x0x3xf32 5x?xf32");
    expect_dims(WORDS("0.1=4", "a=b=6", "in.1.2=9"), "?x4x?x0x3xf32 ?x?xf32");
    expect_dims(WORDS("m=1"), "unknown dimension");
    expect_dims(WORDS("n=1", "?=1"), "dimensions are: a=b, in.1.2, n, x.1, x.2");
    expect_dims(WORDS("x.4=4"), "x.4 is fixed in the model, at 3");
    expect_dims(WORDS("n=2", "in.1.0=3"), "n is also given as 2");
    FOR_EACH_WORD (setting, WORDS("n", "n=", "n=-1", "n=1.5", "n=2x", "n=99999999999"))
        expect_dims(WORDS(setting), "write NAME=N");
}

static void damaged_module(const void *path)
{
    g_autoptr(GString) sample = file_read(path, 1 << 20, NULL);
    survive_damage(vmfb_read, sample);
    expect_refusal_when_cut(vmfb_read, sample, 0, sample->len / 2);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/mlir/good", good_mlir);
    g_test_add_func("/mlir/other-forms", other_forms_of_mlir);
    g_test_add_func("/mlir/traits", traits_of_mlir);
    g_test_add_func("/mlir/damaged", damaged_mlir);
    g_test_add_func("/mlir/unclosed", unclosed_mlir_takes_linear_time);
    g_test_add_func("/onnx/good", good_onnx);
    g_test_add_func("/onnx/traits", traits_of_onnx);
    g_test_add_func("/onnx/damaged", damaged_onnx);
    g_test_add_func("/dims", dims);
    if (argv[1])
        g_test_add_data_func("/module/damaged", argv[1], damaged_module);
    return g_test_run();
}
