/* Telling apart different models that have one name, such as a/net.mlir and b/net.mlir. */
#pragma once

#include "recipes/results/digest.h"

/* Where a name's sources are in several directories, makes CELL_MODEL NAME@DIRECTORY, whose text is
 * kept in `texts`. A copy of a source counts as being where the source was first run, so `digests`
 * must be oldest first. A name that the user gave says what is one model, and stays as it is. */
void model_names_qualify(GPtrArray *digests, GStringChunk *texts);
