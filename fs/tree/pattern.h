/* The patterns of the tree: the paths in all tables, such as `compile/{target}/in`, merged into one
 * tree of names. It is built once and then constant, so the mount's loop can use it. Which paths
 * exist right now is for entry.h to say. */
#pragma once

#include "core/op/operation.h"

typedef struct Pattern {
    char *name;                   /* "compile", or "{target}" */
    const Collection *collection; /* whose members a name in braces stands for */
    GPtrArray *children;
    View view;           /* from a table, or derived from the operation */
    const Operation *op; /* or NULL */
    bool is_place;       /* a directory with a trigger: commands belong to it */
    bool is_common;      /* one of the files of common_files.h */
} Pattern;

const Pattern *pattern_root(void);

/* The child of that name, or else the one that stands for a collection, or NULL. */
const Pattern *pattern_child(const Pattern *directory, const char *name);

/* The pattern that a path would have if it existed, or NULL. */
const Pattern *pattern_find(const char *path);

bool pattern_is_directory(const Pattern *pattern);
bool pattern_is_writable(const Pattern *pattern);
bool pattern_is_job(const Pattern *pattern); /* whether it is `{job}` */
mode_t pattern_mode(const Pattern *pattern);

/* How manuals say that it is used: touch, write, set, link or read; "" for a directory. */
const char *pattern_use(const Pattern *pattern);

/* The collection that `{name}` means to a subject, or NULL. The subject's own comes first, so that
 * it can narrow another's. */
const Collection *pattern_collection(const Subject *subject, const char *name);

/* Paths of the tree have no leading slash, and that of the top is "". */
char *tree_path_parent(const char *path);
