/* A growing list of owned strings that can be read as Words at any time. */
#pragma once

#include "core/base/base.h"

typedef GPtrArray List;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(List, g_ptr_array_unref)

List *list_new(void);
List *list_of(Words words);
void list_add(List *list, const char *text);
void list_addf(List *list, const char *format, ...) G_GNUC_PRINTF(2, 3);
void list_add_all(List *list, Words words);
bool list_has(const List *list, const char *text);

/* Sorts as people do ("3.9" before "3.10") and drops repeats. */
void list_sort(List *list);

Words list_words(const List *list);
char *list_join(const List *list, const char *separator);

/* For strings that are only looked up: a hash table that owns what g_hash_table_add() gives it. */
GHashTable *text_set_new(void);
