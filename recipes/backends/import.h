/* `results import`: uartlogs of runs that were made by hand. */
#pragma once

#include "core/op/operation.h"

extern const Subject import_subject;
