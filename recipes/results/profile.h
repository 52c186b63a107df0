/* Where a model's time goes: a result's dispatches, and what may be said of them. */
#pragma once

#include "recipes/results/result.h"

/* It points into its result. */
typedef struct {
    GPtrArray *rows; /* of Measurement, hottest first: at least one, all named, all in `unit` */
    const char *unit;
    const char *kind; /* PROFILE_IN_CALL or one of its like, also for a result that does not say */
    double sum;
    bool has_shares; /* a row's cost divided by the sum is its share of a call */
} Profile;

/* NULL for a result without dispatches. */
Profile *profile_of(const Result *result);
void profile_free(Profile *profile);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Profile, profile_free)

/* `vector`, `accelerator`, both with a comma, or `scalar`; NULL if that is not known. */
const char *profile_code_of(const Measurement *row);

/* `FILE:LINE`, or NULL. The caller frees it. */
char *profile_line_of(const Measurement *row);

/* Appends a line on how it was measured, and a table of the hottest rows, or of all for 0. Appends
 * nothing for a result without dispatches. */
void profile_append(GString *out, const Result *result, guint most_rows);
