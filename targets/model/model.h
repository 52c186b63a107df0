/* A model as the user named it: a .mlir, .mlirbc or .onnx file, or a directory that has one. */
#pragma once

#include "core/store/product.h"

typedef struct {
    const char *source;
    const char *family; /* the name of its directory, which picks a target's `models` flags */
    const char *stem;
    const char *quantization; /* NULL if it is not quantized */
    bool is_onnx;
} Model;

/* Whether it ends in .mlir, .mlirbc or .onnx, in any case. */
bool model_is_source_name(const char *path);

/* A file's name without its directory and its extension. */
char *model_stem(const char *path);

/* The real path; or that of a link, if only its name tells what the file is, or if the model's
 * weights are beside it. */
char *model_find(const Args *args, const char *path, GError **error);

/* Works out the names from a real path, and checks nothing. The strings belong to the plan. */
Model model_name(Plan *plan, const char *path, bool quantized);

/* Fails unless the source is there and could be a model. `path` is what model_name() was given. */
bool model_check(const Model *model, const char *path, GError **error);

/* The file that a real path stands for, which may also be a .vmfb. Its content is not checked. */
char *model_choose_file(const char *path, GError **error);

/* The MLIR that a compile leaves beside a .vmfb, which need not exist. */
char *model_source_beside(const char *module);

/* Whether the file begins with a byte order mark, at which the compiler would stop. */
bool model_has_bom(const char *path);

/* Fails for a device, a FIFO or a socket, which a tool might read for ever. */
bool model_check_not_special(const char *path, GError **error);
