/* The files in which an ONNX model keeps its weights. `interface` is that of `model`. */
#pragma once

#include "targets/model/interface.h"

/* Their names, as the model spells them, sorted. */
List *weights_names(const Interface *interface);

/* Fails unless each is in the model's directory, can be read, and is long enough. The code is
 * ENOENT for one that is missing. */
bool weights_check(const Interface *interface, const char *model, GError **error);

/* Whether one is a symbolic or a hard link, which onnx refuses to read. */
bool weights_are_linked(const Interface *interface, const char *model);

/* Whether the model has some, and all are beside `model`, which may be a link. */
bool weights_are_beside(const Workspace *ws, const char *model);

/* The size of the model together with them. */
int weights_model_size_mib(const Workspace *ws, const char *model);
