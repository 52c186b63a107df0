/* NumPy's files. A .npy is a magic, a version, the length of a Python dictionary, that dictionary
 * and the values. A .npz is a zip of those. */
#include "core/archive/archive.h"
#include "core/base/atomic_file.h"
#include "core/base/text.h"
#include "targets/tensor/element.h"
#include "targets/tensor/files.h"
#include "targets/tensor/formats.h"

#define VERSION_AT 6
#define LENGTH_AT 8
#define LONGEST_HEADER 65536 /* NumPy itself reads no more than 10,000 bytes of one */
#define ALIGNMENT 64
#define BLANKS " \t\r\n"
#define QUOTES "'\""

typedef struct {
    TensorType type;
    bool is_big_endian;
    bool is_by_columns; /* the first axis changes fastest, as in Fortran */
    size_t start;       /* of the values */
    size_t size;        /* likewise */
} Header;

static bool fail_damaged(GError **error)
{
    return fail(error, EBADMSG, "its NumPy header is damaged or cut short");
}

/* The text from the value of `key` onwards; empty if there is no such key. */
static const char *find_value(const char *dictionary, const char *key)
{
    const char *at = strstr(dictionary, key);
    return at ? at + strlen(key) + strspn(at + strlen(key), ":" BLANKS QUOTES) : "";
}

static bool refuse_type(char kind, size_t size, const char *text, GError **error)
{
    if (kind == 'V' || (kind == 'f' && size == 1))
        return fail(error, ENOTSUP,
                    "it does not say what its values are, as NumPy has no name for bfloat16 and "
                    "float8; save array.astype('float32'), which is converted back exactly");
    if (kind == 'O')
        return fail(error, ENOTSUP,
                    "it holds Python objects; save an array of numbers, or several with "
                    "numpy.savez(FILE, **arrays)");
    if (kind == 'U' || kind == 'S')
        return fail(error, ENOTSUP, "it holds strings, and IREE takes only numbers");
    g_autofree char *name = g_strndup(text, strcspn(text, QUOTES));
    g_autofree char *shown = text_one_line(name, 20);
    return fail(error, ENOTSUP, "IREE has no type like NumPy's '%s'; convert it with astype()",
                shown);
}

/* From a byte order, a kind and a size, such as `<f4`. */
static bool read_element(const char *text, Header *header, GError **error)
{
    if (*text == '[')
        return fail(error, ENOTSUP, "it holds records; save each field as an array of its own");
    if (strlen(text) < 4 || !strchr("<>|=", text[0]))
        return fail_damaged(error);
    header->is_big_endian = text[0] == '>';
    size_t size = g_ascii_strtoull(text + 2, NULL, 10);
    header->type.element = element_from_numpy(text[1], size);
    return header->type.element != ELEMENT_UNKNOWN || refuse_type(text[1], size, text, error);
}

static bool read_shape(const char *text, TensorType *type, GError **error)
{
    if (*text != '(')
        return fail_damaged(error);
    text += 1 + strspn(text + 1, BLANKS);
    while (g_ascii_isdigit(*text)) {
        if (type->rank == MOST_AXES)
            return fail(error, E2BIG, "it has more than %d axes", MOST_AXES);
        char *end = NULL;
        type->dims[type->rank++] = g_ascii_strtoll(text, &end, 10);
        text = end + strspn(end, "L," BLANKS); /* Python 2 wrote 3L */
    }
    return (*text == ')' && tensor_type_count(type) >= 0) || fail_damaged(error);
}

static bool read_dictionary(const char *dictionary, Header *header, GError **error)
{
    const char *order = find_value(dictionary, "fortran_order");
    header->is_by_columns = g_str_has_prefix(order, "True");
    if (!header->is_by_columns && !g_str_has_prefix(order, "False"))
        return fail_damaged(error);
    return read_element(find_value(dictionary, "descr"), header, error) &&
           read_shape(find_value(dictionary, "shape"), &header->type, error);
}

/* `npy` may be only the start of a file of `file_size` bytes. */
static bool read_header(GBytes *npy, size_t file_size, Header *header, GError **error)
{
    size_t size = 0;
    const char *data = g_bytes_get_data(npy, &size);
    if (!bytes_begin_with(npy, NPY_MAGIC))
        return fail(error, EBADMSG, "it is not in NumPy's format");
    if (size < LENGTH_AT + sizeof(uint32_t))
        return fail_damaged(error);
    int version = (uint8_t)data[VERSION_AT];
    if (version < 1 || version > 3)
        return fail(error, ENOTSUP, "it has version %d of NumPy's format, and 1 to 3 are known",
                    version);
    Element length_type = version == 1 ? ELEMENT_U16 : ELEMENT_U32;
    size_t length = (size_t)element_load(length_type, data + LENGTH_AT, 0);
    *header = (Header){.start = LENGTH_AT + element_size(length_type) + length};
    if (header->start > MIN(size, LONGEST_HEADER))
        return fail_damaged(error);
    g_autofree char *dictionary = g_strndup(data + header->start - length, length);
    if (!read_dictionary(dictionary, header, error))
        return false;

    header->size = (size_t)tensor_type_count(&header->type) * element_size(header->type.element);
    if (header->size <= file_size - header->start)
        return true;
    g_autofree char *type = tensor_type_text(&header->type);
    return fail(error, EBADMSG, "it is cut short: %s takes %zu bytes, and it has %zu", type,
                header->size, file_size - header->start);
}

static void copy_columns_to_rows(const TensorType *type, const char *columns, char *rows)
{
    size_t size = element_size(type->element);
    int64_t strides[MOST_AXES] = {0};
    int64_t count = 1;
    for (int axis = 0; axis < type->rank; axis++) {
        strides[axis] = count;
        count *= type->dims[axis];
    }
    int64_t position[MOST_AXES] = {0};
    int64_t from = 0;
    for (int64_t to = 0; to < count; to++) {
        memcpy(rows + (size_t)to * size, columns + (size_t)from * size, size);
        for (int axis = type->rank - 1; axis >= 0; axis--) {
            from += strides[axis];
            if (++position[axis] < type->dims[axis])
                break;
            from -= strides[axis] * type->dims[axis];
            position[axis] = 0;
        }
    }
}

static void swap_bytes(char *values, size_t size, size_t width)
{
    for (char *value = values; value < values + size; value += width) {
        for (size_t i = 0; i < width / 2; i++) {
            char byte = value[i];
            value[i] = value[width - 1 - i];
            value[width - 1 - i] = byte;
        }
    }
}

static GBytes *read_values(GBytes *npy, const Header *header, GError **error)
{
    if (!header->is_by_columns && !header->is_big_endian)
        return g_bytes_new_from_bytes(npy, header->start, header->size);
    size_t size = 0;
    char *values = tensor_allocate(&header->type, &size, error);
    if (!values)
        return NULL;
    const char *stored = (const char *)g_bytes_get_data(npy, NULL) + header->start;
    if (header->is_by_columns)
        copy_columns_to_rows(&header->type, stored, values);
    else
        memcpy(values, stored, size);
    if (header->is_big_endian)
        swap_bytes(values, size, element_size(element_part(header->type.element)));
    return g_bytes_new_take(values, size);
}

static Tensor *read_array(GBytes *npy, const Header *header, bool wants_values, GError **error)
{
    if (!wants_values)
        return tensor_new(&header->type, NULL);
    GBytes *values = read_values(npy, header, error);
    return values ? tensor_new(&header->type, values) : NULL;
}

static bool fail_too_long(const Header *header, size_t file_size, GError **error)
{
    g_autofree char *type = tensor_type_text(&header->type);
    return fail(error, EBADMSG, "it is too long: %s takes %zu bytes, and it has %zu", type,
                header->size, file_size - header->start);
}

static Tensor *read_only_array(GBytes *npy, size_t file_size, bool wants_values, GError **error)
{
    Header header;
    if (!read_header(npy, file_size, &header, error))
        return NULL;
    if (header.start + header.size == file_size)
        return read_array(npy, &header, wants_values, error);
    (void)fail_too_long(&header, file_size, error);
    return NULL;
}

Tensor *tensor_from_npy(GBytes *npy, GError **error)
{
    return read_only_array(npy, g_bytes_get_size(npy), true, error);
}

/* Arrays follow each other where numpy.save, or IREE's --output=+FILE, has added to a file. */
bool npy_read(GBytes *file, bool wants_values, GPtrArray *tensors, GError **error)
{
    size_t file_size = g_bytes_get_size(file);
    Header header = {0};
    for (size_t at = 0; at < file_size; at += header.start + header.size) {
        g_autoptr(GBytes) rest = g_bytes_new_from_bytes(file, at, file_size - at);
        if (at && !bytes_begin_with(rest, NPY_MAGIC))
            return fail_too_long(&header, header.start + header.size + file_size - at, error);
        if (!read_header(rest, file_size - at, &header, error))
            return false;
        Tensor *tensor = read_array(rest, &header, wants_values, error);
        if (!tensor)
            return false;
        g_ptr_array_add(tensors, tensor);
    }
    return true;
}

/* NULL for arr_0, arr_1 and so on, as numpy.savez calls the arrays that were given no name. */
static char *array_name(const char *member)
{
    size_t length = strlen(member) - (g_str_has_suffix(member, ".npy") ? strlen(".npy") : 0);
    g_autofree char *name = g_strndup(member, length);
    bool is_numbered =
        g_str_has_prefix(name, "arr_") &&
        g_ascii_string_to_unsigned(name + strlen("arr_"), 10, 0, G_MAXINT, NULL, NULL);
    return is_numbered ? NULL : g_steal_pointer(&name);
}

bool npz_read(GBytes *file, bool wants_values, GPtrArray *tensors, GError **error)
{
    if (bytes_begin_with(file, "PK\5\6")) /* a zip's last record */
        return fail(error, EBADMSG, "it holds no arrays");
    g_autoptr(GPtrArray) members = zip_read(file, wants_values ? SIZE_MAX : LONGEST_HEADER, error);
    if (!members)
        return false;
    FOR_EACH (const ZipFile, member, members) {
        Tensor *tensor = read_only_array(member->content, member->size, wants_values, error);
        if (!tensor) {
            g_autofree char *shown = text_one_line(member->name, 200);
            g_prefix_error(error, "%s: ", shown);
            return false;
        }
        tensor->name = array_name(member->name);
        g_ptr_array_add(tensors, tensor);
    }
    return tensors->len || fail(error, EBADMSG, "it holds no arrays");
}

static GString *make_header(const TensorType *type)
{
    size_t size = element_size(type->element);
    GString *header = g_string_new_len(NPY_MAGIC "\1\0\0\0", LENGTH_AT + sizeof(uint16_t));
    size_t dictionary_at = header->len;
    g_string_append_printf(header, "{'descr': '%c%c%zu', 'fortran_order': False, 'shape': (",
                           size == 1 ? '|' : '<', element_kind(type->element), size);
    for (int axis = 0; axis < type->rank; axis++)
        g_string_append_printf(header, "%s%" G_GINT64_FORMAT, axis ? ", " : "", type->dims[axis]);
    g_string_append(header, type->rank == 1 ? ",), }" : "), }");
    while ((header->len + 1) % ALIGNMENT)
        g_string_append_c(header, ' ');
    g_string_append_c(header, '\n');
    element_store(ELEMENT_U16, header->str + LENGTH_AT, 0, header->len - dictionary_at);
    return header;
}

bool tensor_write_npy(const Tensor *tensor, const char *path, GError **error)
{
    Element element = tensor->type.element;
    g_autoptr(Tensor) written =
        tensor_convert(tensor, element_is_in_numpy(element) ? element : ELEMENT_F32, error);
    if (!written)
        return false;
    g_autoptr(GString) header = make_header(&written->type);
    size_t size = 0;
    const void *values = g_bytes_get_data(written->bytes, &size);
    g_autoptr(AtomicFile) file = atomic_file_open(path, 0666, error);
    return file && atomic_file_write(file, header->str, header->len, error) &&
           atomic_file_write(file, values, size, error) &&
           atomic_file_commit(file, ATOMIC_UNSYNCED, error);
}
