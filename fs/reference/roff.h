/* A man page from the little Markdown that the reference uses: `##` and `###` headings, paragraphs,
 * indented examples, "- `term`: text" items, code in backticks, and backslash escapes. */
#pragma once

#include "core/base/base.h"

void roff_append(GString *out, const char *section, const char *markdown);
