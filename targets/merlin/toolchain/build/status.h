/* The file build/{profile}/status: what the tree holds, and the job that is building it. */
#pragma once

#include "core/op/args.h"

bool build_show_status(const Args *args, GString *out, GError **error);
