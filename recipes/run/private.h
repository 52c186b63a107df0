/* What the parts of a trial share. */
#pragma once

#include "recipes/run/printed.h"
#include "recipes/run/runtime.h"
#include "recipes/run/trial.h"

/* All of it belongs to the plan. */
typedef struct {
    const Run *run;
    Site *site;
    List *cpus;   /* each id of --cpus */
    List *prefix; /* words before a command: the pinning and the wrappers */
    Json *result; /* as far as it is known; it has a `verdict` once there is one to publish */
    Printed *printed;

    const Tool *benchmark; /* NULL unless a module is timed */
    const Tool *runner;    /* NULL unless one is run once, to be checked or for lack of a clock */

    const Tool *reference_runner; /* NULL without --check */
    Words varied_call;            /* what both sides are called with, unless the user has said */
    GString *expected;
    double tolerance;

    const Tool *capture; /* NULL without --tracy */
    pid_t capturing;
} Trial;

/* Runs a command on the site, pinned and wrapped, with the user's variables. */
bool trial_call(Step *step, Trial *trial, Call *call, GError **error);

/* The same, under Tracy if that is asked for. */
bool trial_call_traced(Step *step, Trial *trial, Call *call, GError **error);

bool module_plan(Plan *plan, Trial *trial, GError **error);
List *module_preview(Plan *plan, const Trial *trial, GError **error); /* for a dry run */
Words module_call(Plan *plan, Trial *trial, GError **error); /* benchmark_call(), in a job */
bool module_try(Step *step, Trial *trial, GError **error);

bool program_plan(Plan *plan, Trial *trial, GError **error);
bool program_try(Step *step, Trial *trial, GError **error);

/* Adds the steps that set `expected`. */
bool check_plan(Plan *plan, Trial *trial, GError **error);
void check_judge(Step *step, Trial *trial, const char *actual);

bool tracy_plan(Plan *plan, Trial *trial, GError **error);
bool tracy_finish(Step *step, Trial *trial, GError **error);
