#include "fs/tree/lines.h"

#include "core/base/text.h"

static bool extend(Lines *lines, const char *bytes, size_t size, GError **error)
{
    if (!lines->partial)
        lines->partial = g_string_new(NULL);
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

char *lines_unended(const Lines *lines)
{
    if (!lines->partial)
        return NULL;
    g_autofree char *line = text_clean_line(lines->partial->str);
    return *line ? g_steal_pointer(&line) : NULL;
}

void lines_clear(Lines *lines)
{
    if (lines->partial)
        g_string_free(lines->partial, TRUE);
    *lines = (Lines){0};
}

static size_t find_line_end(const char *bytes, size_t size, size_t start)
{
    size_t end = start;
    while (end < size && bytes[end] != '\n' && bytes[end] != '\r')
        end++;
    return end;
}

char *lines_next(Lines *lines, const char *bytes, size_t size, size_t *at, GError **error)
{
    while (*at < size) {
        size_t start = *at;
        size_t end = find_line_end(bytes, size, start);
        bool has_ended = end < size;
        if (!lines->skipping && !extend(lines, bytes + start, end - start, error)) {
            lines_clear(lines);
            /* A refusal at the start fails the write, and the line's rest may still follow. One
             * further on makes a short write, after which the writer sends the line again. */
            lines->skipping = start == 0 && !has_ended;
            return NULL;
        }
        if (!has_ended) {
            *at = size;
            return NULL;
        }
        *at = end + 1;
        char *line = lines_unended(lines);
        lines_clear(lines);
        if (line)
            return line;
    }
    return NULL;
}
