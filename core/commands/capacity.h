/* The two settings that say how much the workspace's jobs may use together: CPU slots and memory.
 */
#pragma once

#include "core/op/args.h"

/* As files of the tree. */
bool capacity_show_slots(const Args *args, GString *out, GError **error);
bool capacity_store_slots(const Args *args, const char *text, GError **error);
bool capacity_show_memory(const Args *args, GString *out, GError **error);
bool capacity_store_memory(const Args *args, const char *text, GError **error);

/* As commands, which store the option `value` if it is given, and then show the setting. */
bool capacity_answer_slots(const Args *args, GString *out, GError **error);
bool capacity_answer_memory(const Args *args, GString *out, GError **error);
