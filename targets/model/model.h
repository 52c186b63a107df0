/* A model as the user named it: a .mlir or .onnx file, or a directory that has one. */
#pragma once

#include "core/store/product.h"

typedef struct {
    const char *source;
    const char *family; /* the name of its directory, which picks a target's `models` flags */
    const char *stem;
    const char *quantization; /* NULL if it is not quantized */
    bool is_onnx;
} Model;

/* Whether it ends in .mlir or .onnx, in any case. */
bool model_is_source_name(const char *path);

/* A file's name without its directory and its extension. */
char *model_stem(const char *path);

/* The real path; or that of a link, if only its name tells what the file is. */
char *model_find(const Args *args, const char *path, GError **error);

/* The names alone, from a real path. The strings belong to the plan. */
Model model_name(Plan *plan, const char *path, bool quantized);

/* Whether the source is there and could be a model. */
bool model_check(const Model *model, const char *path, GError **error);

/* Fails for a device, a FIFO or a socket, which a tool might read for ever. */
bool model_check_not_special(const char *path, GError **error);

/* The other files that a source names, as it spells them: ONNX's weights, or MLIR's objects. */
List *model_side_files(const Workspace *ws, const char *path, bool is_onnx, GError **error);

/* Fails if one of those, taken from `directory`, is special. */
bool model_check_side_files(const List *names, const char *directory, GError **error);

/* Adds them to a key. Gives whether the MLIR itself asks for the system's linker. */
bool model_describe_side_files(Inputs *inputs, const Workspace *ws, const char *path, bool is_onnx);
