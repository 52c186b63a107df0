/* The schedule of a run's call. */
#pragma once

#include "recipes/player/host/schedule.h"
#include "recipes/run/run.h"

/* A new one each time, once the call's inputs are written. */
Schedule *play_schedule_make(Plan *plan, const Run *run, GError **error);
