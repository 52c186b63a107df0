/* The files of `plan`, `generate` and `stage-mutation`, each of which includes the one before. */
#pragma once

#include "targets/merlin/targetgen/outputs.h"
#include "targets/merlin/targetgen/spec.h"

typedef enum { DEPTH_PLAN, DEPTH_SCAFFOLDS, DEPTH_MUTATION } Depth;

/* Locks the outputs, and adds to them. */
bool generate_files(Spec *spec, Depth depth, Outputs *outputs, GError **error);
