/* FireSim's hardware database: `register-hwdb`, and `hwdb/` in the tree. */
#pragma once

#include "recipes/chipyard/firesim/design.h"

extern const Subject hwdb_subject;

bool plan_register(Plan *plan, const Args *args, GError **error);
Finding hwdb_inspect(const Design *design);

/* A copy that means the same in a file anywhere. It belongs to the Chipyard. */
Json *hwdb_entry(const Design *design, const char *name, GError **error);

/* The file that an entry names; NULL if its bitstream is elsewhere. */
const char *hwdb_tarball(Chipyard *cy, const Json *entry);

/* Whether the path or URL of a bitstream shows that it is not of this design. */
bool hwdb_is_other_design(const Design *design, const char *place);

/* Where the design's entry has a bitstream that was not built in this checkout; or NULL. */
const char *hwdb_prebuilt(const Design *design);
