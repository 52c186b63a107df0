/* Shorthands over jansson. Getters take NULL for an object and give NULL or 0 for what is absent.
 */
#pragma once

#include "core/base/list.h"

#include <jansson.h>

typedef json_t Json;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Json, json_decref)

/* A string with any invalid UTF-8 replaced; JSON's null for NULL. */
Json *json_text(const char *text);
Json *json_from_words(Words words);
List *json_to_list(const Json *array);

const char *json_get_text(const Json *object, const char *key);
int64_t json_get_int(const Json *object, const char *key);
void json_set_text(Json *object, const char *key, const char *text);

/* Appends the value and a newline. `flags` are jansson's. */
void json_append(GString *out, const Json *value, size_t flags);

Json *json_read_file(const char *path, GError **error);
bool json_write_file(const char *path, const Json *value, size_t flags, GError **error);
