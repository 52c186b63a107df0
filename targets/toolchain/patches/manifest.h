/* build_tools/patches/manifest.env: the upstream commit that Merlin's IREE is rebased onto. */
#pragma once

#include "core/op/workspace.h"

#define MANIFEST "build_tools/patches/manifest.env"
#define BASE_KEY "IREE_UPSTREAM_BASE"

typedef struct {
    char *source;   /* IREE's work tree */
    char *base;     /* or NULL */
    char *upstream; /* a URL */
    char *branch;   /* of the fork */
} Manifest;

/* Fails unless IREE is a work tree of its own, or if `needs_base` and there is none. */
Manifest *manifest_load(const Workspace *ws, bool needs_base, GError **error);
void manifest_free(Manifest *manifest);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Manifest, manifest_free)
