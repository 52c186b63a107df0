/* A step whose files follow from its inputs, and can therefore come from the cache. */
#pragma once

#include "core/plan/step.h"
#include "core/store/inputs.h"

/* The cache's entry for a product with these inputs, or NULL. */
Json *inputs_look_up(const Workspace *ws, const Inputs *inputs);

/* Where the step's `input` gets its content. */
typedef enum {
    INPUT_IS_FILE,     /* in the product's directory, which is the job's own and gets the outputs */
    INPUT_IS_ARTIFACT, /* of the name that it would have there */
    INPUT_STAYS,       /* the command reads it where it is */
} ProductInput;

typedef struct {
    const char *directory; /* as the step's command names it */
    Words outputs;         /* files and directories there, which need not all appear */
    const char *subject;   /* a miss is explained against the last product of this; or NULL */
    int memory_mib;        /* to make it */
    void (*describe)(Step *step, Inputs *inputs);
    /* Meanwhile the step's command names a private directory instead; see workdir.h. */
    bool (*make)(Step *step, GString *transcript, GError **error);
    ProductInput input;
    Words named;              /* outputs whose paths may be written into the others */
    Words dumps;              /* outputs that become artifacts even if the making fails */
    Json *files;              /* if set, gets the name and hash of each new artifact */
    const char *subject_kind; /* what the subject is, in "the first time for this ..." */
} Product;

/* Stands in for the `make` of all the products of a plan, and needs no CPU slot. */
struct RemoteMaker {
    StepFunc await; /* waits until they are made, or else takes itself out of the plan */
    bool (*deliver)(Step *step, const Product *product, GString *transcript, GError **error);
    void *data; /* for those two */
};

/* Makes the outputs artifacts of the job: from the cache if it can, else by taking a CPU slot and
 * making them. For a STEP_PREPARES step. */
bool product_obtain(Step *step, const Product *product, GError **error);
