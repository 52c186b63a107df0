/* Finding IREE's run-time tools for Linux on FireSim. */
#pragma once

#include "recipes/chipyard/firesim/design.h"
#include "targets/iree/tool.h"

/* The recipe's overlay_files, as {path here: path in the guest}. It belongs to the Chipyard. */
Json *recipe_overlays(const Design *design, GError **error);

/* The path of an iree-benchmark-module for RISC-V Linux that is one of these, or is in it or in its
 * bin/. Fails with ENOENT. */
char *guest_runtime_search(Words paths, GError **error);

/* Whether the backend names one, or the recipe's overlays have one. */
bool guest_runtime_is_set_up(Chipyard *cy);

/* The tool of that name from --runtime or the backend's `runtime`, else from these overlays. The
 * plan owns it. A dry run only warns of one that is missing. */
const Tool *guest_runtime_find(Plan *plan, const Design *design, Json *overlays, const char *name,
                               GError **error);
