/* `jobs/ID/profile`: the profiles of a job's results, and of its children's. */
#pragma once

#include "core/op/args.h"

bool job_profile_show(const Args *args, GString *out, GError **error);
