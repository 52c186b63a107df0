/* The same compiler or none: what an order says of the tools and the CPU, and how a node meets it.
 */
#pragma once

#include "core/base/json.h"
#include "core/store/hash.h"
#include "targets/compile/compile.h"

/* {origin, release, system_linker, importer, parts}: the parts are those of the cache key. */
Json *tools_describe(const Workspace *ws, const Compilation *compilation, bool links_with_system);

/* For a compiled module, only {origin, release}; NULL if there is no IREE here. */
Json *tools_describe_runtime(const Args *args);

/* {identity, flags}: the flags make any machine compile for this CPU, if the compiler told them. */
Json *tools_describe_cpu(Step *step, const Compilation *compilation, const Json *tools);

Hash tools_cpu_identity(void);

/* On a node: the --build-dir that has those tools. */
char *tools_find(const Workspace *ws, const Json *tools, GError **error);

/* Whether it would help to install the order's stock release. */
bool tools_can_install(const Workspace *ws, const Json *tools);

/* On a node: makes the command compile for the order's CPU, if it names one. */
bool tools_aim_at_cpu(Args *args, const Json *cpu, GError **error);
