/* The cache keys of an import and of a compile: all that their products depend on. A stale hit is
 * the worst fault that merlinfs can have, so whatever cannot be told for sure is a doubt, and the
 * product is then not cached. The names and texts of a key's parts are a stored format. */
#pragma once

#include "core/store/product.h"
#include "targets/compile/compile.h"

void key_describe_import(Inputs *inputs, const Workspace *ws, const Compilation *compilation);

/* For a step of command_add_step(), whose input is the file that it names. */
void key_describe_file_compile(Inputs *inputs, const Step *step, const Compilation *compilation);

/* For such a step whose input has the content of that artifact. */
void key_describe_artifact_compile(Inputs *inputs, const Step *step, const Compilation *compilation,
                                   const char *artifact);

/* For a compile whose steps have not begun. The source stands in for the staged MLIR, so this is no
 * key of the cache, but it tells what the compile would read. */
void key_describe_planned_compile(Inputs *inputs, const Workspace *ws,
                                  const Compilation *compilation);

/* The cache's entries, by key, that will make the compile a hit; NULL if it will be none. For a
 * supervisor, before any of the steps has begun. */
Json *key_look_up(const Plan *plan, const Compilation *compilation);
