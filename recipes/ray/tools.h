/* The same compiler or none: what an order says of the tools and the CPU, and how a node meets it.
 */
#pragma once

#include "core/base/json.h"
#include "core/hash/hash.h"
#include "targets/compile/compile.h"

Json *tools_describe(const Tool *tool); /* {origin, release} */

/* For a compiled module; NULL if there is no IREE here. */
Json *tools_describe_runtime(const Args *args);

/* {identity, flags}: the flags make any machine compile for this CPU, if the compiler told them. */
Json *tools_describe_cpu(Step *step, const Compilation *compilation);

Hash tools_cpu_identity(void);

/* On a node: sets the command's --build-dir to one with which it reads what its sender would. */
bool tools_choose(Args *args, const Json *order, GError **error);

/* Whether it would help to install the order's stock release. */
bool tools_can_install(const Workspace *ws, const Json *order);

/* On a node: makes the command compile for the order's CPU, if it names one. */
bool tools_aim_at_cpu(Args *args, const Json *cpu, GError **error);
