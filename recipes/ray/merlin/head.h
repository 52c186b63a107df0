/* The processes of the Ray head that `ray cluster start-local` starts on this machine. */
#pragma once

#include "core/plan/step.h"

/* The directory of the cluster's record. The head's processes carry it as their tag, and not the
 * tag of the job that started them, so they outlive that job. */
char *head_tag(const Args *args);

/* Runs the step's `ray start` command, with a token and our settings. */
bool head_start(Step *step, GError **error);

/* False if some of the processes would not end. */
bool head_stop(const Args *args);
