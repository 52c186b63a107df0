/* The types of MLIR, builtin and Torch's. */
#pragma once

#include "targets/model/interface.h"
#include "targets/model/mlir_tokens.h"

/* Moves past a type, and gives its text on one line. `aliases` has the text for each `!name` that
 * the file defines, and may be NULL. */
char *mlir_take_type(Tokens *tokens, GHashTable *aliases);

/* Gives the port that type. */
void mlir_type_port(Port *port, const char *declared);

/* The number of values of a builtin tensor type, or -1; and the bits that each takes. */
int64_t mlir_type_count(const char *declared, int *bits);
