/* Encryption for what passes through Ray, which leaves its files where any account can read them.
 *
 * A sealed file can be opened only with the secret behind a public key, and only under its own
 * name. It is a one-time X25519 public key, the content under ChaCha20-Poly1305, and the tag. The
 * cipher's key is the SHA-256 of the shared secret, the one-time key and the recipient's. */
#pragma once

#include "core/base/atomic_file.h"
#include "core/hash/hash.h"
#include "core/op/workspace.h"

char *cipher_random_hex(int digits); /* at most 64 */

/* This workspace's secret, which is made on first use and never leaves its state directory. */
char *cipher_secret(const Workspace *ws, GError **error);

char *cipher_public_key(const char *secret, GError **error); /* in Base64 */

bool cipher_seal(const char *public_key, const char *name, GBytes *content, AtomicFile *to,
                 GError **error);

/* Writes a file that only its owner can read. Fails with EBADMSG, and leaves nothing, unless `from`
 * is whole and was sealed for this secret and name. */
bool cipher_unseal(const char *secret, const char *name, const char *from, const char *to,
                   GError **error);

#define CIPHER_CHUNK 65536

/* Encrypts or decrypts one chunk of a stream with ChaCha20, in place. `offset` is a multiple of
 * CIPHER_CHUNK. A key must serve one content only, and this detects no damage. */
void cipher_apply(const Hash *key, int64_t offset, void *chunk, size_t size);
