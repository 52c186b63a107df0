/* Writing JSON values as YAML that PyYAML reads back the same, and that people like to read. */
#pragma once

#include "core/base/json.h"

/* These append whole lines in block style, at that column: `key: value`, or `- item` for each. */
void yaml_append_entry(GString *out, int column, const char *key, const Json *value);
void yaml_append_items(GString *out, int column, const Json *list);

/* These append a part of one line. `in_flow` says that it stands between brackets. */
void yaml_append_inline(GString *out, const Json *value, bool in_flow);
void yaml_append_key(GString *out, const char *key, bool in_flow); /* with its colon */
