/* How the reader of each format fills in an Interface. */
#pragma once

#include "targets/model/interface.h"

Interface *interface_new(ModelFormat format);

/* Each takes its `name`. A Port whose name is NULL or empty is called by its position. */
Function *function_new(char *name);
Port *port_add(GPtrArray *ports, char *name);

void function_free(Function *function);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Function, function_free)

/* Whether IREE adds a function of that name by itself, as it does `__init` and `main$async`. */
bool function_is_added_by_iree(const char *name);

/* The model has values of that type. */
void interface_note_element(Interface *interface, Element element);

/* It has that operator of ONNX, or of ONNX Runtime's own. The name need not end with a NUL. */
void interface_note_operator(Interface *interface, const char *name, size_t length);

/* It has weights of that many values. A count of -1 is one that could not be told. */
void interface_note_weights(Interface *interface, int64_t count, int bits_each);

/* It keeps some of them in that file, which must have so many bytes. */
void interface_note_weights_file(Interface *interface, const char *name, int64_t least_size);

/* Notes the types of the functions' inputs and outputs, once all have been read. */
void interface_note_ports(Interface *interface);
