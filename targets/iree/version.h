/* A tool's version, for job.json. */
#pragma once

#include "targets/iree/tool.h"

/* Adds to the job's "tools", under `name`: {"path", "from", "version"}, and for a Python tool
 * "packages", their versions by name. A compiler that is no stock one
 * has its identity as "build", except under --no-cache. May execute the tool to ask, once for each
 * build of it. */
void tool_record_version(Step *step, const char *name, const Tool *tool);
