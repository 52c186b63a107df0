/* Reading the notation that rules.h describes, both to expand a rule and to check it. */
#pragma once

#include "core/base/yaml.h"

/* The values of a mapping's keywords; NULL for those that it lacks. */
typedef struct {
    const Yaml *condition; /* `if` */
    const Yaml *loop;      /* `for` */
    const Yaml *template;
    const Yaml *then;
    const Yaml *otherwise; /* `else` */
} Keywords;

bool notation_is_keyword(const char *key);

/* Fails if they do not go together. */
bool notation_read_keywords(const Yaml *map, Keywords *keywords, GError **error);

typedef enum { TEST_TRUE, TEST_IS, TEST_BEGINS } TestKind;

typedef struct {
    TestKind kind;
    char *path;
    List *words; /* after the verb */
} Test;

/* Of Test: those of an `if`, of which one must pass. */
GPtrArray *notation_read_tests(const Yaml *condition, GError **error);

/* The two words of `for: NAME in PATH`, for the caller to free. */
bool notation_read_loop(const Yaml *loop, char **name, char **path, GError **error);
