/* The file of shell variables in which Merlin's script finds the board. The script runs that file;
 * here it is only read, and `$HOME/` is all that is expanded. */
#pragma once

#include "core/plan/plan.h"

/* These belong to the plan, and are NULL if they are not set. */
typedef struct {
    Words ssh_options;
    const char *results_directory;
} EnvFile;

/* Also puts the board's address into its `config`. */
bool env_file_read(Plan *plan, const Args *args, const char *path, Json *config, EnvFile *env,
                   GError **error);
