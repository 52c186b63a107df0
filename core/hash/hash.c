#include "core/hash/hash.h"

#include "core/hash/remembered.h"
#include "core/hash/stamp.h"
#include "core/hash/writers.h"

#include <nettle/base16.h>
#include <nettle/sha2.h>

#define CHUNK (128 << 10)

static Hash finish(struct sha256_ctx *context)
{
    uint8_t digest[SHA256_DIGEST_SIZE];
    Hash hash = {0};
    sha256_digest(context, sizeof digest, digest);
    base16_encode_update(hash.hex, sizeof digest, digest);
    return hash;
}

Hash hash_bytes(const void *bytes, size_t size)
{
    struct sha256_ctx context;
    sha256_init(&context);
    sha256_update(&context, size, bytes);
    return finish(&context);
}

Hash hash_text(const char *text)
{
    return hash_bytes(text, strlen(text));
}

Hash hash_from_hex(const char *hex)
{
    Hash hash = {0};
    g_strlcpy(hash.hex, hex ? hex : "", sizeof hash.hex);
    return hash;
}

bool hash_is_valid(const char *hex)
{
    return hex && strspn(hex, "0123456789abcdef") == HASH_DIGITS && !hex[HASH_DIGITS];
}

off_t hash_lock_byte(const Hash *hash)
{
    g_autofree char *prefix = g_strndup(hash->hex, 15); /* 60 bits fit in an off_t */
    return (off_t)g_ascii_strtoll(prefix, NULL, 16);
}

bool hash_changed_since(const char *path, int64_t time)
{
    FileStamp stamp;
    return stamp_read(path, &stamp) && !stamp_is_older(&stamp, time);
}

bool hash_recall(const char *path, Hash *hash)
{
    FileStamp stamp;
    return stamp_read(path, &stamp) && remembered_find(&stamp, hash);
}

void hash_seal(const char *path, const Hash *hash)
{
    FileStamp stamp;
    if (stamp_backdate(path, &stamp) && writers_will_show(path))
        remembered_add(&stamp, hash);
}

typedef struct {
    const char *path;
    bool ours;        /* as for hash_copy() */
    AtomicFile *copy; /* or NULL */
    bool has_writer;  /* what the reading found */
} Reading;

static bool read_content(const Reading *reading, int fd, Hash *hash, GError **error)
{
    g_autofree uint8_t *chunk = g_malloc(CHUNK);
    struct sha256_ctx context;
    sha256_init(&context);
    for (;;) {
        ssize_t count = TEMP_FAILURE_RETRY(read(fd, chunk, CHUNK));
        if (count < 0)
            return fail_errno(error, "cannot read %s", reading->path);
        if (count == 0)
            break;
        sha256_update(&context, (size_t)count, chunk);
        if (reading->copy && !atomic_file_write(reading->copy, chunk, (size_t)count, error))
            return false;
    }
    *hash = finish(&context);
    return true;
}

static Writes check_writes(const Reading *reading, int fd)
{
    if (reading->ours)
        return writers_will_show(reading->path) ? WRITES_WILL_SHOW : WRITES_MAY_HIDE;
    return writers_check(fd);
}

static bool still_has_stamp(const char *path, const FileStamp *stamp)
{
    FileStamp now;
    return stamp_read(path, &now) && stamps_are_equal(stamp, &now);
}

static bool read_and_remember(Reading *reading, Hash *hash, GError **error)
{
    const char *path = reading->path;
    bool is_backdated = reading->ours && stamp_backdate(path, &(FileStamp){0});
    int64_t began = stamp_clock();
    struct stat info;
    if (stat(path, &info) == 0 && !S_ISREG(info.st_mode)) /* opening a device may set it going */
        return fail(error, EINVAL, "%s is not a regular file", path);
    g_auto(Fd) fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0 || fstat(fd, &info) != 0)
        return fail_errno(error, "cannot read %s", path);
    Writes writes = check_writes(reading, fd);
    reading->has_writer = writes == WRITES_ARE_ONGOING;
    if (!read_content(reading, fd, hash, error))
        return false;

    FileStamp stamp = stamp_of_stat(&info);
    bool is_of_an_earlier_tick = is_backdated || stamp_is_older(&stamp, began);
    if (writes == WRITES_WILL_SHOW && is_of_an_earlier_tick && still_has_stamp(path, &stamp))
        remembered_add(&stamp, hash);
    return true;
}

bool hash_file_noting_writer(const char *path, Hash *hash, bool *has_writer, GError **error)
{
    Reading reading = {.path = path};
    bool ok = hash_recall(path, hash) || read_and_remember(&reading, hash, error);
    *has_writer = reading.has_writer;
    return ok;
}

bool hash_file(const char *path, Hash *hash, GError **error)
{
    bool has_writer = false;
    return hash_file_noting_writer(path, hash, &has_writer, error);
}

bool hash_copy(const char *from, bool ours, AtomicFile *to, Hash *hash, GError **error)
{
    return read_and_remember(&(Reading){.path = from, .ours = ours, .copy = to}, hash, error);
}

bool hash_link(const char *from, const char *to, const Hash *hash)
{
    FileStamp before, after;
    if (!stamp_read(from, &before) || link(from, to) != 0)
        return false;
    bool is_unchanged =
        stamp_read(to, &after) && after.inode == before.inode && after.modified == before.modified;
    if (is_unchanged && after.modified < stamp_clock() && writers_will_show(to))
        remembered_add(&after, hash);
    return true;
}

bool hash_link_or_copy(const char *from, const char *to, const Hash *hash, GError **error)
{
    return hash_link(from, to, hash) || file_copy(from, to, 0444, error);
}

void hash_append_stamp(GString *out, const char *path)
{
    FileStamp stamp = {0};
    stamp_read(path, &stamp);
    g_string_append_printf(out, "%" G_GUINT64_FORMAT ":%" G_GINT64_FORMAT ":%" G_GINT64_FORMAT " ",
                           stamp.inode, stamp.modified, stamp.changed);
}
