/* The way back from a node. Ray serves only the files of its log directory, and only whole, so a
 * batch leaves its events there in numbered parts: JSON arrays that appear by rename. The last
 * event of the last part is {"last": true}. Every file is sealed for the sender, who reads it
 * through inbox.h. */
#pragma once

#include "core/base/json.h"
#include "core/hash/hash.h"

typedef struct Outbox Outbox;

char *outbox_part_name(const char *batch, int number);
char *outbox_part_glob(const char *batch, int number); /* matches it and its few neighbours */

/* In a Ray job. Also removes what earlier batches left long ago. */
Outbox *outbox_open(const char *batch, const char *public_key, GError **error);
void outbox_free(Outbox *outbox);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Outbox, outbox_free)

/* Takes `value`. */
void outbox_add(Outbox *outbox, size_t task, const char *key, Json *value);

/* Gives {hash, data} for a small file, and {hash, beside} for one that it has put beside the parts.
 */
Json *outbox_add_file(Outbox *outbox, const char *path, const char *hash, GError **error);

/* Makes a part of the events so far, unless the previous one is too recent. */
bool outbox_flush(Outbox *outbox, GError **error);
bool outbox_close(Outbox *outbox, GError **error);

/* In a later Ray job on the same node: removes all that the batch has left. */
bool outbox_discard(const char *batch, GError **error);

/* Removes what begins with `prefix` in a directory and has been left for a week. */
void outbox_prune(const char *directory, const char *prefix);
