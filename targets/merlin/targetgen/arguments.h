/* Finds the spec and the target's directory that a command's arguments name. */
#pragma once

#include "core/op/args.h"
#include "targets/merlin/targetgen/outputs.h"
#include "targets/merlin/targetgen/spec.h"

#define USUAL_OUT_DIR "build/generated/targetgen"

/* Fails unless there is a SPEC or else --from-dir, with only the options that go with that. */
bool arguments_check_source(const Args *args, GError **error);

Spec *arguments_load_spec(const Args *args, GError **error);

/* The directory of the target NAME in USUAL_OUT_DIR. */
char *arguments_usual_directory(const Args *args);

/* The one that an option names, or else that of `spec`, which may be NULL. */
char *arguments_target_directory(const Args *args, const Spec *spec, GError **error);

/* The outputs in that directory, not yet locked. */
Outputs *arguments_open_outputs(const Args *args, const Spec *spec, GError **error);
