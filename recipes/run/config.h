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

/* A `check` for a key whose value is any local path. */
char *config_check_path(const Args *args, const char *value, GError **error);

/* Likewise for words, as a shell splits them. */
char *config_check_words(const Args *args, const char *value, GError **error);

/* Likewise for a size, such as 256M. */
char *config_check_size(const Args *args, const char *value, GError **error);

Json *config_load(const Workspace *ws, const char *backend);

/* A key that is not set is shown as a comment that explains it. */
void config_show(const Json *config, const ConfigKey *own, GString *out);

/* An empty value unsets. One that it has already is not checked again, so that a file which has
 * gone does not stand in the way of other changes. */
bool config_set(const Args *args, Json *config, const ConfigKey *own, const char *name,
                const char *value, GError **error);

/* Changes some stored settings, given as KEY=VALUE or as KEY and VALUE. */
bool config_change(const Args *args, const char *backend, const ConfigKey *own, Words words,
                   GError **error);

/* Replaces them all. A later line replaces an earlier one, and a key alone unsets it. */
bool config_store(const Args *args, const char *backend, const ConfigKey *own, const char *text,
                  GError **error);
