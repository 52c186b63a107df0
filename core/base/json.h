/* Shorthands over jansson. Getters take NULL for an object, and give NULL or 0 for what is
 * absent. */
#pragma once

#include "core/base/list.h"

#include <jansson.h>

typedef json_t Json;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Json, json_decref)

/* A string with any invalid UTF-8 replaced; JSON's null for NULL. */
Json *json_text(const char *text);
Json *json_from_words(Words words);
List *json_to_list(const Json *array);

/* The value that these keys lead to, one below the other. */
Json *json_find(const Json *object, Words path);
const char *json_get_text(const Json *object, const char *key);
int64_t json_get_int(const Json *object, const char *key);
double json_get_real(const Json *object, const char *key);

/* These store JSON's null for NULL. The object takes a reference of its own to `value`. */
void json_set_text(Json *object, const char *key, const char *text);
void json_set_value(Json *object, const char *key, Json *value);
/* These leave the key out for NULL. */
void json_set_optional_text(Json *object, const char *key, const char *text);
void json_set_optional_value(Json *object, const char *key, Json *value);

void json_set_int(Json *object, const char *key, int64_t number);
/* Leaves the key out for an infinity or a NaN, which JSON cannot hold. */
void json_set_real(Json *object, const char *key, double number);
void json_set_bool(Json *object, const char *key, bool flag);
void json_set_words(Json *object, const char *key, Words words);

/* Appends the value and a newline. `flags` are jansson's. */
void json_append(GString *out, const Json *value, size_t flags);

Json *json_read_file(const char *path, GError **error);
bool json_write_file(const char *path, const Json *value, size_t flags, GError **error);
