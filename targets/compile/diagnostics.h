/* Reading what IREE's tools print, since they often go on after an error and exit with 0. */
#pragma once

#include "targets/compile/symptoms.h"

typedef struct Diagnostics Diagnostics;
Diagnostics *diagnostics_new(SymptomTraits tool); /* FROM_COMPILER or FROM_IMPORTER */
void diagnostics_free(Diagnostics *diagnostics);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Diagnostics, diagnostics_free)

void diagnostics_add_line(Diagnostics *diagnostics, const char *line);

/* Its lists last as long as the Diagnostics. */
typedef struct {
    const Symptom *symptom; /* NULL if none is known */
    const List *lines;      /* those of the output that show it, or else the errors */
    const List *places;     /* the errors and their notes, which say where; or NULL */
} Problem;

/* Why an exit status of 0 is not to be believed, if there is a `symptom`. With
 * `with_substitutions`, it also counts if an executable that flags ask to substitute was not found.
 */
Problem diagnostics_despite_success(Diagnostics *diagnostics, bool with_substitutions);

Problem diagnostics_of_failure(const Diagnostics *diagnostics);
