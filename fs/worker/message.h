/* Named values that pass between the mount's loop and a worker. Setting NULL sets nothing, and what
 * is absent reads as NULL or 0. */
#pragma once

#include "core/base/base.h"

typedef GVariantDict Message;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Message, g_variant_dict_unref)

Message *message_new(void);

void message_set_text(Message *message, const char *name, const char *text);
void message_set_int(Message *message, const char *name, int64_t value);
void message_set_bytes(Message *message, const char *name, const void *bytes, size_t size);
void message_set_error(Message *message, const char *name, const GError *error);

const char *message_text(Message *message, const char *name);
int64_t message_int(Message *message, const char *name);
GBytes *message_bytes(Message *message, const char *name); /* empty if absent */
GError *message_error(Message *message, const char *name); /* whose code is an errno */

/* Packing empties the message. */
GBytes *message_pack(Message *message);
Message *message_unpack(GBytes *packed);
