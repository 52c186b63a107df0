#pragma once

#include "core/op/operation.h"

#define CLI_REFERENCE "docs/reference/cli.md"

bool reference_compare(const Args *args, GString *out, GError **error);
bool release_show(const Args *args, GString *out, GError **error);
