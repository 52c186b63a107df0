/* The one table of what the compiler and the importer are known to print: what each message means,
 * and the way out. */
#pragma once

#include "targets/iree/tool.h"
#include "targets/model/interface.h"

/* What a way out may depend on. */
typedef struct {
    const Workspace *ws;
    const Tool *tool;
    const char *input;          /* the file that it read */
    Words flags;                /* of the compiler */
    const List *lines;          /* those of its output that show the symptom */
    const char *onnx;           /* the model that this compile imported; or NULL */
    const List *dims;           /* NAME=N for each dimension that the import fixed; or NULL */
    const Interface *interface; /* of the compiler's input; or NULL */
} Failure;

typedef enum {
    FROM_COMPILER = 1 << 0,
    FROM_IMPORTER = 1 << 1,
    DESPITE_SUCCESS = 1 << 2, /* the tool may go on, and exit with 0 */
    ABOUT_OPERATION = 1 << 3, /* of the model, which may also fail for its shapes */
    FOLLOWS_CAUSE = 1 << 4,   /* its line says less than any other error does */
} SymptomTraits;

typedef struct {
    SymptomTraits traits;
    const char *sign;    /* in a line of the output */
    const char *pattern; /* a regular expression that the line must match as well; or NULL */
    const char *meaning; /* follows "the compiler" or "the importer" */
    const char *way_out;
    char *(*advise)(const Failure *failure); /* where the way out is not always the same */
} Symptom;

/* Where several are seen, the earliest row is the cause of the others. The last has no `sign`. */
extern const Symptom symptoms[];

char *symptom_way_out(const Symptom *symptom, const Failure *failure);
