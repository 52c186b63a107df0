/* `ray work`: what a batch runs on its node. Each task becomes a job there, one after another. */
#pragma once

#include "core/op/operation.h"

extern const Subject ray_worker_subject;
