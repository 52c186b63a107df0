/* `ci`: the checks of Merlin's own repository. */
#pragma once

#include "core/op/operation.h"

#define CLI_REFERENCE "docs/reference/cli.md"

extern const Subject ci_subject;

bool lint_plan(Plan *plan, const Args *args, GError **error);
bool reference_compare(const Args *args, GString *out, GError **error);
bool release_show(const Args *args, GString *out, GError **error);
