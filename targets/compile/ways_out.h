/* The ways out that depend on the model, the flags or the release. Each gives a new string. */
#pragma once

#include "targets/compile/symptoms.h"

#define COMPILE_ARG "--iree-compile-arg="
#define LINK_MICROKERNELS "--iree-llvmcpu-link-ukernel-bitcode=true"
#define GUESS ": Did you mean '" /* LLVM's, at a flag that it does not know */

char *advise_on_unknown_name(const Failure *failure);
char *advise_on_missing_archive(const Failure *failure);
char *advise_on_damaged_archive(const Failure *failure);
char *advise_on_import(const Failure *failure);
char *advise_on_bytecode(const Failure *failure);
char *advise_on_stack(const Failure *failure);
char *advise_on_large_vectors(const Failure *failure);
char *advise_on_operator(const Failure *failure);
char *advise_on_compiler_fault(const Failure *failure);

/* NULL unless the import fixed a dimension. */
char *advise_on_fixed_shapes(const Failure *failure);

/* NULL unless an input has a dynamic dimension. */
char *advise_on_dynamic_shapes(const Failure *failure);
