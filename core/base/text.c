#include "core/base/text.h"

#define LONGEST_NAME 100
#define MOST_CHOICES_SHOWN 24
#define COLUMN_GAP 2
#define LONGEST_S 1e9
#define LATEST_S INT64_C(253402300799) /* the end of 9999, and of GDateTime */
#define LARGEST_BYTES 1e18

void text_free(void *text)
{
    g_string_free(text, TRUE);
}

size_t text_bom_length(const char *text)
{
    return g_str_has_prefix(text, BOM) ? strlen(BOM) : 0;
}

char *text_clean_line(const char *line)
{
    char *clean = g_strstrip(g_strdup(line + text_bom_length(line)));
    if (clean[0] == '#')
        clean[0] = '\0';
    return clean;
}

List *text_split_words(const char *line, GError **error)
{
    g_autofree char *clean = text_clean_line(line);
    g_auto(GStrv) words = NULL;
    if (!g_utf8_validate(clean, -1, NULL)) {
        fail_syntax(error, "the line is not UTF-8 text; write a command or a file's path");
        return NULL;
    }
    if (*clean && !g_shell_parse_argv(clean, NULL, &words, NULL)) {
        g_autofree char *shown = text_one_line(clean, 200);
        fail_syntax(error, "a quote is not closed in: %s; close it, or put \\ before it", shown);
        return NULL;
    }
    return list_of((Words)words);
}

static const char *skip_blanks(const char *text)
{
    for (;;) {
        text += strspn(text, " \t");
        if (!g_str_has_prefix(text, NO_BREAK_SPACE))
            return text;
        text += strlen(NO_BREAK_SPACE);
    }
}

char *text_split_setting(const char *line, const char **value)
{
    const char *end = line;
    while (*end && !strchr("=:", *end) && skip_blanks(end) == end)
        end++;
    const char *rest = skip_blanks(end);
    bool has_separator = *rest == '=' || (*rest == ':' && rest[1] != ':'); /* ::1 is a value */
    *value = has_separator ? skip_blanks(rest + 1) : rest;
    return g_ascii_strdown(line, end - line);
}

char *text_quote(const char *word)
{
    if (*word && !word[strspn(word, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._-/:=+")])
        return g_strdup(word);
    g_autoptr(GString) escaped = g_string_new(word);
    g_string_replace(escaped, "'", "'\"'\"'", 0);
    return g_strconcat("'", escaped->str, "'", NULL);
}

char *text_join_words(Words words)
{
    g_autoptr(List) quoted = list_new();
    FOR_EACH_WORD (word, words)
        g_ptr_array_add(quoted, text_quote(word));
    return list_join(quoted, " ");
}

GStrv text_match(const char *pattern, const char *text)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    return g_regex_match(regex, text, 0, &match) ? g_match_info_fetch_all(match) : NULL;
}

char *text_one_line(const char *text, size_t limit)
{
    g_autofree char *valid = g_utf8_make_valid(text, (gssize)strnlen(text, 4 * limit + 4));
    for (char *c = valid; *c; c = g_utf8_next_char(c))
        if (g_unichar_iscntrl(g_utf8_get_char(c)))
            memset(c, ' ', (size_t)(g_utf8_next_char(c) - c));
    if ((size_t)g_utf8_strlen(valid, -1) <= limit)
        return g_steal_pointer(&valid);
    *g_utf8_offset_to_pointer(valid, (glong)limit) = '\0';
    return g_strconcat(valid, "...", NULL);
}

/* Levenshtein's distance, ignoring letter case. */
static size_t edit_distance(const char *a, const char *b)
{
    size_t row[LONGEST_NAME + 1];
    size_t length = strnlen(b, LONGEST_NAME);
    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (size_t i = 0; a[i] && i < LONGEST_NAME; i++) {
        size_t diagonal = row[0];
        row[0] = i + 1;
        for (size_t j = 1; j <= length; j++) {
            size_t replace = diagonal + (g_ascii_tolower(a[i]) != g_ascii_tolower(b[j - 1]));
            size_t insert_or_delete = MIN(row[j], row[j - 1]) + 1;
            diagonal = row[j];
            row[j] = MIN(replace, insert_or_delete);
        }
    }
    return row[length];
}

const char *text_nearest(const char *name, Words names)
{
    const char *nearest = NULL;
    size_t least = MAX(2, strlen(name) / 3) + 1;
    FOR_EACH_WORD (candidate, names) {
        bool begins = strlen(name) > 2 && g_str_has_prefix(candidate, name);
        size_t distance = edit_distance(name, candidate);
        if (begins) /* an abbreviation is close, however much it leaves out */
            distance = MIN(distance, 2);
        if (distance < least && distance < strlen(candidate)) {
            least = distance;
            nearest = candidate;
        }
    }
    return nearest;
}

void error_set_unknown(GError **error, const char *kind, const char *name, Words names)
{
    g_autofree char *shown = text_one_line(name, LONGEST_NAME);
    g_autofree char *all = g_strjoinv(", ", (char **)names);
    g_autoptr(GString) message = g_string_new(NULL);
    const char *nearest = text_nearest(name, names);
    g_string_printf(message, "unknown %s '%s'", kind, shown);
    if (nearest)
        g_string_append_printf(message, "; did you mean '%s'?", nearest);
    if (*all && g_strv_length((char **)names) <= MOST_CHOICES_SHOWN)
        g_string_append_printf(message, "%s from: %s", nearest ? " Choose" : "; choose", all);
    g_set_error_literal(error, FAILURE, EINVAL, message->str);
}

bool text_is_name(const char *text)
{
    size_t length = strspn(text, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._-+");
    return length && length <= LONGEST_NAME && !text[length] && !strchr(".-", text[0]);
}

typedef struct {
    const char *names; /* each between spaces */
    double factor;
} Unit;

/* Moves `*text` past a number and its unit, and gives their product, or -1 if they are not there.
 * A number that stands alone needs no unit. */
static double take_amount(const char **text, const Unit *units, bool is_first)
{
    if (!g_ascii_isdigit(**text))
        return -1;
    char *end = NULL;
    double number = g_ascii_strtod(*text, &end);
    const char *word = skip_blanks(end);
    size_t length = strspn(word, G_CSET_a_2_z G_CSET_A_2_Z);
    *text = skip_blanks(word + length);
    if (!length)
        return is_first && !**text ? number : -1; /* 1h30 is ambiguous */

    g_autofree char *lower = g_ascii_strdown(word, (gssize)length);
    g_autofree char *name = g_strconcat(" ", lower, " ", NULL);
    FOR_EACH_ROW (Unit, unit, units, names)
        if (strstr(unit->names, name))
            return number * unit->factor;
    return -1;
}

bool text_parse_duration(const char *text, double *seconds, GError **error)
{
    static const Unit units[] = {
        {" ms ", 0.001},
        {" s sec secs second seconds ", 1},
        {" m min mins minute minutes ", 60},
        {" h hr hrs hour hours ", 3600},
        {" d day days ", 86400},
        {0},
    };
    const char *rest = text;
    double part = take_amount(&rest, units, true);
    *seconds = part;
    while (part >= 0 && *rest) {
        part = take_amount(&rest, units, false);
        *seconds += part;
    }
    if (part < 0 || *seconds > LONGEST_S)
        return fail_syntax(error, "'%s' is not a duration; write it like 90s, 10m, 6h or 7d", text);
    return true;
}

bool text_parse_size(const char *text, int64_t *bytes, GError **error)
{
    static const Unit units[] = {
        {" b ", 1},
        {" k kb kib ", 0x1p10},
        {" m mb mib ", 0x1p20},
        {" g gb gib ", 0x1p30},
        {" t tb tib ", 0x1p40},
        {0},
    };
    const char *rest = text;
    double value = take_amount(&rest, units, true);
    if (*rest || value < 0 || value >= LARGEST_BYTES)
        return fail_syntax(error, "'%s' is not a size; write it like 500M or 20G", text);
    *bytes = (int64_t)value;
    return true;
}

char *text_duration(double seconds)
{
    int whole = (int)seconds;
    if (whole < 60)
        return g_strdup_printf("%.1fs", seconds);
    if (whole < 3600)
        return g_strdup_printf("%dm%02ds", whole / 60, whole % 60);
    return g_strdup_printf("%dh%02dm", whole / 3600, whole / 60 % 60);
}

char *text_time(int64_t microseconds)
{
    microseconds = CLAMP(microseconds, 0, LATEST_S * G_USEC_PER_SEC);
    g_autoptr(GDateTime) time = g_date_time_new_from_unix_utc(microseconds / G_USEC_PER_SEC);
    int year = 0, month = 0, day = 0;
    g_date_time_get_ymd(time, &year, &month, &day);
    return g_strdup_printf("%04d-%02d-%02dT%02d:%02d:%02d.%03dZ", year, month, day,
                           g_date_time_get_hour(time), g_date_time_get_minute(time),
                           g_date_time_get_second(time), (int)(microseconds / 1000 % 1000));
}

int64_t text_parse_time(const char *text)
{
    g_autoptr(GDateTime) time = text ? g_date_time_new_from_iso8601(text, NULL) : NULL;
    if (!time)
        return 0;
    return g_date_time_to_unix(time) * G_USEC_PER_SEC + g_date_time_get_microsecond(time);
}

void text_pair(GString *out, const char *key, const char *value)
{
    while (value && *value) {
        const char *end = strchrnul(value, '\n');
        g_string_append_printf(out, "%s %.*s\n", key, (int)(end - value), value);
        value = *end ? end + 1 : end;
    }
}

void text_pairf(GString *out, const char *key, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *value = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    text_pair(out, key, value);
}

/* The last cell of a row is never padded, so it counts for no column's width. */
static void widen_columns(GArray *widths, const char *row)
{
    const char *cell = row;
    for (guint column = 0; strchr(cell, '\t'); column++) {
        const char *tab = strchr(cell, '\t');
        g_array_set_size(widths, MAX(widths->len, column + 1));
        glong *width = &g_array_index(widths, glong, column);
        *width = MAX(*width, g_utf8_strlen(cell, tab - cell));
        cell = tab + 1;
    }
}

static void append_row(GString *out, const GArray *widths, const char *row)
{
    const char *cell = row;
    for (guint column = 0; strchr(cell, '\t'); column++) {
        const char *tab = strchr(cell, '\t');
        g_string_append_len(out, cell, tab - cell);
        glong padding = g_array_index(widths, glong, column) - g_utf8_strlen(cell, tab - cell);
        cell = tab + 1;
        if (!*cell)
            break;
        for (glong i = 0; i < padding + COLUMN_GAP; i++)
            g_string_append_c(out, ' ');
    }
    g_string_append(out, cell);
    g_string_append_c(out, '\n');
}

void text_table(GString *out, const List *rows)
{
    g_autoptr(GArray) widths = g_array_new(FALSE, TRUE, sizeof(glong));
    FOR_EACH (const char, row, rows)
        widen_columns(widths, row);
    FOR_EACH (const char, row, rows)
        append_row(out, widths, row);
}
