/* A compile's files on their way to its output directory. They are made as artifacts of the job,
 * and the directory gets copies only at the end. Nobody may read a copy who could not read all the
 * files that it was made from. */
#pragma once

#include "core/store/delivery.h"
#include "targets/compile/compile.h"

/* This is the `data` of each step of a compile. It belongs to the plan. */
typedef struct {
    const Compilation *compilation;
    Delivery delivery; /* `files` grows as they are made */
    List *sources;     /* the files that they are made from */
    Readers readers_of_phases;
} CompileOutputs;

CompileOutputs *compile_outputs_new(Plan *plan, const Compilation *compilation);

/* Takes the output directory, and finds the sources and who may read them. */
bool compile_outputs_begin(const Plan *plan, CompileOutputs *outputs, GError **error);

/* Finds the sources anew just before a tool starts, since a job may wait hours for a CPU while they
 * change. Then narrows the umask, since a tool may also write temporary files and where flags ask
 * it to. Gives the umask to set again afterwards. */
mode_t compile_outputs_before_tool(const Plan *plan, CompileOutputs *outputs);

/* Fails if a file of the user's is in the way, of a kind that must not even be moved away. */
bool compile_outputs_check(const Plan *plan, const CompileOutputs *outputs, GError **error);

bool compile_outputs_deliver(const Plan *plan, const CompileOutputs *outputs, GError **error);

/* After a failure: adds only what replaces nothing there, and lets go of the directory. Phases that
 * have a directory of their own go there. */
bool compile_outputs_abandon(const Plan *plan, const CompileOutputs *outputs, GError **error);
