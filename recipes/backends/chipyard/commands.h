/* `chipyard run` and `chipyard run-workload`. */
#pragma once

#include "core/op/operation.h"

extern const Subject chipyard_run_subject;
