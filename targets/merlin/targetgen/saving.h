/* Adds an execution's files to its outputs, for outputs_commit() to write. */
#pragma once

#include "targets/merlin/targetgen/execution.h"

void saving_add_all(Execution *execution);
void saving_add_request(const Execution *execution, const Json *request);
