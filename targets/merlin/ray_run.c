#include "targets/merlin/ray_run.h"

RayRunFunc ray_run_submitter;
