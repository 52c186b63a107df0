/* What makes core/ into merlinfs: its commands, and what it knows of Merlin's checkouts. */
#pragma once

#include "core/op/program.h"

extern const Program merlinfs_program;
