/* A step whose files follow from its inputs, and can therefore come from the cache. */
#pragma once

#include "core/run/step.h"
#include "core/store/hash.h"

/* All that a product depends on. Each part has a name that reads well before "changed". */
typedef struct {
    Json *parts;
    GString *stamps;      /* of the files, to notice an edit that was undone again */
    char *doubt;          /* if set, why this cannot be cached */
    List *paths;          /* as given to inputs_add_path(), if this is set */
    bool names_its_place; /* the product holds the paths of the machine that makes it */
} Inputs;

Inputs *inputs_new(void);
void inputs_free(Inputs *inputs);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Inputs, inputs_free)

Hash inputs_key(const Inputs *inputs);

/* The cache's entry for a product with these inputs, or NULL. */
Json *inputs_look_up(const Workspace *ws, const Inputs *inputs);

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

/* Stands in for the `make` of all the products of a plan, and needs no CPU slot. */
struct Supplier {
    StepFunc await; /* waits until they are made, or else takes itself out of the plan */
    bool (*deliver)(Step *step, const Product *product, GString *transcript, GError **error);
};

/* Gives the directory and the job's artifacts the outputs: from the cache if it can, else by taking
 * a CPU slot and making them. For a STEP_PREPARES step. */
bool product_obtain(Step *step, const Product *product, GError **error);
