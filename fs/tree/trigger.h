/* A trigger is a file whose path begins a command, and each line written to it completes that.
 * `begun` has the values from the path. It has no operation for the top `ctl`, which takes any. */
#pragma once

#include "core/op/args.h"

bool trigger_takes_touch(const Operation *op); /* which may be NULL */

/* An empty line stands for a touch. */
bool trigger_fire(const Args *begun, const char *line, GString *new_ids, GError **error);

/* Fails as trigger_fire() would, but changes nothing. An action such as `cancel` is only parsed. */
bool trigger_check(const Args *begun, const char *line, GError **error);

void trigger_describe(const Args *begun, GString *out);

/* Shows that description as comments, so that copying it back into the trigger starts nothing. */
bool trigger_show_usage(const Args *begun, GString *out, GError **error);
