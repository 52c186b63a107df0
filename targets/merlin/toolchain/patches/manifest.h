/* build_tools/patches/manifest.env: the upstream commit that Merlin's IREE is rebased onto. */
#pragma once

#include "core/op/workspace.h"

#define MANIFEST "build_tools/patches/manifest.env"
#define BASE_KEY "IREE_UPSTREAM_BASE"

typedef struct {
    char *source;   /* IREE's work tree */
    char *base;     /* a commit of upstream */
    char *upstream; /* a URL */
    char *branch;   /* of the fork */
} Manifest;

/* Fails unless IREE is a work tree of its own, and there is a base. */
Manifest *manifest_load(const Workspace *ws, GError **error);
void manifest_free(Manifest *manifest);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Manifest, manifest_free)
