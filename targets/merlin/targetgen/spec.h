/* A hardware spec, with the deployment overlay that goes with it, if any. */
#pragma once

#include "core/op/workspace.h"
#include "targets/merlin/targetgen/schema.h"

#define SPEC_SIZE_LIMIT (256 << 10) /* bytes, with every alias expanded */

extern const Field capability_fields[];
extern const Field overlay_fields[];

typedef struct {
    char *directory; /* of the capability file */
    YamlDoc *capability, *overlay;
    List *files; /* all that was read: those two, and the fragments */
    Json *scope; /* their sections and `spec_paths`, and all that rules have derived from them */
    Problems problems;
} Spec;

/* Checks both files and applies rules/plan.yaml. `overlay` may be NULL. */
Spec *spec_load(const Workspace *ws, const char *capability, const char *overlay, GError **error);
void spec_free(Spec *spec);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Spec, spec_free)

const char *spec_name(const Spec *spec);

/* A key of the overlay's `deployment`; NULL without an overlay. */
const char *spec_deployment(const Spec *spec, const char *key);

/* Any YAML of a user's, within SPEC_SIZE_LIMIT. `name` is the file's, for messages. */
YamlDoc *spec_parse(const char *name, const char *text, size_t size, GError **error);
YamlDoc *spec_read(const Workspace *ws, const char *path, GError **error);
