/* From a hardware spec to a plan, scaffolds and an execution of its tasks. See docs/targetgen.md.
 */
#pragma once

#include "core/op/operation.h"

extern const Subject targetgen_subject;
