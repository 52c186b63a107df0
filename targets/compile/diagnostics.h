/* Reading what IREE's tools print, since they often go on after an error and exit with 0. */
#pragma once

#include "core/base/base.h"

typedef struct Diagnostics Diagnostics;
Diagnostics *diagnostics_new(void);
void diagnostics_free(Diagnostics *diagnostics);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Diagnostics, diagnostics_free)

void diagnostics_add_line(Diagnostics *diagnostics, const char *line);

/* Its texts last as long as the Diagnostics. */
typedef struct {
    const char *meaning; /* follows "the compiler"; NULL if there is no problem */
    const char *lines;   /* those of the output that show it */
    const char *way_out; /* NULL if that is another compiler */
} Problem;

/* Why an exit status of 0 is not to be believed. With `with_substitutions`, it also counts if an
 * executable that flags ask to substitute was not found. */
Problem diagnostics_despite_success(const Diagnostics *diagnostics, bool with_substitutions);

/* What is known of a failure, beyond the errors that were printed. */
Problem diagnostics_of_failure(const Diagnostics *diagnostics);
