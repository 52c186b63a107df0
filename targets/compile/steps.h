/* The steps of a compile, which hold the output directory and the tools' build trees throughout:
 *   1. stage the model's MLIR as an artifact, importing it if need be (staging.h);
 *   2. compile that, or take the module from the cache (key.h);
 *   3. with --build-benchmarks, compile each dispatch and zip those (dispatches.h);
 *   4. copy the artifacts to the output directory (outputs.h), and set the link (links.h). */
#pragma once

#include "targets/compile/compile.h"

void steps_add(Plan *plan, const Compilation *compilation);
