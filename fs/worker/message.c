#include "fs/worker/message.h"

Message *message_new(void)
{
    return g_variant_dict_new(NULL);
}

/* Text goes as a byte string, since paths and lines need not be UTF-8. */
void message_set_text(Message *message, const char *name, const char *text)
{
    if (text)
        g_variant_dict_insert_value(message, name, g_variant_new_bytestring(text));
}

void message_set_int(Message *message, const char *name, int64_t value)
{
    g_variant_dict_insert_value(message, name, g_variant_new_int64(value));
}

void message_set_bytes(Message *message, const char *name, const void *bytes, size_t size)
{
    GVariant *array = g_variant_new_fixed_array(G_VARIANT_TYPE_BYTE, bytes, size, 1);
    g_variant_dict_insert_value(message, name, array);
}

void message_set_error(Message *message, const char *name, const GError *error)
{
    if (error)
        g_variant_dict_insert(message, name, "(i^ay)", error_to_errno(error), error->message);
}

const char *message_text(Message *message, const char *name)
{
    g_autoptr(GVariant) value = g_variant_dict_lookup_value(message, name, NULL);
    return value ? g_variant_get_bytestring(value) : NULL;
}

int64_t message_int(Message *message, const char *name)
{
    g_autoptr(GVariant) value = g_variant_dict_lookup_value(message, name, NULL);
    return value ? g_variant_get_int64(value) : 0;
}

GBytes *message_bytes(Message *message, const char *name)
{
    g_autoptr(GVariant) value = g_variant_dict_lookup_value(message, name, NULL);
    return value ? g_variant_get_data_as_bytes(value) : g_bytes_new(NULL, 0);
}

GError *message_error(Message *message, const char *name)
{
    int code = 0;
    g_autofree char *text = NULL;
    if (!g_variant_dict_lookup(message, name, "(i^ay)", &code, &text))
        return NULL;
    return g_error_new_literal(FAILURE, code, text);
}

GBytes *message_pack(Message *message)
{
    g_autoptr(GVariant) values = g_variant_ref_sink(g_variant_dict_end(message));
    return g_variant_get_data_as_bytes(values);
}

Message *message_unpack(GBytes *packed)
{
    g_autoptr(GVariant) values =
        g_variant_ref_sink(g_variant_new_from_bytes(G_VARIANT_TYPE_VARDICT, packed, TRUE));
    return g_variant_dict_new(values);
}
