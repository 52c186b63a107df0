/* With --reference, two models describe one call, and their inputs and outputs pair by position. */
#pragma once

#include "targets/model/interface.h"

/* Fails if a name that both have stands in another place in each. */
bool reference_ports_check(const Function *own, const Function *of_reference, GError **error);

/* The model may have been built for fixed sizes where the reference leaves them open. */
void reference_ports_take_sizes(const Function *own, Function *of_reference);
