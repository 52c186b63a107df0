/* A backend's settings: `key value` lines, checked when they are written. */
#pragma once

#include "core/base/json.h"
#include "core/op/args.h"

typedef struct {
    const char *name;
    const char *help;
    /* Gives the value as it is to be stored, or NULL. Without this, any text will do. */
    char *(*check)(const Args *args, const char *value, GError **error);
} ConfigKey;

Json *config_load(const Workspace *ws, const char *backend);

/* A key that is not set is shown as a comment that explains it. */
void config_show(const Json *config, const ConfigKey *own, GString *out);

bool config_store(const Args *args, const char *backend, const ConfigKey *own, const char *text,
                  GError **error);
