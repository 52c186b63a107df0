/* The data of a report, as its users ask for them. */
#include "recipes/player/report/contents.h"

static size_t size_of(const TensorType *type)
{
    return (size_t)tensor_type_count(type) * element_size(type->element);
}

/* Values are read in place, so they must be aligned. */
static GBytes *slice(GBytes *file, size_t offset, const TensorType *type)
{
    const uint8_t *start = (const uint8_t *)g_bytes_get_data(file, NULL) + offset;
    if ((uintptr_t)start % element_size(type->element))
        return g_bytes_new(start, size_of(type));
    return g_bytes_new_from_bytes(file, offset, size_of(type));
}

void report_take_saved(Report *report, GBytes *file)
{
    size_t offset = 0;
    for (guint i = 0; i < report->outputs->len; i++) {
        const TensorType *type = &g_array_index(report->outputs, TensorType, i);
        if (size_of(type) > g_bytes_get_size(file) - offset)
            return;
        if (!size_of(type))
            continue;
        g_autoptr(GBytes) bytes = slice(file, offset, type);
        received_offer(report->received, i, bytes);
        offset += size_of(type);
    }
}

GPtrArray *report_outputs(const Report *report)
{
    /* The unit comes after all `output` lines. */
    if (!report->unit || report->damage)
        return NULL;
    g_autoptr(GPtrArray) tensors = tensors_new();
    for (guint i = 0; i < report->outputs->len; i++) {
        const TensorType *type = &g_array_index(report->outputs, TensorType, i);
        g_autoptr(GBytes) bytes = report_data(report, i);
        if (!bytes || g_bytes_get_size(bytes) != size_of(type))
            return NULL;
        g_ptr_array_add(tensors, tensor_new(type, g_steal_pointer(&bytes)));
    }
    return g_steal_pointer(&tensors);
}

GBytes *report_data(const Report *report, uint32_t number)
{
    return received_data(report->received, number);
}

bool report_hash(const Report *report, uint32_t number, uint64_t *hash)
{
    return received_hash(report->received, number, hash);
}
