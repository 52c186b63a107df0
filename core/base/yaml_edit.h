/* Reading YAML as JSON, and changing one value of a file that a person keeps. */
#pragma once

#include "core/base/yaml.h"
#include "core/base/yaml_write.h"

/* JSON's null for NULL. Dates, and numbers that JSON cannot hold, become strings. */
Json *yaml_to_json(const Yaml *node);

/* Gives the key at `path` that value, making what is missing on the way. Every comment stays, and
 * so do the bytes of all other entries; a replaced value of several lines becomes a comment. The
 * result is parsed again, and `text` is left alone unless exactly that value has changed. */
bool yaml_edit(GString *text, const char *file, Words path, const Json *value, GError **error);
