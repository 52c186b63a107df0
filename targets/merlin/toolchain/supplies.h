/* What builds need from the checkout and the machine. Each fails with ENOENT and the command that
 * supplies the thing, so that a refused build and `setup status` give the same advice. */
#pragma once

#include "core/plan/plan.h"

#define IREE_SOURCE "third_party/iree_bar"
#define NO_IREE_SOURCE \
    "the submodule " IREE_SOURCE " is not checked out; run `merlinfs setup submodules`"
#define GITHUB "https://github.com/"
#define IREE_UPSTREAM "iree-org/iree"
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

/* These give a path. */
char *supply_program(const Workspace *ws, const char *name, GError **error);
char *supply_iree_source(const Workspace *ws, GError **error);
char *supply_toolchain(const Workspace *ws, const char *target, GError **error);
char *supply_spacemit_toolchain_file(const Workspace *ws, GError **error);

/* The build tree whose install/bin a cross build takes its host tools from. */
char *supply_host_tree(const Workspace *ws, const char *config, bool with_plugins, GError **error);

bool supply_is_github_name(const char *text); /* OWNER/NAME */
