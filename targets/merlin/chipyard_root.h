/* Where the user's Chipyard checkout is: $CHIPYARD_ROOT, else the path that Merlin saves in
 * ROOT/.chipyard_config.json. */
#pragma once

#include "core/op/workspace.h"

#define CHIPYARD_SYSROOT ".conda-env/riscv-tools/riscv64-unknown-elf"
#define CHIPYARD_VARIABLE "CHIPYARD_ROOT"
#define CHIPYARD_CONFIG ".chipyard_config.json"

/* An absolute path, which need not exist. Fails with ENOENT if none is set. */
char *chipyard_root_find(const Workspace *ws, GError **error);

/* Likewise, ignoring the variable. */
char *chipyard_root_saved(const Workspace *ws, GError **error);

/* Keeps the file's other keys. NULL forgets the path. */
bool chipyard_root_save(const Workspace *ws, const char *path, GError **error);
