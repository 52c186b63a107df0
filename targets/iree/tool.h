/* Finding IREE's programs: in the workspace's build trees, among the stock releases, then on PATH.
 * Finding executes nothing, and gives the native program behind any of pip's Python wrappers. */
#pragma once

#include "core/plan/plan.h"

#define IREE_COMPILE "iree-compile"
#define IREE_IMPORT_ONNX "iree-import-onnx"
#define IREE_BENCHMARK "iree-benchmark-module"
#define COMPILER_LIBRARY "libIREECompiler.so"

/* Older releases, such as 3.10.0, miscompile common models. */
#define DEFAULT_RELEASE "3.14.0"
#define STOCK_PREFIX "iree-"
#define TOOL_BUILD_ADVICE                                                                         \
    "build Merlin's own compiler with `build --profile full-plugin`, or name a tree that has it " \
    "with --build-dir"

typedef struct {
    char *path;
    char *origin;   /* as --build-dir names it, or "PATH" or ".venv" */
    char *tree;     /* the build tree, which a build may be changing; or NULL */
    char *packages; /* the Python packages that it came with; or NULL */
    char *release;  /* of one that pip installed; or NULL */
} Tool;

/* With a `build_dir`, looks only there. Fails with ENOENT. */
Tool *tool_find(const Workspace *ws, const char *name, const char *build_dir, bool with_plugins,
                GError **error);

/* Whether it is known to be as PyPI has it. One in a build tree never is. */
bool tool_is_stock(const Tool *tool);

/* What --build-dir can name. */
List *tool_list_origins(const Args *args);

/* Another program of the same build or release. */
Tool *tool_find_beside(const Workspace *ws, const char *name, const Tool *sibling, GError **error);

/* In a directory of programs, a build tree or a Python environment; NULL if it is not there. */
Tool *tool_find_below(const char *directory, const char *name);

/* As tool_find(), for a plan, which owns the result. If it is missing, a dry run gets a warning and
 * the path that was tried first. */
const Tool *tool_for_plan(Plan *plan, const char *name, const char *build_dir, bool with_plugins,
                          GError **error);

/* Keeps builds out of the tool's tree during the plan's next steps. `tool` may be NULL. */
void tool_hold(Plan *plan, const Tool *tool);

/* A build leaves this file in its tree until it has finished. */
#define TOOL_UNFINISHED ".merlinfs-unfinished"

/* For a step that holds the tree. Fails if a build that did not finish has touched the tool. */
bool tool_check_whole(const Tool *tool, GError **error);

void tool_free(Tool *tool);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tool, tool_free)
