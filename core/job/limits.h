/* What a job takes from its submitter besides the environment: the CPU set, the niceness, the
 * scheduling policy, the I/O priority and the resource limits. */
#pragma once

#include "core/base/json.h"

/* The limits of this process, as an object for a job's record. */
Json *limits_read(void);

/* A file name that is the same for processes with the same limits, groups, namespaces and
 * cgroup. */
char *limits_name(const Json *limits);

/* Makes them this process's, or comes as near as it may. Gives those that it could not have, in
 * words, or NULL. */
char *limits_apply(Json *limits);
