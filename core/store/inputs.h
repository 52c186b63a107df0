/* What goes into a cache key. */
#pragma once

#include "core/base/json.h"
#include "core/hash/hash.h"

/* All that a product depends on. Each part has a name that reads well before "changed". */
typedef struct {
    Json *parts;
    GString *stamps;        /* of the files, to notice an edit that was undone again */
    char *doubt;            /* if set, why this cannot be cached */
    List *paths;            /* as given to inputs_add_path() */
    bool holds_local_paths; /* the product holds the paths of the machine that makes it */
    size_t names_left;      /* how many more names may be read from directories */
} Inputs;

Inputs *inputs_new(void);
void inputs_free(Inputs *inputs);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Inputs, inputs_free)

char *inputs_text(const Inputs *inputs);
Hash inputs_key(const Inputs *inputs);

void inputs_add_text(Inputs *inputs, const char *name, const char *text);

/* A file's content, or all below a directory, or the fact that nothing is there. */
void inputs_add_path(Inputs *inputs, const char *name, const char *path);

/* For a part that sums up several files. */
Hash inputs_hash_file(Inputs *inputs, const char *path);

/* Says why this cannot be cached, unless a reason has been given already. */
void inputs_doubt(Inputs *inputs, const char *format, ...) G_GNUC_PRINTF(2, 3);
