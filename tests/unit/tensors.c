/* Tensors keep their values through types, text and files, and no damaged file is a crash. */
#include "core/base/files.h"
#include "targets/tensor/element.h"
#include "targets/tensor/files.h"
#include "targets/tensor/formats.h"
#include "targets/tensor/made_up.h"
#include "targets/tensor/protobuf.h"

#include <math.h>

static Tensor *parse(const char *text)
{
    g_autoptr(GError) error = NULL;
    Tensor *tensor = tensor_from_text(text, &error);
    g_assert_no_error(error);
    return tensor;
}

static char *print(const Tensor *tensor, int64_t most)
{
    GString *text = g_string_new(NULL);
    tensor_append_text(text, tensor, most);
    return g_string_free(text, FALSE);
}

static Number value_at(const Tensor *tensor, int64_t index)
{
    return element_load(tensor->type.element, g_bytes_get_data(tensor->bytes, NULL), (size_t)index);
}

static Tensor *random_tensor(void)
{
    TensorType type = {.element = g_test_rand_int_range(ELEMENT_BOOL, ELEMENTS),
                       .rank = g_test_rand_int_range(0, 4)};
    for (int axis = 0; axis < type.rank; axis++)
        type.dims[axis] = g_test_rand_int_range(0, 5);
    return tensor_make_up(&type, (guint)g_test_rand_int(), NULL);
}

static void assert_same(const Tensor *a, const Tensor *b)
{
    g_autofree char *a_type = tensor_type_text(&a->type);
    g_autofree char *b_type = tensor_type_text(&b->type);
    g_assert_cmpstr(a_type, ==, b_type);
    g_assert_true(g_bytes_equal(a->bytes, b->bytes));
}

static void check_code(Element element, uint16_t code)
{
    Number value = element_load(element, &code, 0);
    uint16_t again = 0;
    element_store(element, &again, 0, value);
    g_assert_true(again == code || (isnan(value) && isnan(element_load(element, &again, 0))));

    uint16_t next_code = code + 1;
    Number next = element_load(element, &next_code, 0);
    if (!isfinite(next) || !(fabsl(next) > fabsl(value)))
        return;
    element_store(element, &again, 0, (value + next) / 2);
    g_assert_true(element_load(element, &again, 0) == (code % 2 ? next : value));
}

static void small_floats_round_to_even(void)
{
    const double largest[] = {448, 240, 57344, 57344, 0x1.fep127, 65504};
    for (Element element = ELEMENT_F8E4M3FN; element <= ELEMENT_F16; element++) {
        Number most = 0;
        for (uint32_t code = 0; code < 1U << (8 * element_size(element)); code++) {
            check_code(element, (uint16_t)code);
            Number value = element_load(element, &code, 0);
            most = isfinite(value) ? MAX(most, value) : most;
        }
        g_assert_cmpfloat(most, ==, largest[element - ELEMENT_F8E4M3FN]);
    }
}

typedef struct {
    const char *text;
    const char *result; /* as printed, or a part of the error */
} TextCase;

static const TextCase texts[] = {
    {"2x2xf32=1,2,3,4", "2x2xf32=[1 2][3 4]"},
    {" \"2x1x2xf16=[[1 2]], [[3, .5]]\"\n", "2x1x2xf16=[[1 2]][[3 0.5]]"},
    {"3xbf16=1.5", "3xbf16=1.5 1.5 1.5"},
    {"2xf64", "2xf64=0 0"},
    {"2xsi32=", "2xi32=0 0"},
    {"0x4xf32=1", "0x4xf32="},
    {"f32=-2e3", "f32=-2000"},
    {"4xf32=nan -inf Infinity +0x1p-1", "4xf32=NAN -INF INF 0.5"},
    {"4xi8=200 -3 0x10 010", "4xi8=-56 -3 16 8"},
    {"2xi64=9007199254740993 2.0", "2xi64=9007199254740993 2"},
    {"ui64=18446744073709551615", "ui64=18446744073709551615"},
    {"5xi1=1,0,True,false,01", "5xi1=1 0 1 0 1"},
    {"cf64", "cf64=0+0i"},
    {"2x2xf32=1,2,3", "2x2xf32: it takes 4 values (or one for all), not 3"},
    {"f32=1,2", "it takes 1 value, not 2"},
    {"2xf32=[]", "not 0"},
    {"i32=1.5", "i32 cannot hold 1.5"},
    {"i8=256", "i8 cannot hold 256"},
    {"ui8=-1", "ui8 cannot hold -1"},
    {"i1=2", "i1 cannot hold 2"},
    {"i64=-9223372036854775809", "i64 cannot hold"},
    {"2xf32=1;2", "'1;2' is not a number"},
    {"cf64=1", "complex values cannot be text"},
    {"2xi4=1", "does not begin with a shape and a type"},
    {"?x2xf32=1", "does not begin with a shape and a type"},
    {"99999999999x99999999999xf32", "more values than any memory holds"},
    {"2xf32=@/dev/null", "it is not a regular file"},
    {NULL},
};

static void text_is_read_as_iree_reads_it(void)
{
    FOR_EACH_ROW (TextCase, row, texts, text) {
        g_autoptr(GError) error = NULL;
        g_autoptr(Tensor) tensor = tensor_from_text(row->text, &error);
        g_autofree char *result = tensor ? print(tensor, 100) : g_strdup(error->message);
        if (tensor || !strstr(result, row->result))
            g_assert_cmpstr(result, ==, row->result);
    }
    g_autoptr(Tensor) tensor = parse("2x2xi8=1,2,3,4");
    g_autofree char *start = print(tensor, 3);
    g_assert_cmpstr(start, ==, "2x2xi8=[1 2][3...");
}

static void assert_converts(const char *text, Element element, const char *result)
{
    g_autoptr(Tensor) tensor = parse(text);
    g_autoptr(GError) error = NULL;
    g_autoptr(Tensor) converted = tensor_convert(tensor, element, &error);
    g_autofree char *shown = converted ? print(converted, 100) : g_strdup(error->message);
    g_assert_cmpstr(shown, ==, result);
}

static void conversion_changes_no_value(void)
{
    assert_converts("2xui8=200,1", ELEMENT_I8, "2xi8=-56 1");
    assert_converts("ui16=0x3fc0", ELEMENT_BF16, "bf16=1.5");
    assert_converts("3xf64=0.5,nan,inf", ELEMENT_F16, "3xf16=0.5 NAN INF");
    assert_converts("i64=3", ELEMENT_COMPLEX64, "cf64=3+0i");
    assert_converts("1x2xf64=1,0.1", ELEMENT_F32, "f32 cannot hold the f64 value 0.1 at [0, 1]");
    assert_converts("i64=9007199254740993", ELEMENT_F64,
                    "f64 cannot hold the i64 value 9007199254740993");
    assert_converts("i32=200", ELEMENT_I8, "i8 cannot hold the i32 value 200");
    assert_converts("f32=nan", ELEMENT_I32, "i32 cannot hold the f32 value nan");
    assert_converts("f32=inf", ELEMENT_F8E4M3FN, "f8E4M3FN cannot hold the f32 value inf");
    assert_converts("i8=2", ELEMENT_BOOL, "i1 cannot hold the i8 value 2");
}

static GBytes *as_npy(const Tensor *tensor)
{
    g_autofree char *directory = g_dir_make_tmp(NULL, NULL);
    g_autofree char *path = path_join(directory, "tensor.npy");
    g_assert_true(tensor_write_npy(tensor, path, NULL));
    GBytes *npy = g_string_free_to_bytes(file_read(path, 1 << 20, NULL));
    file_remove_tree(directory, NULL);
    return npy;
}

static void append_varint(GString *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        g_string_append_c(out, (char)(value | 0x80));
    g_string_append_c(out, (char)value);
}

static void append_number(GString *out, uint64_t number, uint64_t value)
{
    append_varint(out, number << 3);
    append_varint(out, value);
}

static void append_bytes(GString *out, uint64_t number, const char *data, size_t size)
{
    append_varint(out, number << 3 | PROTO_BYTES);
    append_varint(out, size);
    g_string_append_len(out, size ? data : "", (gssize)size);
}

/* Those of i16 are in their typed field, each alone, which no writer in Python does. */
static GBytes *as_pb(const Tensor *tensor)
{
    GString *out = g_string_new(NULL);
    for (int axis = 0; axis < tensor->type.rank; axis++)
        append_number(out, 1, (uint64_t)tensor->type.dims[axis]);
    int data_type = 1;
    while (element_from_onnx(data_type) != tensor->type.element)
        data_type++;
    append_number(out, 2, (uint64_t)data_type);
    if (tensor->type.element != ELEMENT_I16) {
        append_bytes(out, 9, g_bytes_get_data(tensor->bytes, NULL),
                     g_bytes_get_size(tensor->bytes));
        return g_string_free_to_bytes(out);
    }
    for (int64_t i = 0; i < tensor_type_count(&tensor->type); i++)
        append_number(out, 5, (uint64_t)(int64_t)value_at(tensor, i));
    return g_string_free_to_bytes(out);
}

typedef bool Reader(GBytes *file, bool wants_values, GPtrArray *tensors, GError **error);

/* Whatever the bytes are, they give an error or whole tensors. */
static Tensor *read_any(Reader *reader, const void *data, size_t size)
{
    g_autoptr(GBytes) file = g_bytes_new(data, size);
    g_autoptr(GPtrArray) tensors = tensors_new();
    g_autoptr(GError) error = NULL;
    bool ok = reader(file, true, tensors, &error);
    g_assert_true(ok == !error);
    FOR_EACH (Tensor, tensor, tensors)
        g_assert_cmpint(g_bytes_get_size(tensor->bytes), ==,
                        tensor_type_count(&tensor->type) * element_size(tensor->type.element));
    return ok && tensors->len ? g_ptr_array_steal_index(tensors, 0) : NULL;
}

static void check_file(Reader *reader, GBytes *file, const Tensor *tensor)
{
    size_t size = 0;
    const char *data = g_bytes_get_data(file, &size);
    g_autoptr(Tensor) read = read_any(reader, data, size);
    g_autoptr(Tensor) converted = tensor_convert(read, tensor->type.element, NULL);
    assert_same(converted, tensor);
    for (size_t cut = 1; cut < size && g_bytes_get_size(tensor->bytes); cut++)
        g_assert_null(read_any(reader, data, cut));

    const char likely[] = "\0\1\x7f\x80\xff"
                          "09(),'>T";
    for (int round = 0; round < 200; round++) {
        g_autofree char *mutated = g_memdup2(data, size);
        for (int changes = g_test_rand_int_range(1, 4); changes--;) {
            int at = g_test_rand_int_range(0, (int)MIN(size, 80));
            int choice = g_test_rand_int_range(0, 2 * sizeof likely);
            mutated[at] = (char)(choice < (int)sizeof likely ? likely[choice] : g_test_rand_int());
        }
        tensor_free(read_any(reader, mutated, size));
    }
}

static void files_round_trip_and_survive_damage(void)
{
    for (int round = 0; round < 300; round++) {
        g_autoptr(Tensor) tensor = random_tensor();
        g_autoptr(GBytes) npy = as_npy(tensor);
        check_file(npy_read, npy, tensor);
        g_autoptr(GBytes) pb = as_pb(tensor);
        check_file(onnx_tensor_read, pb, tensor);
    }
}

static void fields_may_be_over_4_gb(void)
{
    g_autoptr(GString) start = g_string_new(NULL);
    append_varint(start, 7 << 3 | PROTO_BYTES);
    append_varint(start, 5000000000);
    ProtoBytes message = {.data = (const uint8_t *)start->str, .size = start->len + 5000000000};
    ProtoBytes cut = {.data = message.data, .size = message.size - 1};
    ProtoField field;
    g_assert_true(proto_next(&message, &field) && proto_is_bytes(&field, 7));
    g_assert_cmpuint(field.bytes.size, ==, 5000000000);
    g_assert_true(!proto_next(&message, &field) && !message.is_damaged);
    g_assert_true(!proto_next(&cut, &field) && cut.is_damaged);
}

typedef struct {
    Number least, most;
    int64_t zeros;
} Range;

static Range make_up_range(Element element, int64_t count, guint seed)
{
    TensorType type = {.element = element, .rank = 1, .dims = {count}};
    g_autoptr(Tensor) tensor = tensor_make_up(&type, seed, NULL);
    Range range = {.least = INFINITY, .most = -INFINITY};
    for (int64_t i = 0; i < count; i++) {
        Number value = value_at(tensor, i);
        g_assert_true(isfinite(value));
        range.least = MIN(range.least, value);
        range.most = MAX(range.most, value);
        range.zeros += value == 0;
    }
    return range;
}

static void check_made_up_floats(Element element, guint seed)
{
    Range lone = make_up_range(element, 1, seed);
    g_assert_true(lone.least > 0 && lone.least < 1);
    int64_t count = 2 + seed;
    Range range = make_up_range(element, count, seed);
    g_assert_true(range.least < 0 && range.least >= -2 && range.most > 0 && range.most < 2);
    g_assert_true(count < 4 || range.zeros > 0);
}

static void made_up_values_vary(void)
{
    for (guint seed = 0; seed < 40; seed++) {
        for (Element element = ELEMENT_F8E4M3FN; element <= ELEMENT_F64; element++)
            check_made_up_floats(element, seed);
        Range i8 = make_up_range(ELEMENT_I8, 4 + seed, seed);
        Range u16 = make_up_range(ELEMENT_U16, 4 + seed, seed);
        Range bools = make_up_range(ELEMENT_BOOL, 2 + seed, seed);
        Range i64 = make_up_range(ELEMENT_I64, 1 + seed, seed);
        g_assert_true(i8.least == -128 && i8.most == 127 && u16.least == 0 && u16.most == 65535);
        g_assert_true(bools.least == 0 && bools.most == 1 && i64.least == 1 && i64.most == 1);
        g_assert_cmpint(make_up_range(ELEMENT_I8, 1, seed).zeros, ==, 0);
    }
}

static void made_up_values_follow_the_seed_up_to_a_limit(void)
{
    TensorType type = {.element = ELEMENT_F32, .rank = 2, .dims = {4, 4}};
    g_autoptr(Tensor) first = tensor_make_up(&type, 1, NULL);
    g_autoptr(Tensor) again = tensor_make_up(&type, 1, NULL);
    g_autoptr(Tensor) other = tensor_make_up(&type, 2, NULL);
    assert_same(first, again);
    g_assert_false(g_bytes_equal(first->bytes, other->bytes));

    type.dims[0] = 1 << 29;
    g_autoptr(GError) error = NULL;
    g_assert_null(tensor_make_up(&type, 1, &error));
    g_assert_error(error, FAILURE, E2BIG);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/tensors/small-floats", small_floats_round_to_even);
    g_test_add_func("/tensors/text", text_is_read_as_iree_reads_it);
    g_test_add_func("/tensors/conversion", conversion_changes_no_value);
    g_test_add_func("/tensors/files", files_round_trip_and_survive_damage);
    g_test_add_func("/tensors/large-fields", fields_may_be_over_4_gb);
    g_test_add_func("/tensors/made-up", made_up_values_vary);
    g_test_add_func("/tensors/seeds", made_up_values_follow_the_seed_up_to_a_limit);
    return g_test_run();
}
