/* The cache that a user's workspaces share: entries by key, and the objects that they name.
 *
 * An entry appears by rename after its objects and carries a checksum, so readers take no lock and
 * anything damaged is a miss. Writers share a lock that eviction takes alone. Only steps wait for
 * a lock, where the wait shows and can be cancelled. */
#pragma once

#include "core/base/json.h"
#include "core/hash/hash.h"
#include "core/plan/plan.h"

/* Makes the cache if it is missing, and closes it to other users. Fails if it is one of theirs. */
bool cache_open(const Workspace *ws, GError **error);

/* An entry is {"files": {name: hash}, "log": text, "milliseconds": n}. This also brings its objects
 * into `objects`. NULL if it is missing or damaged. */
Json *cache_fetch(const Workspace *ws, const Hash *key, const char *objects);

/* Stores the entry and the objects that it names, and then evicts if the cache is over its limit.
 * Fails while entries are being evicted. */
bool cache_store(const Workspace *ws, const Hash *key, const Json *entry, const char *objects,
                 GError **error);

/* The same in two halves, for a step. The first waits out an eviction, and gives a lock that holds
 * off the next, or -1. The second closes that lock. */
int cache_begin_store(const Workspace *ws, GError **error);
bool cache_finish_store(const Workspace *ws, Fd *lock, const Hash *key, const Json *entry,
                        const char *objects, GError **error);

void cache_count_hit(const Workspace *ws, const Json *entry);
void cache_count_miss(const Workspace *ws);

/* A new link in the cache to `directory`, whose name must be unique; or NULL. */
char *cache_link_sources(const Workspace *ws, const char *directory);

/* Between the two halves: replaces that link with a directory of `files` (name: hash), which lasts
 * as long as `entry`. */
bool cache_keep_sources(const Workspace *ws, const char *link_path, Json *files,
                        const char *objects, Json *entry, GError **error);

/* A text that follows from `key` alone and is slow to find out. NULL if it is not known. */
char *cache_recall_note(const Workspace *ws, const Hash *key);
void cache_keep_note(const Workspace *ws, const Hash *key, const char *text);

/* Takes the sole right to make that key's entry, until `*right` is closed. False if another job
 * has it. */
bool cache_become_maker(const Workspace *ws, const Hash *key, Fd *right);
bool cache_is_being_made(const Workspace *ws, const Hash *key);
bool cache_await_maker(const Step *step, const Hash *key, GError **error);

extern const Subject cache_subject;
