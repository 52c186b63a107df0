/* Where a TensorProto of an ONNX model says that its values are, if they are in another file. */
#pragma once

#include "targets/model/interface.h"
#include "targets/tensor/protobuf.h"

/* Notes that file in the interface. The tensor has `count` values; 0 or -1 if that is not known. */
void onnx_place_note(Interface *interface, ProtoBytes tensor, int64_t count, int bits_each);
