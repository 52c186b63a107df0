/* Named YAML files: the built-in ones, which a workspace's own add to or replace. */
#pragma once

#include "core/base/yaml.h"
#include "core/op/workspace.h"

typedef struct {
    const char *kind;      /* for messages */
    const char *directory; /* below the root */
    const char *built_in;  /* in the source tree */
} Catalog;

List *catalog_list(const Catalog *catalog, const Workspace *ws);
bool catalog_has(const Catalog *catalog, const Workspace *ws, const char *name);

/* The directories in which a change may change the list, or the file of `name` if that is set. */
List *catalog_sources(const Catalog *catalog, const Workspace *ws, const char *name);

/* The workspace's file of that name; NULL if it has none. */
char *catalog_path(const Catalog *catalog, const Workspace *ws, const char *name);
int64_t catalog_time(const Catalog *catalog, const Workspace *ws, const char *name);

GString *catalog_read(const Catalog *catalog, const Workspace *ws, const char *name,
                      GError **error);

/* Appends the text of that name. */
bool catalog_show(const Catalog *catalog, const Workspace *ws, const char *name, GString *out,
                  GError **error);

/* Parses it, and fails unless its root is a mapping. */
YamlDoc *catalog_load(const Catalog *catalog, const Workspace *ws, const char *name,
                      GError **error);
