/* Writing YAML, and changing one value of a file that a person keeps. Values are given as JSON. */
#pragma once

#include "core/base/json.h"
#include "core/base/yaml.h"

/* JSON's null for NULL. Dates, and numbers that JSON cannot hold, become strings. */
Json *yaml_to_json(const Yaml *node);

/* Appends `key: value` in block style, at that column. */
void yaml_append_entry(GString *out, int column, const char *key, const Json *value);

/* Gives the key at `path` that value, making what is missing on the way. Every comment stays, and
 * so do the bytes of all other entries; a replaced value of several lines becomes a comment. The
 * result is parsed again, and `text` is left alone unless exactly that value has changed. */
bool yaml_edit(GString *text, const char *file, Words path, const Json *value, GError **error);

/* The value at `path` below a mapping, or NULL. */
Json *json_find(const Json *object, Words path);
