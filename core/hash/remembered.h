/* The hashes of files by their stamps, in a file of a fixed size that processes share. It takes no
 * lock: a race or a full bucket only loses a hash, and that file is then read again. */
#pragma once

#include "core/hash/hash.h"
#include "core/hash/stamp.h"

/* From now on remembers hashes in that file. */
void hash_remember_in(const char *path);

/* `opener` is called when a hash is first wanted, and may call hash_remember_in(). */
void hash_remember_later(void (*opener)(void));

void remembered_add(const FileStamp *stamp, const Hash *hash);
bool remembered_find(const FileStamp *stamp, Hash *hash);
