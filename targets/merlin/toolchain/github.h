/* Repositories on GitHub, where IREE and Merlin's releases are published. */
#pragma once

#include "core/base/base.h"

#define GITHUB "https://github.com/"
#define IREE_UPSTREAM "iree-org/iree"

bool github_is_repository_name(const char *text); /* OWNER/NAME */
