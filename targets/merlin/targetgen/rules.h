/* targetgen's decisions are the tables in rules/, which this fills in from a scope.
 *
 * A rule is a YAML value whose strings and keys are templates (template.h), and in which a mapping
 * may begin with:
 *
 *   if: TEST or TEST     its value is `then`, or the rest of it; otherwise `else`, or nothing
 *   for: NAME in PATH    a list of `then`, or the rest of it, for each item; `loop` has the item's
 *                        `index` from 1, and the `previous` one
 *   template: FILE       the text of templates/FILE.in
 *
 * A test is `PATH` (true, or not empty), `PATH is A B` (equals or holds one of them) or
 * `PATH begins A`. A list within a list is spliced into it. */
#pragma once

#include "core/base/json.h"

/* Sets each key of rules/FILE.yaml in the scope, in order, so that later ones can use it. */
void rules_apply(const char *file, Json *scope);

/* The value of one dotted key of that file; NULL for nothing. */
Json *rules_value(const char *file, const char *key, const Json *scope);

/* Appends a mapping of rules/reports.yaml as `key value` lines. */
void rules_report(GString *out, const char *report, const Json *scope);
