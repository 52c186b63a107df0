/* The pattern of the tree: the path patterns of all tables, merged. Built once, then constant. */
#pragma once

#include "core/op/operation.h"

typedef struct Pattern {
    char *name;                   /* as in the pattern */
    const Collection *collection; /* if that is a {name} */
    GPtrArray *children;
    View view;           /* made up for an operation */
    const Operation *op; /* or NULL */
    bool is_place;       /* a directory with a trigger */
    bool is_common;      /* a file that any directory with a trigger gets */
} Pattern;

const Pattern *pattern_root(void);

/* The child of that name, or else the one that stands for a collection, or NULL. */
const Pattern *pattern_child(const Pattern *directory, const char *name);

/* The pattern that a path would have if it existed, or NULL. */
const Pattern *pattern_find(const char *path);
char *tree_path_parent(const char *path); /* "" for a name at the top */

bool pattern_is_directory(const Pattern *pattern);
bool pattern_is_writable(const Pattern *pattern);
mode_t pattern_mode(const Pattern *pattern);
const char *
pattern_use(const Pattern *pattern); /* touch, write, set, link or read; "" for a directory */

/* The subject's own comes first, so that it can narrow another's. NULL if there is none. */
const Collection *pattern_collection(const Subject *subject, const char *name);
