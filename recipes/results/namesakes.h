/* Telling apart different models that have one name. */
#pragma once

#include "recipes/results/digest.h"

/* Where a name's sources are in several directories, makes R_MODEL NAME@DIRECTORY, kept in `texts`.
 * A copy of a source counts as being where that was first run, so `results` are oldest first. */
void namesakes_separate(GPtrArray *results, GStringChunk *texts);
