/* What produced a result. */
#pragma once

#include "core/job/job.h"
#include "core/op/args.h"

/* Sets `command`, `model_sha256`, `compiler` and `workspace_commit` where the result lacks them. */
void provenance_add(Json *result, const Job *job, const Args *args);
