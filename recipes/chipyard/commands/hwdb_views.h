/* `hwdb/` in the tree: a file for each entry of FireSim's hardware database. */
#pragma once

#include "core/op/operation.h"

extern const Subject hwdb_subject;
