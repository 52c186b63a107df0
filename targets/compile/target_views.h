/* The `targets` commands, and `targets/` in the tree. They show a target's compiler too. */
#pragma once

#include "core/op/operation.h"

extern const Subject targets_subject;
