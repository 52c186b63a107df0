/* A function's declaration: in MLIR, or as IREE's attribute iree.abi.declaration has it. */
#pragma once

#include "targets/model/interface.h"
#include "targets/model/mlir_tokens.h"

#define ABI_DECLARATION "iree.abi.declaration"

/* Reads what follows `func.func` or `util.func`, in the usual form or the generic one, up to the
 * body. Gives NULL unless that is a public function. `aliases` are for mlir_take_type(). */
Function *mlir_take_function(Tokens *tokens, GHashTable *aliases);

/* Reads `sync func @NAME(%a: i32) -> (%b: i32)`. Gives NULL if the text is not like that. */
Function *mlir_read_abi_declaration(const char *name, const char *declaration);
