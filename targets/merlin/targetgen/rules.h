/* targetgen's decisions are the YAML files in rules/, which this expands in a scope: a JSON object
 * of names.
 *
 * A rule is a YAML value whose strings and keys are templates (template.h). A list within a list is
 * spliced into it. A mapping may have one of three keywords, anywhere among its keys:
 *
 *   if: TEST or TEST    its body if a test passes; otherwise its `else`, or nothing
 *   for: NAME in PATH   a list of its body for each item, in which `loop.index` counts from 1 and
 *                       `loop.previous` is the item before
 *   template: FILE      the text of templates/FILE.in; it takes no other key
 *
 * The body is the value of `then`, which allows no ordinary key beside it, or else the mapping of
 * the ordinary keys. A rule that gives nothing is left out of its list or mapping. A test is
 *
 *   PATH                the value is true, or not empty
 *   PATH is A B         the value is one of these words, or a list that holds one
 *   PATH begins A       the value is a string that begins so
 *
 * The order of keys has a meaning only at the top of a file that rules_apply() reads.
 *
 * Every path must be declared. What a spec leaves out is declared by the schema, which makes it
 * null or empty. A test of that, or of anything below it, fails, and a loop over it is empty; a
 * template that reads below a null needs an `if` around it. A path that nothing declares is a bug,
 * and aborts with the rule's file and line. tests/unit/rules.c looks for those in every branch of
 * every rule, and lists what the C code puts in each scope. */
#pragma once

#include "core/base/json.h"

#define RULES_DIRECTORY "targets/merlin/targetgen/rules"
#define TEMPLATES_DIRECTORY "targets/merlin/targetgen/templates"

/* Sets each key of rules/FILE.yaml in the scope, from the top down, so that a rule can use those
 * above it. One that gives nothing becomes null. */
void rules_apply(const char *file, Json *scope);

/* The value of one dotted key of that file; NULL for nothing. */
Json *rules_value(const char *file, const char *key, const Json *scope);

/* Appends a mapping of rules/reports.yaml as `key value` lines. */
void rules_report(GString *out, const char *report, const Json *scope);
