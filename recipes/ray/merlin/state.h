/* This folder has Merlin's own `ray` commands, with Merlin's output and file formats. Of all that,
 * --on ray uses only the choice of a cluster (cluster.h).
 *
 * This file has what the commands share: their records below --state-root. Each record is replaced
 * whole, under one lock. A record stays JSON in memory, so that keys which Merlin wrote are kept.
 */
#pragma once

#include "core/base/json.h"
#include "core/op/args.h"

extern const Option ray_state_options[];

/* --state-root if the command has it, else the default. */
char *ray_state_root(const Args *args);
char *ray_state_path(const Args *args, const char *format, ...) G_GNUC_PRINTF(2, 3);

int ray_state_lock(const Args *args, GError **error);

/* A JSON object. Fails with ENOENT if there is no such file. */
Json *ray_state_read(const char *path, GError **error);
bool ray_state_write(const char *path, const Json *value, GError **error);

/* Sets a key to the present time. */
void ray_state_stamp(Json *record, const char *key);

/* Sets `status`, `message` and `updated_at`, and writes the record. */
bool ray_state_update(const char *path, Json *record, const char *status, const char *message,
                      GError **error);

/* A `Label: value` line for each pair of label and key in `fields` that has a value. */
void ray_state_show(GString *out, const Json *record, Words fields);

/* For an answer that would change something: in a dry run, says so and gives true. */
bool ray_show_dry_run(const Args *args, GString *out);
