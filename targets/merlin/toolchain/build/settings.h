/* What a `build` command asks for, with nothing left unset. */
#pragma once

#include "core/op/args.h"

typedef enum {
    PLUGIN_COMPILER,
    PLUGIN_RUNTIME,
    RADIANCE, /* this and the next six are parts of the runtime plugin */
    RUNTIME_SAMPLES,
    RUNTIME_BENCHMARKS,
    RADIANCE_TESTS,
    RADIANCE_RPC,
    RADIANCE_DIRECT,
    RADIANCE_KMOD,
    COMPILER,
    PYTHON_BINDINGS,
    SAMPLES,
    TESTS,
    LIBBACKTRACE,
    SWITCHES
} Switch;

typedef struct {
    const char *profile; /* or NULL */
    const char *target;
    const char *config;
    const char *scope;
    Words package; /* the parts of the tree to pack; NULL unless the profile does that */
    bool is_host;
    bool with_plugins;
    bool on[SWITCHES];
    char tree[32]; /* its name in build/ */
} Settings;

extern const Option profile_options[];
extern const Option switch_options[]; /* by Switch */

Settings settings_of(const Args *args);
