/* `merlinfs jobs ...`, `suite`, and `jobs/` in the tree. */
#pragma once

#include "core/op/args.h"

extern const Subject jobs_subject;

/* Appends the status of a place, which is that of its newest job. False if it has had none. */
bool jobs_show_last(Workspace *ws, const char *place, GString *out);

bool plan_prune(Plan *plan, const Args *args, GError **error);
bool plan_suite(Plan *plan, const Args *args, GError **error);
