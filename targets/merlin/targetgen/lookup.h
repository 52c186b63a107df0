/* Dotted paths into JSON, as rules and templates write them. In a list, a number picks an item, and
 * a key gives that of every item, flattened. */
#pragma once

#include "core/base/json.h"

/* A new reference to the value at that path, or NULL. */
Json *lookup(const Json *scope, const char *path);

/* The strings of the list at that path. */
List *lookup_strings(const Json *scope, const char *path);

/* Fails, naming the first part of the path that is missing. */
Json *lookup_required(const Json *scope, const char *path, GError **error);

/* Likewise, except that all below a null is null. */
Json *lookup_declared(const Json *scope, const char *path, GError **error);

/* Appends an item to a list, or all the items of another list. NULL adds nothing. */
void json_splice(Json *list, Json *value);
