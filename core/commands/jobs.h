/* `merlinfs jobs ...`, `suite`, and `jobs/` in the tree. */
#pragma once

#include "core/op/args.h"

extern const Subject jobs_subject;

/* The status of a directory with a trigger: that of its newest job. */
bool jobs_show_last(Workspace *ws, const char *place, GString *out);

bool plan_prune(Plan *plan, const Args *args, GError **error);
bool plan_suite(Plan *plan, const Args *args, GError **error);
