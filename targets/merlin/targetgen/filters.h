/* What templates do with values: the filters of `{{ a.b | filter }}`, and showing the result. */
#pragma once

#include "core/base/json.h"

typedef struct Filter Filter;

const Filter *filter_find(const char *name, GError **error);

/* Gives a new reference. */
Json *filter_apply(const Filter *filter, Json *value, GError **error);

/* Appends a string as it is, and other values as JSON. */
void value_show(GString *out, const Json *value);
