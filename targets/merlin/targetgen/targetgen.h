/* From a hardware spec to a plan, scaffolds and a run through its tasks. See docs/targetgen.md. */
#pragma once

#include "core/op/operation.h"

extern const Subject targetgen_subject;
