/* What a model shows from outside: its functions, their inputs and outputs, and how it computes. */
#pragma once

#include "core/op/workspace.h"
#include "targets/iree/compatibility.h"
#include "targets/model/format.h"
#include "targets/tensor/tensor.h"

/* An input or an output. */
typedef struct {
    char *name;                 /* the model's own, else its position from 0 */
    TensorType type;            /* for any other type, its element is ELEMENT_UNKNOWN */
    char *dim_names[MOST_AXES]; /* of DYNAMIC dimensions, where the model names them */
    bool is_scalar;             /* a plain i32 or f32, which IREE's tools take as a bare number */
    bool is_unranked;           /* the model gives no shape */
    char *declared;             /* its type as the model writes it, for messages */
} Port;

typedef struct {
    char *name;
    GPtrArray *inputs;  /* of Port, without the fences that IREE's tools add by themselves */
    GPtrArray *outputs; /* likewise */
    bool lacks_types;   /* a .vmfb that declares none: its Ports can only be counted */
} Function;

#define ANY_ARCHITECTURE "any"

typedef struct {
    ModelFormat format;
    GPtrArray *functions; /* the public ones, in order; ONNX has one, named as the importer does */
    int opset;            /* of ONNX's own operators; or 0 */
    int first_opset; /* of the domain that an ONNX file lists first, which the importer goes by */
    int64_t weights_size; /* in bytes */
    bool has_f64;         /* in an input or an output */
    bool uses_f64;        /* there, or anywhere inside */
    bool is_quantized;    /* it rounds to integers on its way */
    bool has_convolutions;
    bool is_random;            /* it draws random numbers, so no reference can agree with it */
    Element narrowest;         /* the coarsest float that it computes in; or ELEMENT_UNKNOWN */
    bool has_expectations;     /* IREE's check.expect_* */
    GHashTable *weights_files; /* an ONNX model's: by name, the int64_t size that each must have */
    bool needs_parameters;     /* it loads weights from a file, when it starts */
    List *scopes;              /* of those, with "" for none. Only MLIR tells them. */

    /* What a .vmfb needs of the machine that runs it. */
    Versions versions;
    List *architectures; /* of its executables, as `uname -m` says them, or ANY_ARCHITECTURE */
    int vector_bits;     /* as in an Isa */
} Interface;

/* For .onnx, MLIR as text or bytecode, and .vmfb. Fails with EINVAL if it cannot be parsed, and for
 * bytecode with ENOENT if no IREE is installed. What takes long to find out is kept in the cache,
 * so a second call is quick. Names are the model's own bytes: show them through text_one_line(). */
Interface *interface_read(const Workspace *ws, const char *path, GError **error);

/* Whether that would take only milliseconds, as it must while a submission is checked. */
bool interface_is_quick(const Workspace *ws, const char *path);

/* The function of a module's source that `compiled` was made from; or NULL. */
Function *interface_find_original(const Interface *source, const Function *compiled);

bool interface_has_dynamic_input(const Interface *interface); /* which may be NULL */

void interface_free(Interface *interface);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Interface, interface_free)
