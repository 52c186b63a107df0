/* For a backend that boots Linux: the commands of runs as a shell script. It prints the lines of
 * output/markers.h around them, by which a Uartlog finds their Outcomes. */
#pragma once

#include "recipes/run/command.h"

/* Without any run. It works from its own directory. */
void script_begin(GString *script);

/* The run's files have their `there`, as seen from `directory`, in which its commands start. */
void script_add_run(GString *script, const Run *run, const char *variant, const char *directory);
