/* Some outputs are several in one, as a detector's has boxes of hundreds of pixels beside scores
 * below 1. The errors of the small part vanish in those of the whole, so it is looked at alone. */
#pragma once

#include "targets/tensor/errors.h"

/* Positions along one axis, whose values are far smaller than those at the others. */
typedef struct {
    int axis;
    int first; /* of those positions */
} SmallPart;

/* Finds a part in which most values are off by more than `share` of themselves, and by more than
 * the noise of the whole explains. The values are real floats. It looks at a sample of them. */
bool parts_find_wrong(Values expected, Values actual, const TensorType *type,
                      const Measure *measure, double share, SmallPart *found);
