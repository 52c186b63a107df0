/* The execution bundle: each task with its prompt, from our text and the spec's own fragments. */
#pragma once

#include "targets/merlin/targetgen/spec.h"

typedef struct {
    const char *backend;
    const char *agent;   /* or NULL */
    const char *prompts; /* the directory, or NULL */
} Prompting;

Json *bundle_make(const Workspace *ws, Spec *spec, Prompting prompting, GError **error);

/* Finds the errors in the spec's fragments. */
bool bundle_check(const Workspace *ws, Spec *spec, GError **error);
