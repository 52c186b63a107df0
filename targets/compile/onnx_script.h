/* onnx_models.py, which does what takes ONNX's own libraries, and a Python that can run it. */
#pragma once

#include "core/op/args.h"
#include "core/store/inputs.h"

/* The Python of the default release, else of another, else of the workspace's .venv, whichever is
 * the first to have that package; or NULL. This executes nothing. */
char *onnx_script_find_python(const Args *args, const char *package);

/* The Python of the environment that a program is in, if that has the package; or NULL. */
char *onnx_script_python_beside(const char *program, const char *package);

/* Adds the script and the version of the package that it will use to a key, as one part. */
void onnx_script_describe(Inputs *inputs, const char *part, const char *python,
                          const char *package);

/* The start of a command that runs the script from `directory`. */
List *onnx_script_command(const char *python, const char *directory);

/* Whether a Python that used those libraries has printed that it ran out of memory. */
bool onnx_script_lacked_memory(const GString *transcript);

/* Puts the script there. */
bool onnx_script_write(const char *directory, GError **error);
