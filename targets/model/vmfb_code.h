/* Telling whether two modules are the same code. Their files differ even then, since they hold the
 * path at which their source was compiled. */
#pragma once

#include "core/hash/hash.h"

/* A hash of the bytecode, the constants and the loaded parts of the executables, without that path.
 * False if the file is no whole module. */
bool vmfb_hash_code(const char *path, Hash *hash);
