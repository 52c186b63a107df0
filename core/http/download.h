/* Downloading a large file, with progress, retries and resumption. */
#pragma once

#include "core/plan/plan.h"

/* Fetches `url` to `path`, which appears only when it is whole. Until then the bytes are in
 * PATH.part, from which a later try or job goes on if the server vouches that the file is the same.
 * The job must hold the directory. A 404 is ENOENT. */
bool http_download(Step *step, const char *url, const char *path, GError **error);
