/* YAML 1.1 as PyYAML reads it, with lines for messages and limits against hostile files.
 * A document is immutable, so threads may share it. */
#pragma once

#include "core/base/list.h"

#define YAML_SIZE_LIMIT (1 << 20)
#define YAML_DEPTH_LIMIT 64
#define YAML_NODE_LIMIT 200000 /* with every alias expanded */
#define YAML_TEXT_LIMIT_MIB 8  /* likewise */

typedef enum {
    YAML_NULL,
    YAML_BOOL,
    YAML_INT,
    YAML_FLOAT,
    YAML_DATE,
    YAML_STRING,
    YAML_LIST,
    YAML_MAP
} YamlKind;

typedef struct Yaml {
    YamlKind kind;
    const char *file;
    int line;
    char *text;       /* a scalar as written, else NULL */
    GPtrArray *items; /* of Yaml: a list's items, or a mapping's values */
    GPtrArray *keys;  /* of Yaml: a mapping's keys, with merges applied and no repeats */
} Yaml;

typedef struct {
    const Yaml *root; /* YAML_NULL for an empty file */
    char *file;
    GString *source;
    GPtrArray *nodes;
} YamlDoc;

YamlDoc *yaml_parse(const char *file, const char *text, size_t size, GError **error);

/* These parse only if that file's content is new to this process. */
YamlDoc *yaml_parse_once(const char *path, const GString *text, GError **error);
YamlDoc *yaml_load(const char *path, GError **error);

void yaml_doc_unref(YamlDoc *doc);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(YamlDoc, yaml_doc_unref)

/* These take NULL for a node, and give NULL for what is absent or null. */
const Yaml *yaml_get(const Yaml *map, const char *key);
const Yaml *yaml_find(const Yaml *map, const char *dotted_keys);
const char *yaml_text(const Yaml *map, const char *dotted_keys);
List *yaml_keys(const Yaml *map);

bool yaml_is_true(const Yaml *node);

/* The type that a scalar has when it is written without quotes. */
YamlKind yaml_plain_kind(const char *text);

/* Fails with `FILE:LINE: WHAT must be a list, not ...` unless the node is absent, null or of that
 * kind. */
bool yaml_expect(const Yaml *node, YamlKind kind, const char *what, GError **error);
const char *yaml_kind_name(YamlKind kind);

/* These fail with `FILE:LINE: unknown KIND 'NAME'; did you mean ...`. `name` may be NULL. */
bool yaml_expect_among(const Yaml *node, const char *kind, const char *name, Words known,
                       GError **error);
bool yaml_expect_keys(const Yaml *map, Words known, GError **error);
