#include "recipes/run/output/receiver.h"

#include "core/base/text.h"
#include "core/hash/hash.h"
#include "recipes/run/output/markers.h"

#define BASE64 G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "+/="
#define MOST_ENCODED (256 << 20) /* bytes of base64 in one log */

void receiver_clear(Receiver *receiver)
{
    g_clear_pointer(&receiver->encoded, text_free);
}

/* A message of the kernel's begins with `[` and may cut into a line, which then goes on in the
 * next. */
bool receiver_take_encoded(Receiver *receiver, const char *line)
{
    size_t length = strspn(line, BASE64);
    if (!receiver->encoded || (line[length] && line[length] != '['))
        return false;
    receiver->encoded_count += length;
    if (receiver->encoded_count <= MOST_ENCODED)
        g_string_append_len(receiver->encoded, line, (gssize)length);
    return true;
}

static void begin_encoded(Receiver *receiver, Outcome *outcome, const char *rest)
{
    receiver_clear(receiver);
    receiver->encoded = g_string_new(NULL);
}

/* What was encoded counts only if it is whole and none before it is missing. `rest` has its number
 * and its hash. */
static GBytes *finish_encoded(Receiver *receiver, const char *rest, guint next_number)
{
    if (!receiver->encoded)
        return NULL;
    gsize size = 0;
    guchar *decoded = g_base64_decode(receiver->encoded->str, &size);
    receiver_clear(receiver);
    g_autofree char *expected =
        g_strdup_printf("%u %s", next_number, hash_bytes(decoded, size).hex);
    g_autoptr(GBytes) bytes = g_bytes_new_take(decoded, size);
    return g_str_has_prefix(rest, expected) ? g_steal_pointer(&bytes) : NULL;
}

static void take_output_end(Receiver *receiver, Outcome *outcome, const char *rest)
{
    g_autoptr(GBytes) bytes = finish_encoded(receiver, rest, outcome->outputs->len);
    if (!bytes)
        return;
    gsize size = 0;
    const char *text = g_bytes_get_data(bytes, &size);
    g_ptr_array_add(outcome->outputs, g_string_new_len(text, (gssize)size));
}

static void take_file_end(Receiver *receiver, Outcome *outcome, const char *rest)
{
    GBytes *bytes = finish_encoded(receiver, rest, outcome->files->len);
    if (bytes)
        g_ptr_array_add(outcome->files, bytes);
}

static void take_too_large(Receiver *receiver, Outcome *outcome, const char *rest)
{
    receiver->unsent_bytes = g_ascii_strtoll(rest, NULL, 10);
}

static void take_peak(Receiver *receiver, Outcome *outcome, const char *rest)
{
    char *unit = NULL;
    int64_t kib = g_ascii_strtoll(rest, &unit, 10);
    if (streq(unit, " KiB") && kib > 0 && kib <= G_MAXINT64 >> 10)
        outcome_note_peak_memory(outcome, kib << 10);
}

static const struct {
    const char *prefix;
    void (*take)(Receiver *receiver, Outcome *outcome, const char *rest);
} markers[] = {
    {GUEST_OUTPUT, begin_encoded},     {GUEST_OUTPUT_END " ", take_output_end},
    {GUEST_FILE, begin_encoded},       {GUEST_FILE_END " ", take_file_end},
    {GUEST_TOO_LARGE, take_too_large}, {GUEST_PEAK " ", take_peak},
};

bool receiver_take_marker(Receiver *receiver, Outcome *outcome, const char *line)
{
    if (!g_str_has_prefix(line, GUEST_MARK))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(markers); i++) {
        if (g_str_has_prefix(line, markers[i].prefix)) {
            markers[i].take(receiver, outcome, line + strlen(markers[i].prefix));
            return true;
        }
    }
    return false;
}

void receiver_end_run(Receiver *receiver, Outcome *outcome)
{
    Result *result = outcome->result;
    /* A process that failed before any timing may not have come to its peak. */
    if (result->exit_code > 0 && !result->measurements->len)
        result->peak_memory = NO_NUMBER;
    if (receiver->unsent_bytes && result->verdict == VERDICT_PASSED) {
        result->verdict = VERDICT_UNKNOWN;
        outcome->complaint = g_strdup_printf(
            "the outputs have %.1f MiB, and only %d MiB can come over the console; give smaller "
            "inputs, or only time the model, with --no-check and without --save-outputs",
            (double)receiver->unsent_bytes / (1 << 20), GUEST_OUTPUT_LIMIT >> 20);
    }
    receiver->unsent_bytes = 0;
    receiver_clear(receiver);
}
