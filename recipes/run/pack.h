/* The `pack` command. */
#pragma once

#include "core/op/operation.h"

extern const Subject pack_subject;
