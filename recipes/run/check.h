/* --check: the outputs of a plain build on this machine, and the comparison with them. */
#pragma once

#include "recipes/run/run.h"

/* All of it belongs to the plan. */
struct Reference {
    const Tool *runner;
    Words call;        /* the flags that both sides are called with */
    GString *expected; /* as iree-run-module prints the outputs */
};

/* Sets the run's `reference`, and adds the steps that compute it. */
bool check_plan(Plan *plan, Run *run, GError **error);

/* Compares what the run printed, and sums that up in a line. */
char *check_outputs(const Run *run, const char *actual, Check *check);
