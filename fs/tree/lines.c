#include "fs/tree/lines.h"

#include "core/base/text.h"

static bool take_partial(Lines *lines, GError **error)
{
    g_autofree char *line = text_clean_line(lines->partial->str);
    g_string_truncate(lines->partial, 0);
    return !*line || lines->take(lines->data, line, error);
}

static bool extend(Lines *lines, const char *bytes, size_t size, GError **error)
{
    if (memchr(bytes, '\0', size))
        return fail(error, EINVAL,
                    "that is binary or UTF-16; write a line of UTF-8 text, such as a file's path");
    if (lines->partial->len + size > LINE_LIMIT)
        return fail(
            error, E2BIG,
            "the line is longer than the limit of %d bytes; write a file's path, not its content",
            LINE_LIMIT);
    g_string_append_len(lines->partial, bytes, (gssize)size);
    return true;
}

size_t lines_feed(Lines *lines, const char *bytes, size_t size, GError **error)
{
    if (!lines->partial)
        lines->partial = g_string_new(NULL);
    for (size_t start = 0, end = 0; start < size; start = ++end) {
        while (end < size && bytes[end] != '\n' && bytes[end] != '\r')
            end++;
        bool whole = end < size;
        if (lines->skipping) {
            lines->skipping = !whole;
        } else if (!extend(lines, bytes + start, end - start, error) ||
                   (whole && !take_partial(lines, error))) {
            g_string_truncate(lines->partial, 0);
            lines->skipping = !whole && !start;
            return start;
        }
    }
    return size;
}

bool lines_finish(Lines *lines, GError **error)
{
    if (!lines->partial)
        return true;
    bool ok = take_partial(lines, error);
    g_string_free(g_steal_pointer(&lines->partial), TRUE);
    return ok;
}
