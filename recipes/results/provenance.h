/* What produced a result. */
#pragma once

#include "core/job/job.h"
#include "core/op/args.h"

/* The job behind a `compile/TARGET/out/VARIANT` whose output has this hash, or NULL. */
Job *provenance_find_compile(Workspace *ws, const char *target, const char *hash);

/* Sets `command`, `model_sha256`, `compiler` and `workspace_commit` where the result lacks them. */
void provenance_add(Json *result, const Job *job, const Args *args);
