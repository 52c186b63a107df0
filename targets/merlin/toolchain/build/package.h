/* Packs the result of a `package-*` profile as dist/TREE.tar.gz. */
#pragma once

#include "core/plan/plan.h"
#include "targets/merlin/toolchain/build/settings.h"

/* `tree` is the path of the build tree. */
bool package_make(Step *step, const Settings *settings, const char *tree, GError **error);
