/* `ray resources ...`: Merlin's reservations, which are the devices' own leases. */
#pragma once

#include "core/op/operation.h"

extern const Subject ray_resources_subject;
