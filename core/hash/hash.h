/* SHA-256 of files, remembered by stamp so that an unchanged file is read only once.
 *
 * A hash is remembered only if any later edit must change the file's stamp (stamp.h). That rules
 * out the files that writers.h doubts, and those that were edited in this very clock tick, unless
 * hash_seal() has moved their mtime out of it. */
#pragma once

#include "core/base/atomic_file.h"

#define HASH_DIGITS 64

typedef struct {
    char hex[HASH_DIGITS + 1];
} Hash;

Hash hash_text(const char *text);
Hash hash_bytes(const void *bytes, size_t size);
Hash hash_from_hex(const char *hex); /* empty for NULL */
bool hash_is_valid(const char *hex);

/* The offset that stands for this hash in a file of locks. */
off_t hash_lock_byte(const Hash *hash);

bool hash_file(const char *path, Hash *hash, GError **error);

/* Also tells whether someone could be changing the file unseen, by having it open for writing. */
bool hash_file_noting_writer(const char *path, Hash *hash, bool *has_writer, GError **error);

/* Only if that needs no reading. */
bool hash_recall(const char *path, Hash *hash);

/* Writes the file's content to `to`, and gives the hash of exactly what was copied. With `ours`,
 * the source is a file that this job has just written and that nobody else is writing. */
bool hash_copy(const char *from, bool ours, AtomicFile *to, Hash *hash, GError **error);

/* Remembers the hash of a file that this process has just written. */
void hash_seal(const char *path, const Hash *hash);

/* link(), for a file known to have that hash, whose ctime this changes. Sets errno. */
bool hash_link(const char *from, const char *to, const Hash *hash);

/* Makes a read-only copy where there can be no link. */
bool hash_link_or_copy(const char *from, const char *to, const Hash *hash, GError **error);

/* Whether the file has changed, or may have, since that time of stamp_clock(). */
bool hash_changed_since(const char *path, int64_t time);

/* Appends the file's stamp as text, which is all zeros if it is missing. */
void hash_append_stamp(GString *out, const char *path);
