/* Which operator of an ONNX model an error of the compiler is about. The compiler knows only places
 * in the imported MLIR, and often names what the operator has become by then. */
#pragma once

#include "core/base/list.h"

typedef struct {
    char *type;      /* Conv, or com.microsoft.Attention */
    char *node;      /* its name in the model; or NULL */
    bool is_dynamic; /* one of its tensors has a dimension of unknown size */
    bool lacks_type; /* the importer could not tell that of its result */
} OnnxOperator;

typedef struct {
    const char *mlir;  /* the file that was compiled */
    const char *named; /* what the compiler's messages call that */
    const char *onnx;  /* what it was imported from; or NULL */
} ImportedModel;

/* `lines` are messages, or operations that end with their loc(...). The first that leads to an
 * operator counts. NULL if none does, as for MLIR that is not from ONNX. */
OnnxOperator *onnx_operator_find(const ImportedModel *model, const List *lines);

void onnx_operator_free(OnnxOperator *found);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OnnxOperator, onnx_operator_free)
