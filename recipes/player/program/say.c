/* The report grows in memory and is printed in one piece, since each request to a simulator's host
 * costs millions of cycles. */
#include "recipes/player/program/player.h"

static const char digits[] = "0123456789abcdef";
static char *end; /* of what is not printed yet; NULL before the first line */

static void append(const char *text)
{
    char *at = end;
    for (char character = *text; character; character = *++text)
        *at++ = character;
    end = at;
}

static char *find_end(void)
{
    return end ? end : (char *)image.report + image.report_length;
}

void say_flush(void)
{
    char *start = (char *)image.report;
    end = find_end();
    *end = '\0';
    platform_print(start, (uint64_t)(end - start));
    end = start;
}

void say_begin(const char *word)
{
    end = find_end();
    if ((Address)end + LONGEST_REPORT_LINE > image.report + image.report_size)
        say_flush();
    char *at = end;
#pragma GCC unroll 8
    for (unsigned i = 0; i < sizeof PLAYER_MARK - 1; i++)
        *at++ = PLAYER_MARK[i];
    end = at;
    append(word);
}

void say_text(const char *text)
{
    *end++ = ' ';
    append(text);
}

void say_number(uint64_t number)
{
    char *at = end + 1;
    for (uint64_t rest = number >> 4; rest; rest >>= 4)
        at++;
    char *blank = end;
    end = at + 1;
    for (; at > blank; number >>= 4)
        *at-- = digits[number & 15];
    *blank = ' ';
}

void say_bytes(const uint8_t *bytes, uint64_t length)
{
    char *at = end;
    *at++ = ' ';
    for (uint64_t i = 0; i < length; i++) {
        uint8_t byte = bytes[i];
        *at++ = digits[byte >> 4];
        *at++ = digits[byte & 15];
    }
    end = at;
}

void say_end(void)
{
    *end++ = '\n';
}
