/* The keys of a board's config. */
#pragma once

#include "core/ssh/ssh.h"
#include "recipes/run/config.h"

#define BOARD_DEFAULT_DIR ".cache/merlinfs"

extern const ConfigKey board_keys[];

/* The strings are the config's, or the plan's. */
typedef struct {
    SshAddress address;
    const char *dir;
    int64_t store_limit;
    Words wrapper; /* or NULL */
} BoardSettings;

bool board_settings_read(Plan *plan, const Json *config, BoardSettings *settings, GError **error);
