/* Checking YAML against a table of fields, with every problem reported at once. */
#pragma once

#include "core/base/yaml_edit.h"

typedef enum {
    FIELD_MAP,
    FIELD_TABLE, /* a mapping, or anything empty or false */
    FIELD_BOOLEAN,
    FIELD_INTEGER,
    FIELD_STRING,
    FIELD_NOTE, /* a string that may be empty */
    FIELD_NAME,
    FIELD_FILE_NAME,
    FIELD_PATH,
    FIELD_STRINGS,
    FIELD_STRING_OR_LIST,
    FIELD_TILES,
    FIELD_LIST,
    FIELD_RECORDS, /* a list of mappings, whose fields are the rows below it */
    FIELD_ANY,
} FieldType;

typedef enum { NEEDED, OPTIONAL, NULLABLE /* optional, and null is the same as absent */ } Presence;

typedef struct {
    const char *path; /* dotted */
    FieldType type;
    Presence presence;
    Words choices;
} Field;

typedef struct {
    GString *lines; /* FILE:LINE: FIELD: PROBLEM */
    int errors;     /* the other lines are warnings */
} Problems;

/* The document, with optional fields that it lacks set to [], {} or null. Unknown keys are errors
 * at the top; below it they are kept, unless they look misspelt. */
Json *schema_read(const Field *fields, const Yaml *root, Problems *problems);

/* Adds `*cause` as an error, and clears it. */
void problems_take(Problems *problems, GError **cause);

/* Fails with all the lines if any is an error. */
bool problems_check(const Problems *problems, GError **error);
