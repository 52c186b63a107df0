/* A trial runs a model or a program on a site, and publishes the result. */
#pragma once

#include "recipes/run/site.h"

/* Checks the run's options and adds the steps. The last one does the work there, holding `device`
 * unless that is NULL; it is given back. */
Step *trial_plan(Plan *plan, const Run *run, Site *site, const char *device, GError **error);
