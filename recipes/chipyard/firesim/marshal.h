/* FireMarshal, which makes the Linux images of workloads, and `build-firemarshal`, which has it
 * make the image that they start from. */
#pragma once

#include "recipes/chipyard/chipyard.h"

#define MARSHAL_BASE "br-base" /* the name of that image's workload */

bool marshal_require(Plan *plan, Chipyard *cy, GError **error);

/* Builds and installs the workload that the file describes. Needs LOCK_ELABORATION. */
bool marshal_build(Step *step, Chipyard *cy, const char *file, GError **error);

/* In a dry run, prints the commands of marshal_build(). Does nothing otherwise. */
void marshal_print(Plan *plan, Chipyard *cy, const char *file);

bool plan_firemarshal(Plan *plan, const Args *args, GError **error);
Finding marshal_inspect(Chipyard *cy);
