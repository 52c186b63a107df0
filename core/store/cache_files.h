/* The cache's own files, for cache.c, cache_eviction.c and cache_commands.c. Below `v1/` are:
 *
 *   entries/KEY    a checksum, then the entry as JSON; its mtime is its last use
 *   objects/HASH   the files that entries name
 *   sources/NAME   for each entry, the files whose paths its product may hold (workdir.h)
 *   counts         a CacheCounts, and the lock between writers and eviction
 *   flights        a lock for each entry that is being made
 *   limit          the size limit, if the user has set one */
#pragma once

#include "core/store/cache.h"

#define CACHE_DEFAULT_LIMIT "20G"

typedef struct {
    int64_t hits, misses, saved_ms, bytes;
} CacheCounts;

/* `name`, or both `part` and `name`, may be NULL. */
char *cache_path(const Workspace *ws, const char *part, const char *name);

/* Opens `counts` or `flights`; -1 if the cache cannot be used. */
int cache_open_file(const Workspace *ws, const char *part);

CacheCounts cache_read_counts(int counts);
void cache_add_counts(int counts, CacheCounts more);

/* Locks the open `counts`: with F_RDLCK to write entries, with F_WRLCK to evict them. */
bool cache_lock(int counts, short type, bool wait);

/* Opens it and waits for that lock in a step, where the wait shows. -1 on failure. */
int cache_lock_in_step(const Workspace *ws, short type, GError **error);

/* NULL if it is missing or damaged. */
Json *cache_read_entry(const Workspace *ws, const char *key);

int64_t cache_size_limit(const Workspace *ws);

/* Keeps the most recently used entries that fit in `bytes`. `counts` must be locked to evict. */
bool cache_evict_to(const Workspace *ws, int counts, int64_t bytes, GError **error);

/* Evicts if the cache is over its limit, unless another process holds the lock. */
bool cache_keep_to_limit(const Workspace *ws, GError **error);
