#include "core/store/hash.h"

#include "core/base/machine.h"

#include <nettle/base16.h>
#include <nettle/sha2.h>
#include <time.h>

#define SLOTS 65521
#define CHUNK (128 << 10)
#define NANO 1000000000LL
#define COARSEST_TICK (2 * NANO) /* FAT's */

typedef struct {
    uint64_t device, inode;
    int64_t size, modified, changed;
} Stamp;

/* The check rejects a torn slot, and all from before a restart, when files may have lost data. */
typedef struct {
    Stamp stamp;
    char hex[64];
    char check[24];
} Slot;

static Fd table = -1;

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
    return hex && strspn(hex, "0123456789abcdef") == 64 && !hex[64];
}

void hash_remember_in(const char *path)
{
    if (table < 0)
        table = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
}

static Stamp stamp_of(const struct stat *info)
{
    return (Stamp){info->st_dev, info->st_ino, info->st_size, file_nanoseconds(info->st_mtim),
                   file_nanoseconds(info->st_ctim)};
}

static bool read_stamp(const char *path, Stamp *stamp)
{
    struct stat info;
    if (stat(path, &info) != 0)
        return false;
    *stamp = stamp_of(&info);
    return true;
}

/* Files are stamped with this clock, or a finer one that is never behind it. */
static int64_t file_clock(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    return file_nanoseconds(now);
}

static Slot make_slot(const Stamp *stamp, const char *hex)
{
    Slot slot = {.stamp = *stamp};
    memcpy(slot.hex, hex, sizeof slot.hex);
    g_strlcpy(slot.check, machine_boot_id(), sizeof slot.check);
    Hash check = hash_bytes(&slot, sizeof slot);
    memcpy(slot.check, check.hex, sizeof slot.check);
    return slot;
}

static off_t slot_offset(const Stamp *stamp)
{
    return (off_t)((stamp->inode + stamp->device * 7919) % SLOTS * sizeof(Slot));
}

static void remember(const Stamp *stamp, const Hash *hash)
{
    Slot slot = make_slot(stamp, hash->hex);
    G_GNUC_UNUSED ssize_t size = pwrite(table, &slot, sizeof slot, slot_offset(stamp));
}

bool hash_recall(const char *path, Hash *hash)
{
    Stamp stamp;
    Slot stored;
    if (table < 0 || !read_stamp(path, &stamp) ||
        pread(table, &stored, sizeof stored, slot_offset(&stamp)) != sizeof stored)
        return false;
    Slot expected = make_slot(&stamp, stored.hex);
    *hash = (Hash){0};
    memcpy(hash->hex, stored.hex, sizeof stored.hex);
    return memcmp(&stored, &expected, sizeof stored) == 0;
}

/* Any later write gives the file another mtime, if the filesystem keeps fractions of a second. */
static bool backdate(const char *path, Stamp *stamp)
{
    int64_t time = file_clock() - 1000;
    struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, {time / NANO, time % NANO}};
    return utimensat(AT_FDCWD, path, times, 0) == 0 && read_stamp(path, stamp) &&
           stamp->modified % NANO;
}

void hash_seal(const char *path, const Hash *hash)
{
    Stamp stamp;
    if (backdate(path, &stamp))
        remember(&stamp, hash);
}

static bool pump(int in, const char *from, int out, const char *to, Hash *hash, GError **error)
{
    g_autofree uint8_t *chunk = g_malloc(CHUNK);
    struct sha256_ctx context;
    sha256_init(&context);
    for (ssize_t count; (count = TEMP_FAILURE_RETRY(read(in, chunk, CHUNK)));) {
        if (count < 0)
            return fail_errno(error, "cannot read %s", from);
        sha256_update(&context, (size_t)count, chunk);
        if (to && !fd_write(out, chunk, (size_t)count))
            return fail_errno(error, "cannot write %s", to);
    }
    *hash = finish(&context);
    return true;
}

static bool read_and_remember(const char *from, bool ours, int out, const char *to, Hash *hash,
                              GError **error)
{
    Stamp before, after;
    bool sealed = ours && backdate(from, &before);
    int64_t began = file_clock();
    g_auto(Fd) in = open(from, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat info;
    if (in < 0 || fstat(in, &info) != 0)
        return fail_errno(error, "cannot read %s", from);
    if (!S_ISREG(info.st_mode))
        return fail(error, EINVAL, "%s is not a regular file", from);
    if (!pump(in, from, out, to, hash, error))
        return false;
    before = stamp_of(&info);
    bool old_enough = before.changed + (before.changed % NANO ? 0 : COARSEST_TICK) < began;
    if ((sealed || old_enough) && read_stamp(from, &after) &&
        memcmp(&before, &after, sizeof after) == 0)
        remember(&before, hash);
    return true;
}

bool hash_file(const char *path, Hash *hash, GError **error)
{
    return hash_recall(path, hash) || read_and_remember(path, false, -1, NULL, hash, error);
}

bool hash_copy(const char *from, bool ours, const char *to, Hash *hash, GError **error)
{
    g_auto(Fd) out =
        open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, file_is_program(from) ? 0555 : 0444);
    if (out < 0)
        return fail_errno(error, "cannot create %s", to);
    if (read_and_remember(from, ours, out, to, hash, error))
        return true;
    unlink(to);
    return false;
}

bool hash_link(const char *from, const char *to, const Hash *hash)
{
    Stamp before, after;
    if (!read_stamp(from, &before) || link(from, to) != 0)
        return false;
    if (read_stamp(to, &after) && after.inode == before.inode &&
        after.modified == before.modified && after.modified < file_clock())
        remember(&after, hash);
    return true;
}

void hash_append_stamp(GString *out, const char *path)
{
    Stamp stamp = {0};
    read_stamp(path, &stamp);
    g_string_append_printf(out, "%" G_GUINT64_FORMAT ":%" G_GINT64_FORMAT ":%" G_GINT64_FORMAT " ",
                           stamp.inode, stamp.modified, stamp.changed);
}
