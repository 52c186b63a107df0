/* Copies of a job's artifacts, put into an output directory once they are all there. */
#pragma once

#include "core/plan/plan.h"
#include "core/store/privacy.h"

typedef struct {
    const char *directory;
    Json *files;           /* name: hash */
    const char *artifacts; /* the directory that has them, among the job's artifacts; or NULL */
    Words dumps; /* directories, in which our earlier files go even if none replaces them */
    Readers readers;
} Delivery;

/* The first file at or below `name` that is not one of ours and differs from what is to come, if
 * that is known yet; or NULL. */
char *delivery_find_foreign(const Plan *plan, const Delivery *delivery, const char *name);

/* Takes the directory, replaces what differs, and lets go of it. */
bool delivery_make(const Plan *plan, const Delivery *delivery, GError **error);
