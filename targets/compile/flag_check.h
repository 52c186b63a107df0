/* Refusing flags with which the compiler would hang, or would pass over a mistake in silence. */
#pragma once

#include "core/op/workspace.h"

/* For a step. Fails if the flags are past a limit, if they or `objects` (which the model names)
 * would have the compiler read a device, a FIFO or a socket, or if it would ignore a missing file.
 */
bool flags_check(const Workspace *ws, Words flags, const List *objects, GError **error);

/* The same for a submission, from any directory. A missing file passes, as an earlier job may make
 * it. */
bool flags_check_early(const Workspace *ws, Words flags, GError **error);
