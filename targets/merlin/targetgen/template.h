/* The part of Jinja that prompt fragments use: `{{ a.b | filter }}` and `{# comments #}`. All else
 * is an error. Values are never read as templates themselves. */
#pragma once

#include "core/base/json.h"

typedef struct {
    const char *file; /* for messages */
    int line;         /* on which `text` begins */
    const char *text;
    size_t limit; /* of the result, in bytes; 0 for none */
} Template;

/* The value at a dotted path, or NULL. In a list, a number picks an item, and a key gives that of
 * every item, flattened. */
Json *template_lookup(const Json *scope, const char *path);
List *template_lookup_list(const Json *scope, const char *path); /* its strings */

/* Without a scope, this only checks the syntax. */
bool template_render(const Template *template, const Json *scope, GString *out, GError **error);

/* The text, except that a template which is one expression gives that value, of whatever type. */
Json *template_value(const Template *template, const Json *scope, GError **error);

/* Appends a value as a template shows it. */
void template_show(GString *out, const Json *value);

/* Appends an item to a list, or all the items of another list. */
void template_splice(Json *list, Json *value);
