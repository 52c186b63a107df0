#include "core/commands/capacity.h"

#include "core/base/text.h"
#include "core/plan/link.h"

#define MOST_SLOTS 4096

static bool means_default(const char *value)
{
    return !*value || g_ascii_strcasecmp(value, "default") == 0;
}

static bool store(const Args *args, const char *name, const char *value, GError **error)
{
    if (!store_set_setting(args->ws, name, means_default(value) ? NULL : value, error))
        return false;
    link_look(args->ws, 0);
    return true;
}

bool capacity_show_slots(const Args *args, GString *out, GError **error)
{
    g_string_append_printf(out, "%" G_GINT64_FORMAT "\n", needs_slots(args->ws));
    return true;
}

bool capacity_store_slots(const Args *args, const char *text, GError **error)
{
    g_autofree char *value = text_clean_line(text);
    if (!means_default(value) && !g_ascii_string_to_signed(value, 10, 1, MOST_SLOTS, NULL, NULL))
        return fail_syntax(error,
                           "slots takes a number from 1 to %d, or `default` for one for each core",
                           MOST_SLOTS);
    return store(args, "slots", value, error);
}

bool capacity_show_memory(const Args *args, GString *out, GError **error)
{
    g_string_append_printf(out, "%" G_GINT64_FORMAT "M\n", needs_memory_mib(args->ws));
    return true;
}

bool capacity_store_memory(const Args *args, const char *text, GError **error)
{
    g_autofree char *value = text_clean_line(text);
    int64_t bytes = 0;
    if (!means_default(value) && !text_parse_size(value, &bytes, error))
        return false;
    return store(args, "memory", value, error);
}

bool capacity_answer_slots(const Args *args, GString *out, GError **error)
{
    const char *value = arg_text(args, "value");
    if (value && !capacity_store_slots(args, value, error))
        return false;
    return capacity_show_slots(args, out, error);
}

bool capacity_answer_memory(const Args *args, GString *out, GError **error)
{
    const char *value = arg_text(args, "value");
    if (value && !capacity_store_memory(args, value, error))
        return false;
    return capacity_show_memory(args, out, error);
}
