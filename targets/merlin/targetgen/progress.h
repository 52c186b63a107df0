/* Shows how far an execution is, through the reports of rules/reports.yaml. */
#pragma once

#include "targets/merlin/targetgen/execution.h"

void progress_report(const Execution *execution, const char *report, GString *out);
