#include "recipes/player/report/fields.h"

#include "core/base/text.h"

#define LONGEST_TEXT 256
#define MOST_DIGITS 16
#define IS_DIGIT 16

/* IS_DIGIT and the value, for the digits that a player prints. */
static const uint8_t digits[256] = {
    ['0'] = 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, ['a'] = 26, 27, 28, 29, 30, 31,
};

static bool begin_part(Fields *fields)
{
    if (fields->end - fields->at < 2 || fields->at[0] != ' ' || fields->at[1] == ' ')
        fields->is_broken = true;
    if (!fields->is_broken)
        fields->at++;
    return !fields->is_broken;
}

static const char *end_of_word(const Fields *fields)
{
    const char *blank = memchr(fields->at, ' ', (size_t)(fields->end - fields->at));
    return blank ? blank : fields->end;
}

static uint64_t read_number(Fields *fields, uint64_t most)
{
    if (!begin_part(fields))
        return 0;
    const char *end = end_of_word(fields);
    bool is_sound = end - fields->at <= MOST_DIGITS;
    uint64_t number = 0;
    for (; is_sound && fields->at < end; fields->at++) {
        unsigned digit = digits[(uint8_t)*fields->at];
        is_sound = digit >= IS_DIGIT;
        number = number << 4 | digit % IS_DIGIT;
    }
    fields->is_broken = !is_sound || number > most;
    return fields->is_broken ? 0 : number;
}

uint64_t fields_number(Fields *fields)
{
    return read_number(fields, UINT64_MAX);
}

int64_t fields_count(Fields *fields)
{
    return (int64_t)read_number(fields, INT64_MAX);
}

uint32_t fields_small_number(Fields *fields)
{
    return (uint32_t)read_number(fields, UINT32_MAX);
}

static char *read_text(Fields *fields, const char *end)
{
    g_autofree char *text = g_strndup(fields->at, (size_t)(end - fields->at));
    fields->at = end;
    return text_one_line(text, LONGEST_TEXT);
}

char *fields_word(Fields *fields)
{
    return begin_part(fields) ? read_text(fields, end_of_word(fields)) : g_strdup("");
}

char *fields_rest(Fields *fields)
{
    return begin_part(fields) ? read_text(fields, fields->end) : g_strdup("");
}

size_t fields_bytes(Fields *fields, uint8_t *bytes, size_t room)
{
    if (!begin_part(fields))
        return 0;
    const uint8_t *text = (const uint8_t *)fields->at;
    size_t count = MIN((size_t)(fields->end - fields->at) / 2, room);
    unsigned common_bits = IS_DIGIT;
    for (size_t i = 0; i < count; i++) {
        unsigned high = digits[text[2 * i]];
        unsigned low = digits[text[2 * i + 1]];
        common_bits &= high & low;
        bytes[i] = (uint8_t)(high << 4 | low % IS_DIGIT);
    }
    fields->at += 2 * count;
    fields->is_broken = !common_bits;
    return fields->is_broken ? 0 : count;
}

bool fields_remain(const Fields *fields)
{
    return !fields->is_broken && fields->at < fields->end;
}

bool fields_were_whole(const Fields *fields)
{
    return !fields->is_broken && fields->at == fields->end;
}
