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

bool template_render(const Template *template, const Json *scope, GString *out, GError **error);

/* The text, except that a template which is one expression gives that value, of whatever type. */
Json *template_value(const Template *template, const Json *scope, GError **error);

/* Checks the syntax without a scope. Adds the path of each expression to `paths`, if given. */
bool template_check(const Template *template, List *paths, GError **error);
