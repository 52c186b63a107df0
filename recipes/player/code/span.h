/* Bytes that may be damaged, read without ever leaving them. Numbers are little-endian. */
#pragma once

#include "core/base/base.h"

typedef struct {
    const uint8_t *data;
    uint64_t size;
} Span;

static inline Span span_of(GBytes *bytes)
{
    return (Span){.data = g_bytes_get_data(bytes, NULL), .size = g_bytes_get_size(bytes)};
}

static inline bool span_has(Span span, uint64_t offset, uint64_t size)
{
    return offset <= span.size && size <= span.size - offset;
}

/* If it has not those bytes, this gives false and leaves `part` alone. */
static inline bool span_part(Span span, uint64_t offset, uint64_t size, Span *part)
{
    if (!span.data || !span_has(span, offset, size))
        return false;
    *part = (Span){.data = span.data + offset, .size = size};
    return true;
}

/* What follows the first `offset` bytes, if anything does. */
static inline Span span_after(Span span, uint64_t offset)
{
    Span rest = {0};
    span_part(span, offset, span.size - offset, &rest);
    return rest;
}

/* If it has not those bytes, this gives false and zeros. */
static inline bool span_copy(Span span, uint64_t offset, void *to, size_t size)
{
    bool has = span.data && span_has(span, offset, size);
    if (has)
        memcpy(to, span.data + offset, size);
    else
        memset(to, 0, size);
    return has;
}

/* Of up to 8 bytes; 0 if it has not those. */
static inline uint64_t span_number(Span span, uint64_t offset, size_t size)
{
    uint64_t number = 0;
    span_copy(span, offset, &number, size);
    return GUINT64_FROM_LE(number);
}

/* Up to a NUL, the span's end or `most` bytes; NULL if that leaves nothing. */
static inline char *span_text(Span span, uint64_t offset, uint64_t most)
{
    if (offset >= span.size || most == 0 || span.data[offset] == '\0')
        return NULL;
    const char *text = (const char *)span.data + offset;
    return g_strndup(text, strnlen(text, MIN(most, span.size - offset)));
}
