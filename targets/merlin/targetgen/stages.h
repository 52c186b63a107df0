/* Moves an execution on. A task is completed once it has passed each stage in turn, and a stage may
 * stop it with a question for the operator. Only outputs_commit() changes the disk. */
#pragma once

#include "targets/merlin/targetgen/execution.h"

/* Takes the tasks as far as they can go. */
bool stages_advance(Execution *execution, GError **error);

/* Records a choice, and adds its file to the outputs. Without an id, it is for what the current
 * task has asked. */
bool stages_answer(Execution *execution, const char *id, const char *choice, GError **error);
