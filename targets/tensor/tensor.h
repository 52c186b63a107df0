/* A tensor: a type, and its values as IREE holds them (dense, row by row, little-endian). */
#pragma once

#include "core/base/list.h"

#define MOST_AXES 32
#define DYNAMIC (-1) /* a dimension whose size is not known yet */

typedef enum {
    ELEMENT_UNKNOWN,
    ELEMENT_BOOL, /* one byte */
    ELEMENT_I8,
    ELEMENT_I16,
    ELEMENT_I32,
    ELEMENT_I64,
    ELEMENT_U8,
    ELEMENT_U16,
    ELEMENT_U32,
    ELEMENT_U64,
    ELEMENT_F8E4M3FN,
    ELEMENT_F8E4M3FNUZ,
    ELEMENT_F8E5M2,
    ELEMENT_F8E5M2FNUZ,
    ELEMENT_BF16,
    ELEMENT_F16,
    ELEMENT_F32,
    ELEMENT_F64,
    ELEMENT_COMPLEX64,
    ELEMENT_COMPLEX128,
    ELEMENTS
} Element;

/* As IREE's tools take it in --input: i1, i8, ui8, bf16, f32. */
const char *element_name(Element element);

/* From such a name, or from MLIR's: si8, complex<f32>. ELEMENT_UNKNOWN if it is neither. */
Element element_from_name(const char *name);

/* From ONNX's TensorProto.DataType. */
Element element_from_onnx(int data_type);

size_t element_size(Element element);
bool element_is_float(Element element); /* complex ones too */
bool element_is_in_numpy(Element element);

/* A complex value is two floats of this type. Any other type is its own part. */
Element element_part(Element element);

typedef struct {
    Element element;
    int rank;
    int64_t dims[MOST_AXES]; /* each may be DYNAMIC, except in a Tensor */
} TensorType;

/* `1x128xf32`, `?x4xi64`, or `f32` for rank 0. */
char *tensor_type_text(const TensorType *type);

/* The number of values; or -1 if a dimension is DYNAMIC, or the bytes could not be counted. */
int64_t tensor_type_count(const TensorType *type);

typedef struct {
    TensorType type;
    char *name; /* that its file gives it; or NULL */
    GBytes *bytes;
} Tensor;

/* Takes `bytes`, which must have the size that the type says. */
Tensor *tensor_new(const TensorType *type, GBytes *bytes);
void tensor_free(Tensor *tensor);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tensor, tensor_free)

/* A list that owns its Tensors. */
GPtrArray *tensors_new(void);

/* The same values as another element type. IREE's integers have no sign, so integers of one size
 * keep their bytes, and a ui16 is the bits of a bf16. Otherwise it fails, and names the value, if
 * one would change. */
Tensor *tensor_convert(const Tensor *tensor, Element element, GError **error);

/* Where a value is: `[0, 3, 17]`. Empty for rank 0. */
char *tensor_index_text(const TensorType *type, int64_t index);

/* Room for the values of a type, all zero. Fails if memory is short. */
void *tensor_allocate(const TensorType *type, size_t *size, GError **error);
