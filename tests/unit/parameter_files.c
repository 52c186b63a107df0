/* Files of parameters in each format give the same weights, and survive any damage. */
#include "core/base/files.h"
#include "recipes/player/host/parameter_file.h"

#define WEIGHTS "0123456789abcdef"
#define BIAS "xyxyxy"
#define SPLAT_LENGTH_AT (256 + 96 + 60)

static char *directory;

static void put(GString *file, uint64_t number, size_t size)
{
    g_string_append_len(file, (const char *)&number, (gssize)size);
}

static void put_words(GString *file, const uint64_t *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        put(file, words[i], 8);
}

#define PUT_WORDS(file, ...) \
    put_words(file, (uint64_t[]){__VA_ARGS__}, G_N_ELEMENTS(((uint64_t[]){__VA_ARGS__})))

static void pad(GString *file, size_t alignment)
{
    while (file->len % alignment)
        g_string_append_c(file, 0);
}

/* 256 bytes: a header, one entry that has its name at 192, and the weights at 208. */
static void put_archive(GString *file, const char *name, bool is_splat, bool is_last)
{
    g_string_append(file, "IRPA");
    put(file, 0, 4);
    PUT_WORDS(file, 88, is_last ? 0 : 256, 0, 1, 96, 96, 192, 16, 208, 16, 0);
    put(file, is_splat ? 85 : 76, 8);
    put(file, is_splat ? 1 : 2, 4);
    PUT_WORDS(file, 0, 0, strlen(name), 0, 0, 0);
    if (is_splat)
        PUT_WORDS(file, strlen(BIAS), 'x' | 'y' << 8, 0, 2);
    else
        PUT_WORDS(file, 0, strlen(WEIGHTS), 0, 0);
    pad(file, 16);
    g_string_append(file, name);
    pad(file, 16);
    g_string_append(file, WEIGHTS);
    pad(file, 256);
}

static void put_irpa(GString *file)
{
    put_archive(file, "weights", false, false);
    put_archive(file, "bias", true, false);
    put_archive(file, "bias", false, true); /* which the first of that name hides */
}

static void put_safetensors(GString *file)
{
    const char *header =
        "{\"__metadata__\": {\"a\": \"b\"}, \"bias\": {\"data_offsets\": [16, 22]},"
        "\"weights\": {\"dtype\": \"F32\", \"data_offsets\": [0, 16]}}  ";
    put(file, strlen(header), 8);
    g_string_append_printf(file, "%s" WEIGHTS BIAS, header);
}

static void put_typed(GString *file, const char *name, uint32_t type)
{
    put(file, strlen(name), 8);
    g_string_append(file, name);
    put(file, type, 4);
}

static void put_gguf(GString *file)
{
    g_string_append(file, "GGUF");
    put(file, 3, 4);
    PUT_WORDS(file, 2, 3);
    put_typed(file, "tokens", 9); /* an array of two empty strings */
    put(file, 8, 4);
    PUT_WORDS(file, 2, 0, 0);
    put_typed(file, "general.alignment", 4);
    put(file, 128, 4);
    put_typed(file, "short", 2);
    put(file, 7, 2);

    put_typed(file, "weights", 2); /* 2x2xf32 */
    PUT_WORDS(file, 2, 2);
    put(file, 0, 4);
    put(file, 0, 8);
    put_typed(file, "bias", 1); /* 3xf16 */
    put(file, 3, 8);
    put(file, 1, 4);
    put(file, 128, 8);
    pad(file, 128);
    g_string_append(file, WEIGHTS);
    pad(file, 128);
    g_string_append(file, BIAS);
}

typedef struct {
    const char *name;
    void (*put)(GString *file);
    size_t unknown_at; /* a byte that makes it one of a later version; or 0 */
} Format;

static const Format formats[] = {
    {"p.irpa", put_irpa, 4}, {"p.SafeTensors", put_safetensors, 0}, {"p.gguf", put_gguf, 4}, {0}};

static GHashTable *read_as(const char *name, const GString *file, GError **error)
{
    g_autofree char *path = path_join(directory, name);
    g_assert_true(file_create(path, file->str, file->len, 0600, NULL));
    GHashTable *parameters = parameter_file_read(path, error);
    unlink(path);
    return parameters;
}

static void expect_parameter(GHashTable *parameters, const char *name, const char *expected)
{
    size_t size = 0;
    const void *data = g_bytes_get_data(g_hash_table_lookup(parameters, name), &size);
    g_assert_cmpmem(data, size, expected, strlen(expected));
}

static void expect_refusal(const char *name, const GString *file, int code)
{
    g_autoptr(GError) error = NULL;
    bool is_named = !read_as(name, file, &error) && strstr(error->message, name);
    g_assert_true(is_named);
    g_assert_error(error, FAILURE, code);
}

static void sound(void)
{
    FOR_EACH_ROW (Format, format, formats, name) {
        g_autoptr(GString) file = g_string_new(NULL);
        format->put(file);
        g_autoptr(GError) error = NULL;
        g_autoptr(GHashTable) parameters = read_as(format->name, file, &error);
        g_assert_no_error(error);
        g_assert_cmpuint(g_hash_table_size(parameters), ==, 2);
        expect_parameter(parameters, "weights", WEIGHTS);
        expect_parameter(parameters, "bias", BIAS);
    }
}

static void refused(void)
{
    FOR_EACH_ROW (Format, format, formats, name) {
        g_autoptr(GString) file = g_string_new(NULL);
        format->put(file);
        expect_refusal("p.npz", file, EINVAL);
        if (format->unknown_at) {
            g_autoptr(GString) later = g_string_new_len(file->str, (gssize)file->len);
            later->str[format->unknown_at] = 9;
            expect_refusal(format->name, later, ENOTSUP);
        }
        while (file->str[file->len - 1] == 0)
            g_string_truncate(file, file->len - 1);
        while (file->len > 0)
            expect_refusal(format->name, g_string_truncate(file, file->len - 1), EINVAL);
    }
}

static void missing(void)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *path = path_join(directory, "none.irpa");
    g_assert_null(parameter_file_read(path, &error));
    g_assert_error(error, FAILURE, ENOENT);
}

static void damage(GString *file)
{
    size_t at = (size_t)g_test_rand_int_range(0, (int)file->len - 8);
    if (at == SPLAT_LENGTH_AT + 3) /* a sound file of gigabytes, which is slow to write out */
        return;
    if (g_test_rand_bit())
        file->str[at] = (char)g_test_rand_int_range(0, 128);
    else
        memset(file->str + at, g_test_rand_bit() ? 0xff : 0, 8);
}

/* Hashing reads every byte, which a sanitizer watches. */
static void touch(void *name, void *bytes, void *unused)
{
    if (g_bytes_get_size(bytes) < 1 << 20)
        g_bytes_hash(bytes);
}

static void damaged(void)
{
    for (size_t round = 0; round < 6000; round++) {
        const Format *format = &formats[round % (G_N_ELEMENTS(formats) - 1)];
        g_autoptr(GString) file = g_string_new(NULL);
        format->put(file);
        for (int count = g_test_rand_int_range(1, 4); count > 0; count--)
            damage(file);
        g_autoptr(GError) error = NULL;
        g_autoptr(GHashTable) parameters = read_as(format->name, file, &error);
        bool is_answered = parameters ? !error : error->code == EINVAL || error->code == ENOTSUP;
        g_assert_true(is_answered);
        if (parameters)
            g_hash_table_foreach(parameters, touch, NULL);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    directory = g_dir_make_tmp("parameters-XXXXXX", NULL);
    g_test_add_func("/parameter-files/sound", sound);
    g_test_add_func("/parameter-files/refused", refused);
    g_test_add_func("/parameter-files/missing", missing);
    g_test_add_func("/parameter-files/damaged", damaged);
    int status = g_test_run();
    rmdir(directory);
    g_free(directory);
    return status;
}
