/* `ray work`, the command of a batch. It is given the hash of the batch's list of orders, makes a
 * scratch workspace for them, does them one after another, and removes the workspace again. */
#pragma once

#include "core/op/operation.h"

extern const Subject ray_worker_subject;
