/* What builds need from the checkout and the machine. Each fails with ENOENT and the command that
 * provides the thing, so that a refused build and `setup status` give the same advice. */
#pragma once

#include "core/plan/plan.h"

#define IREE_SOURCE "third_party/iree_bar"
#define NO_IREE_SOURCE \
    "the submodule " IREE_SOURCE " is not checked out; run `merlinfs setup submodules`"
#define TOOLCHAIN_VARIABLE "RISCV_TOOLCHAIN_ROOT"

/* A cross compiler, and what the checkout's script for it writes. Paths start at the root. */
typedef struct {
    const char *target;
    const char *script;
    const char *directory;
    const char *install;  /* below `directory`, like the next two */
    const char *emulator; /* under --with-qemu; or NULL */
    const char *download; /* that the script keeps; or NULL */
} Toolchain;

extern const Toolchain toolchains[];

const Toolchain *toolchain_for(const char *target); /* NULL for the host */

/* These give a path. */
char *require_program(const Workspace *ws, const char *name, GError **error);
char *require_iree_source(const Workspace *ws, GError **error);
char *require_toolchain(const Workspace *ws, const char *target, GError **error);
char *require_spacemit_toolchain_file(const Workspace *ws, GError **error);

/* The build tree whose install/bin a cross build takes its host tools from. */
char *require_host_tree(const Workspace *ws, const char *config, bool with_plugins, GError **error);
