/* A step whose files follow from its inputs, and can therefore come from the cache. */
#pragma once

#include "core/run/step.h"
#include "core/store/hash.h"

/* All that a product depends on. Each part has a name that reads well before "changed". */
typedef struct {
    Json *parts;
    GString *stamps; /* of the files, to notice an edit that was undone again */
    char *doubt;     /* if set, why this cannot be cached */
} Inputs;

void inputs_add_text(Inputs *inputs, const char *name, const char *text);

/* A file's content, or all below a directory, or the fact that nothing is there. */
void inputs_add_path(Inputs *inputs, const char *name, const char *path);
void inputs_doubt(Inputs *inputs, const char *format, ...) G_GNUC_PRINTF(2, 3);

typedef struct {
    const char *directory; /* see outdir.h */
    Words outputs;         /* files and directories there, which need not all appear */
    const char *subject;   /* a miss is explained against the last product of this; or NULL */
    int memory_mib;        /* to make it */
    void (*describe)(Step *step, Inputs *inputs);
    bool (*make)(Step *step, GString *transcript, GError **error);
} Product;

/* Gives the directory and the job's artifacts the outputs: from the cache if it can, else by taking
 * a CPU slot and making them. For a STEP_PREPARES step. */
bool product_obtain(Step *step, const Product *product, GError **error);
