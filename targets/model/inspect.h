/* The command `inspect`, which shows a model's Interface to people and to programs. */
#pragma once

#include "core/op/operation.h"

extern const Subject inspect_subject;
