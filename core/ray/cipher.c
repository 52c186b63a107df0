#include "core/ray/cipher.h"

#include "core/base/module.h"
#include "core/ray/curve.h"

#include <nettle/chacha-poly1305.h>
#include <nettle/memops.h>
#include <nettle/sha2.h>
#include <sys/random.h>

#define SECRET_FILE "ray.key"
#define SECRET_DIGITS 64
#define KEY_SIZE 32
#define TAG_SIZE CHACHA_POLY1305_DIGEST_SIZE

typedef struct {
    uint8_t bytes[KEY_SIZE];
} Key;

typedef struct chacha_poly1305_ctx Cipher;
typedef void (*CryptFunc)(Cipher *cipher, size_t size, uint8_t *to, const uint8_t *from);

char *cipher_random_hex(int digits)
{
    guint8 bytes[32] = {0};
    if (TEMP_FAILURE_RETRY(getrandom(bytes, sizeof bytes, 0)) != sizeof bytes)
        g_error("the kernel gives no random bytes");
    GString *hex = g_string_new(NULL);
    for (size_t i = 0; i < sizeof bytes; i++)
        g_string_append_printf(hex, "%02x", bytes[i]);
    g_string_truncate(hex, (gsize)digits);
    return g_string_free(hex, FALSE);
}

/* The first secret stays, so that all the jobs which find none end up with the same. */
static bool make_secret(const char *path, GError **error)
{
    g_autofree char *digits = cipher_random_hex(SECRET_DIGITS);
    g_autoptr(GString) secret = g_string_new(digits);
    return atomic_file_put(path, secret, 0600,
                           ATOMIC_SYNC_CONTENT | ATOMIC_SYNC_NAME | ATOMIC_KEEP_EXISTING, error);
}

char *cipher_secret(const Workspace *ws, GError **error)
{
    g_autofree char *path = path_join(ws->state, SECRET_FILE);
    if (!file_exists(path) && !make_secret(path, error))
        return NULL;
    g_autofree char *secret = file_read_value(path);
    if (secret && strlen(secret) == SECRET_DIGITS)
        return g_steal_pointer(&secret);
    fail(error, EIO, "%s is damaged; remove it, and a new one is made", path);
    return NULL;
}

static Key key_of_bytes(const void *bytes, size_t size)
{
    struct sha256_ctx context;
    Key key;
    sha256_init(&context);
    sha256_update(&context, size, bytes);
    sha256_digest(&context, KEY_SIZE, key.bytes);
    return key;
}

static Key key_of_text(const char *text)
{
    return key_of_bytes(text, strlen(text));
}

static Key public_key_of(const CurveModule *curve, const Key *secret)
{
    Key key;
    curve->public_key(key.bytes, secret->bytes);
    return key;
}

char *cipher_public_key(const char *secret, GError **error)
{
    const CurveModule *curve = module_load("curve", error);
    if (!curve)
        return NULL;
    Key own = key_of_text(secret);
    Key public_key = public_key_of(curve, &own);
    return g_base64_encode(public_key.bytes, KEY_SIZE);
}

typedef struct {
    Key shared, one_time, recipient;
} Exchange;

/* Each key serves one file, so the nonce can be zero. */
static Cipher start_cipher(const Exchange *exchange, const char *name)
{
    static const uint8_t nonce[CHACHA_POLY1305_NONCE_SIZE];
    Key key = key_of_bytes(exchange, sizeof *exchange);
    Cipher cipher;
    chacha_poly1305_set_key(&cipher, key.bytes);
    chacha_poly1305_set_nonce(&cipher, nonce);
    chacha_poly1305_update(&cipher, strlen(name), (const uint8_t *)name);
    return cipher;
}

static bool write_through(AtomicFile *file, Cipher *cipher, CryptFunc crypt, const uint8_t *bytes,
                          size_t size, GError **error)
{
    uint8_t chunk[CIPHER_CHUNK];
    for (size_t done = 0; done < size; done += sizeof chunk) {
        size_t count = MIN(sizeof chunk, size - done);
        crypt(cipher, count, chunk, bytes + done);
        if (!atomic_file_write(file, chunk, count, error))
            return false;
    }
    return true;
}

bool cipher_seal(const char *public_key, const char *name, GBytes *content, AtomicFile *to,
                 GError **error)
{
    gsize size = 0;
    g_autofree guchar *recipient = g_base64_decode(public_key ? public_key : "", &size);
    if (size != KEY_SIZE)
        return fail(error, EINVAL, "the key to encrypt %s with is damaged", name);
    const CurveModule *curve = module_load("curve", error);
    if (!curve)
        return false;

    g_autofree char *random = cipher_random_hex(SECRET_DIGITS);
    Key own = key_of_text(random);
    Exchange exchange = {.one_time = public_key_of(curve, &own)};
    memcpy(exchange.recipient.bytes, recipient, KEY_SIZE);
    curve->shared_secret(exchange.shared.bytes, own.bytes, recipient);
    Cipher cipher = start_cipher(&exchange, name);

    const uint8_t *bytes = g_bytes_get_data(content, &size);
    if (!atomic_file_write(to, exchange.one_time.bytes, KEY_SIZE, error) ||
        !write_through(to, &cipher, chacha_poly1305_encrypt, bytes, size, error))
        return false;
    uint8_t tag[TAG_SIZE];
    chacha_poly1305_digest(&cipher, TAG_SIZE, tag);
    return atomic_file_write(to, tag, TAG_SIZE, error);
}

static bool fail_damaged(const char *name, GError **error)
{
    return fail(error, EBADMSG, "%s was damaged on its way from Ray", name);
}

bool cipher_unseal(const char *secret, const char *name, const char *from, const char *to,
                   GError **error)
{
    g_autoptr(GMappedFile) sealed = g_mapped_file_new(from, FALSE, error);
    if (!sealed)
        return false;
    const uint8_t *bytes = (const uint8_t *)g_mapped_file_get_contents(sealed);
    if (g_mapped_file_get_length(sealed) < KEY_SIZE + TAG_SIZE)
        return fail_damaged(name, error);
    size_t size = g_mapped_file_get_length(sealed) - KEY_SIZE - TAG_SIZE;
    const CurveModule *curve = module_load("curve", error);
    if (!curve)
        return false;
    g_autoptr(AtomicFile) opened = atomic_file_open(to, 0600, error);
    if (!opened)
        return false;

    Key own = key_of_text(secret);
    Exchange exchange = {.recipient = public_key_of(curve, &own)};
    memcpy(exchange.one_time.bytes, bytes, KEY_SIZE);
    curve->shared_secret(exchange.shared.bytes, own.bytes, exchange.one_time.bytes);
    Cipher cipher = start_cipher(&exchange, name);

    if (!write_through(opened, &cipher, chacha_poly1305_decrypt, bytes + KEY_SIZE, size, error))
        return false;
    uint8_t tag[TAG_SIZE];
    chacha_poly1305_digest(&cipher, TAG_SIZE, tag);
    if (!memeql_sec(tag, bytes + KEY_SIZE + size, TAG_SIZE))
        return fail_damaged(name, error);
    return atomic_file_commit(opened, ATOMIC_UNSYNCED, error);
}

void cipher_apply(const Hash *key, int64_t offset, void *chunk, size_t size)
{
    G_STATIC_ASSERT(sizeof(uint64_t) == CHACHA_NONCE_SIZE);
    Key bytes = key_of_text(key->hex);
    uint64_t nonce = GUINT64_TO_LE((uint64_t)offset);
    struct chacha_ctx cipher;
    chacha_set_key(&cipher, bytes.bytes);
    chacha_set_nonce(&cipher, (const uint8_t *)&nonce);
    chacha_crypt(&cipher, size, chunk, chunk);
}
