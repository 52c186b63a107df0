/* The CMake command that configures a build, from a table of Merlin's definitions. */
#pragma once

#include "targets/merlin/toolchain/build/settings.h"

typedef struct {
    const char *cmake, *python, *ccache; /* the last may be NULL */
    const char *tree, *source;
    const char *host_tree, *toolchain, *toolchain_file; /* for a cross build */
} BuildPaths;

/* Merlin's configure command, in its order and with its repeats, of which CMake takes the last. */
List *configure_command(const Args *args, const Settings *settings, const BuildPaths *paths);
