/* FireSim's hardware database, config_hwdb.yaml, which names bitstreams; and `register-hwdb`, which
 * adds an entry to it. */
#pragma once

#include "recipes/chipyard/firesim/design.h"

bool plan_register(Plan *plan, const Args *args, GError **error);
Finding hwdb_inspect(const Design *design);

/* The entry with its paths made absolute, so that it means the same in a private copy of the file.
 * It belongs to the Chipyard. */
Json *hwdb_entry(const Design *design, const char *name, GError **error);

/* The file that an entry names; NULL if its bitstream is elsewhere. */
const char *hwdb_tarball(Chipyard *cy, const Json *entry);

/* Whether the path or URL of a bitstream shows that it is not of this design. */
bool hwdb_is_other_design(const Design *design, const char *location);

/* Where the design's entry has a bitstream that was not built in this checkout; or NULL. */
const char *hwdb_prebuilt(const Design *design);
