#include "recipes/player/host/views.h"

#include "recipes/player/host/record.h"

/* IREE's number for a type of element has its family in the top byte and its bits in the lowest. */
#define CODE(family, bits) ((uint32_t)(family) << 24 | (bits))
#define FAMILY(code) ((code) >> 24)
#define BITS(code) ((code)&0xff)

enum { SIGNLESS = 0x10, SIGNED, UNSIGNED, BOOLEAN };
enum { IEEE = 0x21, BRAIN, COMPLEX, E5M2, E4M3FN, E5M2FNUZ, E4M3FNUZ };

static const uint32_t codes[ELEMENTS] = {
    [ELEMENT_BOOL] = CODE(BOOLEAN, 8),
    [ELEMENT_I8] = CODE(SIGNLESS, 8),
    [ELEMENT_I16] = CODE(SIGNLESS, 16),
    [ELEMENT_I32] = CODE(SIGNLESS, 32),
    [ELEMENT_I64] = CODE(SIGNLESS, 64),
    [ELEMENT_U8] = CODE(UNSIGNED, 8),
    [ELEMENT_U16] = CODE(UNSIGNED, 16),
    [ELEMENT_U32] = CODE(UNSIGNED, 32),
    [ELEMENT_U64] = CODE(UNSIGNED, 64),
    [ELEMENT_F8E4M3FN] = CODE(E4M3FN, 8),
    [ELEMENT_F8E4M3FNUZ] = CODE(E4M3FNUZ, 8),
    [ELEMENT_F8E5M2] = CODE(E5M2, 8),
    [ELEMENT_F8E5M2FNUZ] = CODE(E5M2FNUZ, 8),
    [ELEMENT_BF16] = CODE(BRAIN, 16),
    [ELEMENT_F16] = CODE(IEEE, 16),
    [ELEMENT_F32] = CODE(IEEE, 32),
    [ELEMENT_F64] = CODE(IEEE, 64),
    [ELEMENT_COMPLEX64] = CODE(COMPLEX, 64),
    [ELEMENT_COMPLEX128] = CODE(COMPLEX, 128),
};

static Element element_of(uint32_t code)
{
    if (FAMILY(code) == SIGNED)
        code = CODE(SIGNLESS, BITS(code));
    for (Element element = ELEMENT_UNKNOWN; element < ELEMENTS; element++)
        if (codes[element] == code)
            return element;
    return ELEMENT_UNKNOWN;
}

static bool is_integer(uint32_t code)
{
    return FAMILY(code) >= SIGNLESS && FAMILY(code) <= BOOLEAN;
}

Object *view_new(Host *host, Object *buffer, uint32_t element, uint32_t encoding)
{
    Object *view = object_new(host, OBJECT_VIEW);
    view->buffer = buffer;
    view->element = element;
    view->encoding = encoding;
    view->items = g_array_new(FALSE, FALSE, sizeof(int64_t));
    return view;
}

Object *view_of_input(Host *host, const Tensor *input)
{
    Range range = record_block(host, BLOCK_INPUT, g_bytes_get_size(input->bytes), 0);
    if (range.length)
        block_add_piece(range.block, 0, input->bytes);
    Object *buffer = object_new_buffer(host, range);
    Object *view = view_new(host, buffer, codes[input->type.element], ENCODING_DENSE);
    g_array_append_vals(view->items, input->type.dims, (guint)input->type.rank);
    return view;
}

char *view_text(const Object *view)
{
    GString *text = g_string_new(NULL);
    for (guint i = 0; i < view->items->len; i++)
        g_string_append_printf(text, "%" G_GINT64_FORMAT "x",
                               g_array_index(view->items, int64_t, i));
    Element element = element_of(view->element);
    if (element != ELEMENT_UNKNOWN)
        g_string_append(text, element_name(element));
    else if (is_integer(view->element))
        g_string_append_printf(text, "i%u", BITS(view->element));
    else
        g_string_append_printf(text, "(type 0x%08x)", view->element);
    return g_string_free(text, FALSE);
}

Output view_to_output(Host *host, const Object *view)
{
    TensorType type = {.element = element_of(view->element), .rank = (int)view->items->len};
    if (type.element == ELEMENT_UNKNOWN || type.rank > MOST_AXES ||
        view->encoding != ENCODING_DENSE) {
        g_autofree char *text = view_text(view);
        host_refuse(host, "returns %s, which is no plain tensor", text);
        return (Output){0};
    }
    bool is_negative = false;
    for (int i = 0; i < type.rank; i++) {
        type.dims[i] = g_array_index(view->items, int64_t, i);
        is_negative |= type.dims[i] < 0;
    }
    int64_t count = is_negative ? -1 : tensor_type_count(&type);
    if (count < 0) {
        host_damaged(host, "returns a tensor of an impossible shape");
        return (Output){0};
    }
    uint64_t size = (uint64_t)count * element_size(type.element);
    return (Output){.type = type, .range = range_part(host, view->buffer->range, 0, size)};
}

bool view_fits(const Object *view, const Object *wanted)
{
    bool are_integers = is_integer(view->element) && is_integer(wanted->element);
    bool fits = are_integers ? BITS(view->element) == BITS(wanted->element)
                             : view->element == wanted->element;
    fits &= view->encoding == wanted->encoding && view->items->len == wanted->items->len;
    for (guint i = 0; fits && i < view->items->len; i++)
        fits = g_array_index(view->items, int64_t, i) == g_array_index(wanted->items, int64_t, i);
    return fits;
}
